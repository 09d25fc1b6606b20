"""Markdown tables."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress


def table(header: Sequence[str], rows: Iterable[Sequence[object]], aligned: bool = False) -> str:
    """Return a table, with columns of equal width if it is for a terminal."""
    cells = [
        [f"{c:.2g}" if isinstance(c, float) else str(c) for c in row] for row in [header, *rows]
    ]
    widths = [max(map(len, column)) * aligned for column in zip(*cells, strict=True)]
    lines = [f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells]
    rule = "|" + "".join("-" * max(width + 2, 3) + "|" for width in widths)
    return "\n".join([lines[0], rule, *lines[1:]])


def present(make: Callable, keys: Iterable) -> list:
    """Return ``make(key)`` for the keys whose runs are all in the store; the others are absent."""
    found = []
    for key in keys:
        with suppress(KeyError):
            found.append(make(key))
    return found


def table_if_any(text: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> str:
    return f"{text}\n\n{table(header, rows)}" if rows else ""
