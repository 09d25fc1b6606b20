"""Tell studies apart, and keep something for each that a sampler serves."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from optuna.trial import FrozenTrial

T = TypeVar("T")
_MOST_STUDIES = 8


def birth(name: str, trials: Sequence[FrozenTrial]) -> object:
    """Return a key from the study's name and start time, on which unseeded workers agree."""
    first = trials[0].datetime_start
    # Each reads it in its own time zone, and zones differ by quarters of an hour.
    return name, first and (first.minute % 15, first.second, first.microsecond)


class PerStudy(Generic[T]):
    """Names repeat across storages, so a study is known by the last trial that was seen of it."""

    def __init__(self, create: Callable[[], T]) -> None:
        self._create = create
        self._kept: list[tuple[int, object, T]] = []

    def find(self, name: str, trials: Sequence[FrozenTrial]) -> T | None:
        for number, mark, value in self._kept:
            if number < len(trials) and mark == _mark(name, trials[number]):
                return value
        return None

    def take(self, name: str, trials: Sequence[FrozenTrial], number: int) -> T:
        """The study's own, which from now on is known by the running trial ``number``."""
        value = self.find(name, trials) or self._create()
        others = [item for item in self._kept if item[2] is not value]
        self._kept = [*others, (number, _mark(name, trials[number]), value)][-_MOST_STUDIES:]
        return value

    def forget(self, value: T) -> None:
        self._kept = [item for item in self._kept if item[2] is not value]


def _mark(name: str, trial: FrozenTrial) -> object:
    return name, trial.datetime_start
