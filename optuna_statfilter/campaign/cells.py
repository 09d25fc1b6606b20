"""Values as people type them into a sheet, and as we write them."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from optuna.distributions import BaseDistribution, CategoricalDistribution

from optuna_statfilter.spreadsheet import as_text

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # the mark may part thousands
_DIGITS = 5  # of a range; nobody sets a dial more finely


def tidy(cell: str) -> str:
    """Return ``cell`` without spaces around it, or the apostrophe that marks it as text."""
    return cell.strip().removeprefix("'").replace("\N{MINUS SIGN}", "-").strip()


def key(text: str) -> str:
    """Return what is left of a name once letter case, spaces and underscores are set aside."""
    return re.sub(r"[\s_]", "", tidy(text).casefold())


class Notation(NamedTuple):
    """How a sheet writes numbers.

    Attributes:
        marks: The decimal marks that its cells prove.
        mark: The one that we write.
    """

    marks: frozenset[str]
    mark: str

    @classmethod
    def of(cls, cells: Iterable[str], separator: str) -> Notation:
        numbers = [
            c for c in map(tidy, cells) if _NUMBER.fullmatch(c) and not _GROUPED.fullmatch(c)
        ]
        marks = frozenset(mark for mark in ".," if any(mark in cell for cell in numbers))
        return cls(marks, "," if marks == {","} or (not marks and separator == ";") else ".")

    def number(self, cell: str) -> float:
        """Raises ValueError, with the remedy, unless ``cell`` is plainly one number."""
        cell = tidy(cell)
        if not _NUMBER.fullmatch(cell) or not math.isfinite(value := float(cell.replace(",", "."))):
            raise ValueError("is not a plain number. Write one, with no unit, bound or grouping")
        decimal = self.marks == {","} if "," in cell else "," not in self.marks
        if _GROUPED.fullmatch(cell) and not decimal:
            whole = re.sub("[.,]", "", cell)
            raise ValueError(
                f"may have a decimal mark or a thousands mark. Write {cell}0 or {whole}"
            )
        return value

    def setting(self, cell: str, distribution: BaseDistribution) -> Any:
        """Return a parameter's value, which may lie outside its range."""
        if not isinstance(distribution, CategoricalDistribution):
            if (value := self.number(cell)) <= 0 and getattr(distribution, "log", False):
                raise ValueError("is not above 0, as log = true demands. Correct it, or drop log")
            return value
        choices = distribution.choices
        found = [c for c in choices if tidy(str(c)) == tidy(cell)]
        found = found or [c for c in choices if key(str(c)) == key(cell)]
        if not found and _NUMBER.fullmatch(tidy(cell)):
            found = [c for c in choices if c == self.number(cell)]
        if len(found) != 1:
            raise ValueError(f"is not one of {list(choices)}. Correct it, or add it to choices")
        return found[0]

    def cell(self, value: Any, distribution: BaseDistribution) -> str:
        """Return a parameter's ``value`` so that `setting` reads it back without doubt."""
        if isinstance(value, str | bool):
            return as_text(str(value))
        text = short(value, distribution).replace(".", self.mark)
        return text + "0" * bool(_GROUPED.fullmatch(text) and "," in {self.mark, *self.marks})


def short(value: Any, distribution: Any) -> str:
    """Return a parameter's ``value`` with no more digits than its range calls for."""
    if isinstance(distribution, CategoricalDistribution):
        return str(value)
    low, high = distribution.low, distribution.high
    if low < high and not distribution.step:
        unit = min(high - low, value) if distribution.log else high - low
        value = min(max(round(value, _DIGITS - 1 - math.floor(math.log10(unit))), low), high)
    return f"{value + 0:.12g}"


def exact(value: Any) -> str:
    """Return a parameter's ``value`` as an argument: a whole number has no decimals."""
    return f"{value:.15g}" if isinstance(value, float) else str(value)
