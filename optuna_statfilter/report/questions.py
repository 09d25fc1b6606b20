"""Tell the user what an open reading of a limit costs, and how to settle it."""

from __future__ import annotations

from weakref import WeakKeyDictionary

import numpy as np
import optuna

from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import Answer, find_answer
from optuna_statfilter.study.advice import quoted
from optuna_statfilter.study.constraints import Doubt

_logger = optuna.logging.get_logger(f"optuna.{__name__}")
_logged: WeakKeyDictionary[optuna.Study, set[str]] = WeakKeyDictionary()
_TRIALS_NAMED = 8


def open_questions(answer: Answer, noisy: bool | None) -> list[str]:
    """Return a message for each kind of open reading that changes the answer, and log it once."""
    results, groups = answer.results, dict[object, list[Doubt]]()
    for doubt in results.readings.doubts:
        groups.setdefault((doubt.kind, *doubt.options), []).append(doubt)
    messages = []
    for doubts in groups.values():
        rows = {option: _rows_under(option, doubts, answer, noisy) for option in doubts[0].options}
        if not all(np.array_equal(found, answer.rows) for found in rows.values()):
            named = {option: _trials(results.numbers[found]) for option, found in rows.items()}
            messages.append(_message(doubts, named))
    logged = _logged.setdefault(results.study, set())
    for message in messages:
        if message not in logged:
            logged.add(message)
            _logger.warning(message)
    return messages


def _rows_under(option: str, doubts: list[Doubt], answer: Answer, noisy: bool | None) -> np.ndarray:
    table = answer.results.readings.table({doubt.name: doubt.options[option] for doubt in doubts})
    results = answer.results.under(table)
    if np.array_equal(table.c, answer.results.table.c, equal_nan=True):
        return answer.rows
    analysis = Analysis.of(results) if answer.noisy else None
    assumed = None if noisy and analysis is None else noisy
    return find_answer(results, analysis, answer.confidence, assumed).rows


def _trials(numbers: np.ndarray) -> str:
    if len(numbers) < 2:
        return f"trial {numbers[0]}" if len(numbers) else "no trial"
    more = ", ..." * (len(numbers) > _TRIALS_NAMED)
    return f"trials {', '.join(map(str, numbers[:_TRIALS_NAMED]))}{more}"


def _message(doubts: list[Doubt], named: dict[str, str]) -> str:
    names = " and ".join(repr(doubt.name) for doubt in doubts)
    outcomes = ", and ".join(f"{option} would give {trials}" for option, trials in named.items())
    first = next(iter(named.values()))
    if doubts[0].kind == "limit":
        return (
            f"Trials gave {names} different limits, and the answer has to meet them under every "
            "reading that is still open. Tell constrain whether the limit is each trial's own "
            f"(per_trial=True) or the study's (per_trial=False): {outcomes}."
        )
    if doubts[0].kind == "workers":
        return (
            f"Workers give {names} different limits with per_trial=False, and the answer has to "
            f"meet both: {outcomes}. Stop the outdated worker, and the next trial settles it."
        )
    if doubts[0].kind == "plain":
        calls = " and ".join(f"revise_constraint(study, {quoted(d.name)}, shift=0)" for d in doubts)
        return (
            f"Trials set {names} both with set_constraint and with constrain, and nothing shows "
            "that the limit was the same, so some of them do not count. If it was, call "
            f"{calls}, which would give {first}. If not, shift by as much as it was tightened."
        )
    return (
        f"A branch of the space never set {names}, but that may be chance or an edit, so its "
        f"trials do not count yet. If it does not apply there, the answer would be {first}. Run "
        "more trials, or report a value that meets it in that branch too."
    )
