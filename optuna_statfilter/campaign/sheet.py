"""A campaign's CSV. It is read whole, and only ever added to."""

from __future__ import annotations

import csv
import io
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from optuna_statfilter.campaign.cells import Notation, key, tidy
from optuna_statfilter.campaign.description import Campaign, CampaignError
from optuna_statfilter.spreadsheet import as_text

MOST_ROWS, MOST_BYTES = 5_000, 10_000_000
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 50  # lines
_FAILED = {"failed", "fail", "crashed"}
# Bytes that are not UTF-8 pass through unchanged, so notes in an older encoding survive.
_ENCODING = {"encoding": "utf-8", "errors": "surrogateescape"}


class Row(NamedTuple):
    """One experiment, in row ``number`` as a spreadsheet counts them."""

    number: int
    params: dict[str, Any]
    results: dict[str, float]  # those that have been filled in
    failed: bool


class Sheet:
    """The sheet of ``campaign`` as it is now; one that does not exist yet has only a header."""

    def __init__(self, campaign: Campaign) -> None:
        self._campaign, self._path = campaign, campaign.sheet.resolve()
        self._stored, names = self._read(), [*campaign.parameters, *campaign.results]
        text = self._stored.decode(**_ENCODING)
        self._bom = "\ufeff" * text.startswith("\ufeff")
        if not (text := text.removeprefix(self._bom)).strip():
            text = _as_csv([list(map(as_text, names))], ",", "\n")
        self._lines = io.StringIO(text, newline="").readlines()
        try:
            self._separator, top = self._find_header(names)
            reader = csv.reader(self._lines, delimiter=self._separator, strict=True)
            table = [(cells, reader.line_num) for cells in reader]
        except csv.Error as error:
            raise self._error(
                f"line {reader.line_num} is not CSV ({error}). Save it again"
            ) from None
        self._header = table[top][0]
        self._columns = {name: self._column(name, names) for name in names}
        filled = [
            (i, cells, end) for i, (cells, end) in enumerate(table, 1) if "".join(cells).strip()
        ]
        self.length, _, self._end = filled[-1]
        rows = [(i, cells) for i, cells, _ in filled if i > top + 1]
        self._check_size(len(rows))
        self._width = max(len(self._header), min((len(cells) for _, cells in rows), default=0))
        own = [cells[j] for _, cells in rows for j in self._columns.values() if j < len(cells)]
        self._notation = Notation.of(own, self._separator)
        self.rows = [row for number, cells in rows if (row := self._row(number, cells))]

    def append(self, settings: Sequence[Mapping[str, Any]]) -> str:
        """Add a row for each of ``settings`` in one step, and return those rows as text."""
        self._check_size(len(self.rows) + len(settings))
        rows = [[""] * self._width for _ in settings]
        for row, params in zip(rows, settings, strict=True):
            for name, distribution in self._campaign.parameters.items():
                row[self._columns[name]] = self._notation.cell(params[name], distribution)
        ending = self._lines[0][len(self._lines[0].rstrip("\r\n")) :] or "\n"
        kept = "".join(self._lines[: self._end]).rstrip("\r\n") + ending
        self._replace(
            (self._bom + kept + _as_csv(rows, self._separator, ending)).encode(**_ENCODING)
        )
        shown = [[row[self._columns[name]] for name in settings[0]] for row in rows]
        return _as_csv([list(map(as_text, settings[0])), *shown], self._separator, "\n")

    def _read(self) -> bytes:
        try:
            with self._path.open("rb") as file:
                stored = file.read(MOST_BYTES + 1)
        except FileNotFoundError:
            return b""
        except OSError as error:
            raise self._error(f"it cannot be read: {error.strerror}. Close it elsewhere") from None
        if len(stored) > MOST_BYTES:
            raise self._error(f"it has over {MOST_BYTES:,} bytes. Move long notes to another file")
        if b"\0" in stored:
            raise self._error('it is not plain text. Save it as "CSV UTF-8"')
        return stored

    def _find_header(self, names: Sequence[str]) -> tuple[str, int]:
        """Return the separator and the first row with which most of ``names`` show."""
        wanted, best = set(map(key, names)), (0, ",", 0)
        for separator in _SEPARATORS:
            with suppress(csv.Error):
                rows = csv.reader(self._lines[:_HEADER_WITHIN], delimiter=separator)
                for i, cells in enumerate(rows):
                    found = len(wanted.intersection(map(key, cells))), separator, i
                    best = found if found[0] > best[0] else best
        if not best[0]:
            raise self._error(f"no row names the columns {list(names)}. Add that header")
        return best[1:]

    def _column(self, name: str, names: Sequence[str]) -> int:
        found = [j for j, cell in enumerate(self._header) if key(cell) == key(name)]
        # Names such as T and t differ only in what `key` sets aside.
        if list(map(key, names)).count(key(name)) > 1:
            found = [j for j in found if tidy(self._header[j]) == name]
        if len(found) != 1:
            remedy = "Rename all but one" if found else "Add it, or correct its name"
            raise self._error(
                f"the header has {len(found) or 'no'} column{'s' * bool(found)} {name!r}. {remedy}"
            )
        return found[0]

    def _row(self, number: int, cells: list[str]) -> Row | None:
        """Return None for a row with only the user's own columns."""
        # Even an empty cell too many shows a shift, as by a decimal comma among commas.
        if len(cells) > self._width or "".join(cells[len(self._header) :]).strip():
            remedy = "Name that column, or put quotes around a cell that holds the separator"
            raise self._error(f"row {number} has more cells than the header. {remedy}")
        cells, parameters = cells + [""] * (self._width - len(cells)), self._campaign.parameters
        own = {name: cells[j] for name, j in self._columns.items()}
        if not "".join(own.values()).strip():
            return None
        marks = [own[name] for name in self._campaign.results]
        for j, title in enumerate(self._header):
            if key(title) == "status" and j not in self._columns.values():
                marks.append(cells[j])
        values = {}
        for name, cell in own.items():
            try:
                if name in parameters:
                    values[name] = self._notation.setting(cell, parameters[name])
                elif cell.strip() and key(cell) not in _FAILED:
                    values[name] = self._notation.number(cell)
            except ValueError as error:
                other = '; or write "failed", or nothing' * (name not in parameters)
                raise self._error(
                    f"row {number}, column {name!r}: {cell!r} {error}{other}"
                ) from None
        params = {name: values.pop(name) for name in parameters}
        return Row(number, params, values, any(key(mark) in _FAILED for mark in marks))

    def _check_size(self, rows: int) -> None:
        if rows > MOST_ROWS:
            raise self._error(
                f"a campaign has at most {MOST_ROWS:,} rows. Keep the newest and best"
            )

    def _replace(self, content: bytes) -> None:
        path = self._path
        if any(
            path.with_name(lock).exists() for lock in (f".~lock.{path.name}#", f"~${path.name}")
        ):
            raise self._error(
                "it is open in a spreadsheet, which would save over new rows. Close it"
            )
        if path.exists() and not path.stat().st_mode & 0o222:
            raise self._error("it is read-only. Allow writing to it")
        # Only one command can create this file, so it is also the lock between two of them.
        draft = path.with_name(f"{path.name}.new")
        try:
            file = draft.open("xb")
        except OSError as error:
            remedy = f"If no other command is adding to it, delete {draft.name} or check the folder"
            raise self._error(f"{draft.name} cannot be made: {error.strerror}. {remedy}") from None
        try:
            with file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            if self._read() != self._stored:
                raise self._error("it was changed meanwhile, and is left as it is. Run this again")
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
        except BaseException as error:
            draft.unlink(missing_ok=True)
            if isinstance(error, OSError):
                raise self._error(
                    f"it cannot be written: {error.strerror}. Close it elsewhere"
                ) from None
            raise

    def _error(self, message: str) -> CampaignError:
        return CampaignError(f"{self._campaign.sheet}: {message}.")


def _as_csv(rows: Sequence[Sequence[str]], separator: str, ending: str) -> str:
    csv.writer(text := io.StringIO(), delimiter=separator, lineterminator=ending).writerows(rows)
    return text.getvalue()
