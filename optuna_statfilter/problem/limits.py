"""The largest problems that the sampler takes on."""

from __future__ import annotations

LIMITS = {"parameters": 200, "constraints": 200, "categories": 1000, "objectives": 6}
_REMEDIES = {
    "parameters": "Fix the least important ones",
    "constraints": "Report the maximum of related constraints as one",
    "categories": "Use suggest_int for ordered choices",
    "objectives": "Turn some into constraints",
}


class LimitError(ValueError):
    pass


def check_objectives(count: int, strategy: str) -> None:
    check_limit("objectives", count)
    # Its acceptable set splits into a number of boxes that is exponential in the objectives.
    if strategy == "published" and count > 2:
        raise LimitError(
            f"strategy='published' supports up to 2 objectives, and this study has {count}. "
            "Use the default strategy."
        )


def check_limit(kind: str, count: int) -> None:
    if count > LIMITS[kind]:
        raise LimitError(
            f"StatFilterSampler supports up to {LIMITS[kind]} {kind} in all, and this study has "
            f"{count}. {_REMEDIES[kind]}, or use optuna.samplers.TPESampler."
        )
