"""The answer as HTML. Everything that goes in is text, and is escaped here."""

from __future__ import annotations

import re
from collections.abc import Sequence
from html import escape

_HEADER = "Constraint", "Value", "Limit", "At the answer", "Price"
_EXPONENT = re.compile(r"\de-\d+")  # a browser would break the line at its minus
_STYLE = """<style>
.statfilter {container-type: inline-size; line-height: 1.45; overflow-wrap: anywhere;
  text-align: left}
.statfilter h2 {font-size: 1.3em; font-weight: 600; margin: 0}
.statfilter p {margin: 0 0 .5em}
.statfilter table {border-collapse: collapse; margin: .3em 0 .7em}
.statfilter :is(td, th) {border-bottom: 1px solid #8885; padding: .2em 1.2em .2em 0;
  text-align: left; vertical-align: top}
.statfilter :is(span, th, td:nth-child(n+3):nth-child(-n+4)) {white-space: nowrap}
.statfilter td:nth-child(2) {overflow-wrap: normal}
.statfilter td:last-child {min-width: 11em}
.statfilter td:first-child {min-width: 7em}
.statfilter small {opacity: .75}
@container (max-width: 560px) {
  .statfilter :is(table, tbody, tr) {display: block}
  .statfilter tr {border-bottom: 1px solid #8885; padding: .3em 0}
  .statfilter :is(tr:has(th), td:empty:nth-child(n)) {display: none}
  .statfilter td:nth-child(n) {border: 0; display: inline; padding: 0 .6em 0 0}
  .statfilter td:is(:first-child, :last-child) {display: block; min-width: 0}
  .statfilter td:first-child {font-weight: 600}
}
</style>"""


def answer_html(
    trials: Sequence[tuple[str, str]],
    how_sure: Sequence[str],
    verdict: Sequence[str],
    next_steps: Sequence[str],
    limits: Sequence[Sequence[str]],
    notes: Sequence[str],
) -> str:
    """Return the parts in this order. Trials are a title and parameters, and limits are rows."""

    def tags(name: str, texts: Sequence[str]) -> str:
        kept_whole = (_EXPONENT.sub(r"<span>\g<0></span>", escape(text)) for text in texts)
        return "".join(f"<{name}>{text}</{name}>" for text in kept_whole)

    parts = [f"<div>{tags('b', [title])} at {escape(params)}</div>" for title, params in trials]
    if len(trials) == 1:
        parts = [tags("h2", trials[0][:1]), tags("p", trials[0][1:])]
    parts += [tags("p", [" ".join(line.rstrip(".") + "." for line in how_sure)])] * bool(how_sure)
    parts += [f"<p>{tags('b', verdict[:1])} {escape(' '.join(verdict[1:]))}</p>"] * bool(verdict)
    parts.append(tags("p", next_steps))
    if limits:
        rows = "".join(f"<tr>{tags('td', row)}</tr>" for row in limits)
        parts.append(f"<table><tr>{tags('th', _HEADER)}</tr>{rows}</table>")
    parts.append(tags("small", [" ".join(note.rstrip(".") + "." for note in notes)]))
    return f'{_STYLE}<div class="statfilter">{"".join(parts)}</div>'
