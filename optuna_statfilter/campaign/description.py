"""Read a campaign's TOML file. Every mistake gets an error that names the key and the remedy."""

from __future__ import annotations

import math
import re
import tomllib
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

PLACEHOLDER = re.compile(r"\{([^{}]+)\}")


class CampaignError(ValueError):
    """A mistake in a campaign's file, sheet or command, in one line."""


class Objective(NamedTuple):
    direction: str
    sd: float | None = None


class Limit(NamedTuple):
    at_most: float | None = None
    at_least: float | None = None
    sd: float | None = None


@dataclass(frozen=True)
class Campaign:
    """The keys of the file at ``path``. Its ``sheet`` and ``storage`` are relative to that."""

    path: Path
    parameters: dict[str, BaseDistribution]
    objectives: dict[str, Objective]
    limits: dict[str, Limit]
    sheet: Path
    storage: str
    seed: int = 0
    command: list[str] | None = None
    timeout: float | None = None
    prior: dict[str, Any] | None = None
    risk: float | None = None
    slack: dict[str, float] | None = None

    @property
    def results(self) -> list[str]:
        return [*self.objectives, *(name for name in self.limits if name not in self.objectives)]


class _Kind(NamedTuple):
    accepts: Callable[[Any], bool]
    wanted: str


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and math.isfinite(value)


def _is_list_of(*types: type) -> Callable[[Any], bool]:
    return lambda value: (
        type(value) is list and value != [] and all(type(v) in types for v in value)
    )


_NUMBER = _Kind(_is_number, "a finite number, without quotes")
_POSITIVE = _Kind(lambda value: _is_number(value) and value > 0, "a number above 0")
_AMOUNT = _Kind(lambda value: _is_number(value) and value >= 0, "a number of at least 0")
_TEXT = _Kind(lambda value: isinstance(value, str) and value != "", "a text in quotes")
_TABLE = _Kind(lambda value: isinstance(value, dict), "a table, as in name = { key = value }")
_TOP = {
    "seed": _Kind(lambda value: type(value) is int and value >= 0, "a whole number of at least 0"),
    "sheet": _TEXT,
    "storage": _TEXT,
    "command": _Kind(
        _is_list_of(str, int, float), 'a list of arguments, such as ["./simulate", "{rate}"]'
    ),
    "timeout": _POSITIVE,
    "risk": _Kind(lambda value: _is_number(value) and 0 < value < 0.5, "a chance such as 0.05"),
    **dict.fromkeys(["parameters", "objectives", "limits", "prior", "slack"], _TABLE),
}
_RANGE = {"low": _NUMBER, "high": _NUMBER, "step": _POSITIVE}
_RANGE["log"] = _Kind(lambda value: type(value) is bool, "true or false")
_CHOICES = {"choices": _Kind(_is_list_of(str, int, float, bool), 'a list such as ["a", "b"]')}
_DIRECTION = _Kind(lambda value: value in ("minimize", "maximize"), '"minimize" or "maximize"')
_OBJECTIVE = {"direction": _DIRECTION, "sd": _AMOUNT}
_LIMIT = {"at_most": _NUMBER, "at_least": _NUMBER, "sd": _AMOUNT}


def load(path: Path) -> Campaign:
    try:
        return _campaign(path, tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except OSError as error:
        raise CampaignError(f"Cannot read {path}: {error.strerror}.") from None
    except (tomllib.TOMLDecodeError, UnicodeError) as error:
        raise CampaignError(f"{path} is not TOML in UTF-8: {error}.") from None
    except CampaignError as error:
        raise CampaignError(f"{path}: {error}") from None


def _campaign(path: Path, keys: dict[str, Any]) -> Campaign:
    _check("", keys, _TOP)
    for key in ("parameters", "objectives"):
        if not keys.get(key):
            raise CampaignError(f"Add a table [{key}] with at least one entry.")
    tables = {key: keys.pop(key, {}) for key in ("parameters", "objectives", "limits")}
    for key, table in tables.items():
        _check(f"{key}.", table, dict.fromkeys([*table.keys() - _misplaced(table)], _TABLE))
    parameters = {n: _parameter(f"parameters.{n}", v) for n, v in tables["parameters"].items()}
    objectives = {n: _objective(f"objectives.{n}", v) for n, v in tables["objectives"].items()}
    limits = {name: _limit(f"limits.{name}", v) for name, v in tables["limits"].items()}
    for name in parameters.keys() & (objectives | limits).keys():
        raise CampaignError(f"{name!r} is both a parameter and a result. Rename one.")
    _check("slack.", keys.get("slack", {}), dict.fromkeys(limits, _AMOUNT))
    _check("prior.", keys.get("prior", {}), dict.fromkeys(parameters, _Kind(lambda _: True, "")))
    if "command" in keys:
        keys["command"] = _command(keys["command"], parameters)
    sheet = path.parent / keys.pop("sheet", path.with_suffix(".csv").name)
    storage = keys.pop("storage", path.with_suffix(".db").name)
    storage = storage if "://" in storage else str(path.parent / storage)
    return Campaign(path, parameters, objectives, limits, sheet, storage, **keys)


def _misplaced(table: dict[str, Any]) -> set[str]:
    return {key for key in table if key in _TOP and not isinstance(table[key], dict)}


def _check(prefix: str, table: Mapping[str, Any], kinds: Mapping[str, _Kind]) -> None:
    for key, value in table.items():
        if key not in kinds:
            close = get_close_matches(key.lower(), kinds, 1)
            remedy = f"Did you mean {close[0]}?" if close else f"Use one of {sorted(kinds)}."
            if prefix and key in _TOP:
                remedy = f"Move {key} to the top of the file, above the first [table]."
            raise CampaignError(f"{prefix}{key} is not a known key. {remedy}")
        if not kinds[key].accepts(value):
            raise CampaignError(f"{prefix}{key} must be {kinds[key].wanted}, not {value!r}.")


def _parameter(key: str, table: dict[str, Any]) -> BaseDistribution:
    _check(f"{key}.", table, _RANGE | _CHOICES)
    if "choices" in table:
        if len(table) > 1 or len(set(table["choices"])) < len(table["choices"]):
            raise CampaignError(
                f"{key}.choices must be distinct, and stand alone. Remove the rest."
            )
        return CategoricalDistribution(table["choices"])
    if not {"low", "high"} <= table.keys():
        raise CampaignError(f"{key} needs both low and high, or choices.")
    low, high, step, log = table["low"], table["high"], table.get("step"), table.get("log")
    if low > high:
        raise CampaignError(f"{key}.low is above high. Swap them.")
    if log and low <= 0:
        raise CampaignError(f"{key}.low must be above 0 with log = true. Raise it, or drop log.")
    if step and abs(math.remainder(high - low, step)) > 1e-9 * step:
        fitting = low + (high - low) // step * step
        raise CampaignError(f"{key}.step does not lead from low to high. Try high = {fitting:g}.")
    if log and step:
        if step != 1 or low % 1:
            raise CampaignError(
                f"{key}.step must be 1 with log = true, from a whole low. Drop one."
            )
        return IntDistribution(int(low), int(high), log=True)
    return FloatDistribution(low, high, log=bool(log), step=step)


def _objective(key: str, table: dict[str, Any]) -> Objective:
    _check(f"{key}.", table, _OBJECTIVE)
    if "direction" not in table:
        raise CampaignError(f"{key} needs direction = {_DIRECTION.wanted}.")
    return Objective(**table)


def _limit(key: str, table: dict[str, Any]) -> Limit:
    _check(f"{key}.", table, _LIMIT)
    if not table.keys() - {"sd"}:
        raise CampaignError(f"{key} needs at_most, at_least or both.")
    if table.get("at_least", -math.inf) > table.get("at_most", math.inf):
        raise CampaignError(f"{key}.at_least is above at_most. Swap them.")
    return Limit(**table)


def _command(arguments: list[Any], parameters: Mapping[str, BaseDistribution]) -> list[str]:
    command = list(map(str, arguments))
    named = {name for argument in command for name in PLACEHOLDER.findall(argument)}
    for name in sorted(named - parameters.keys()):
        if close := get_close_matches(name, parameters.keys() - named, 1):
            raise CampaignError(f"command has {{{name}}}. Did you mean {{{close[0]}}}?")
    return command
