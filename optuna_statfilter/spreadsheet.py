"""Keep text that goes into a CSV from becoming a formula."""

from __future__ import annotations

_FORMULA = "=", "+", "-", "@", "\t", "\r"


def as_text(cell: str) -> str:
    """Prefix an apostrophe to text that a spreadsheet would run as a formula."""
    try:
        float(cell)
    except ValueError:
        return f"'{cell}" if cell.lstrip(" ").startswith(_FORMULA) else cell
    return cell
