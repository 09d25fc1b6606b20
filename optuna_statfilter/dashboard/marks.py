"""Feasibility and constraint values, added to what optuna-dashboard lists of each trial."""

from __future__ import annotations

import csv
import io
from typing import Any

import numpy as np

from optuna_statfilter.spreadsheet import as_text
from optuna_statfilter.study.results import Results

FEASIBILITY = "feasibility"
_UNMEASURED = 1.0  # the page draws a trial as infeasible where a value is positive


def marks(results: Results) -> dict[int, str]:
    """By the trial's number. One that ended early is marked only if it broke a limit."""
    table = results.table
    met = np.where(table.feasible, "feasible", "not measured")
    words = np.where((table.c > 0).any(axis=1), "infeasible", np.where(results.complete, met, ""))
    return dict(zip((trial.number for trial in results.finished), words.tolist(), strict=True))


def _columns(results: Results) -> tuple[list[str], dict[int, list[str]]]:
    table, words = results.table, marks(results)
    rows = np.where(np.isnan(table.values) | ~table.applies, "", table.values.astype(str)).tolist()
    cells = {n: [word, *row] for (n, word), row in zip(words.items(), rows, strict=True)}
    return [FEASIBILITY, *(f"constraint {name}" for name in table.names)], cells


def mark_trials(detail: dict[str, Any], results: Results) -> None:
    """In the JSON of a study's page."""
    keys, cells = _columns(results)
    taken = {attribute["key"] for attribute in detail["union_user_attrs"]}
    keys = [f"{key} (statfilter)" if key in taken else key for key in keys]
    detail["union_user_attrs"] += [{"key": key, "sortable": i > 0} for i, key in enumerate(keys)]
    gaps = np.where(results.complete, _UNMEASURED, 0.0)[:, None]
    c = np.nan_to_num(np.where(np.isnan(results.table.c), gaps, results.table.c))
    values = dict(zip(cells, c.tolist(), strict=True))
    for trial in detail["trials"]:
        pairs = zip(keys, cells.get(trial["number"], ()), strict=False)
        trial["user_attrs"] += [{"key": key, "value": value} for key, value in pairs if value]
        trial["constraints"] = values.get(trial["number"], [])


def mark_csv(text: str, results: Results) -> str:
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))  # a user attribute can be long
    (header, *rows), (keys, cells) = csv.reader(io.StringIO(text, newline="")), _columns(results)
    table = [header + [key.capitalize()[:1] + key[1:] for key in keys]]
    table += [row + cells.get(int(row[0]), [""] * len(keys)) for row in rows]
    csv.writer(output := io.StringIO()).writerows(map(as_text, row) for row in table)
    return output.getvalue()
