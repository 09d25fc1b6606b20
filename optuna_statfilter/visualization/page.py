"""One page for a study: the answer first, then the figures that explain it."""

from __future__ import annotations

import json
from collections.abc import Sequence
from functools import cached_property
from html import escape
from importlib.resources import files

from optuna import Study
from plotly.offline import get_plotlyjs

from optuna_statfilter.report.analysis import Analysis
from optuna_statfilter.report.answer import find_answer
from optuna_statfilter.report.stopping import FilterStopper
from optuna_statfilter.report.summary import Summary, summary_of
from optuna_statfilter.study.results import Results
from optuna_statfilter.visualization import curve, effects, measured, modelled

_MOST_CONSTRAINTS = 12


class View:
    """A study at one moment. Each part is worked out when it is first asked for."""

    def __init__(
        self, study: Study, results: Results, noisy: bool | None = None, baseline: int | None = None
    ) -> None:
        self._baseline = baseline
        self._study, self.results, self._analysis = study, results, Analysis.of(results)
        self.answer, self._noisy = find_answer(results, self._analysis, noisy=noisy), noisy

    @cached_property
    def summary(self) -> Summary:
        return summary_of(self.answer, self._analysis, self._noisy, self._baseline)

    @cached_property
    def html(self) -> str:
        fitted = self._analysis.state.cache if self._analysis else None
        verdict = FilterStopper().verdict(self._study, self.results, fitted=fitted)
        return self.summary.to_html("You can stop." if verdict else "Keep going.", verdict.reason)

    @cached_property
    def figures(self) -> dict[str, str]:
        """As JSON by id, for each objective; the limits that bind, or often break, come first."""
        results, analysis, figures = self.results, self._analysis, {}
        ranked = sorted(self.summary.constraints, key=lambda c: (not c.binding, -c.violated))
        for i in range(len(results.signs)) if results.finished else ():
            for name in (constraint.name for constraint in ranked[:_MOST_CONSTRAINTS]):
                figure = curve.tradeoff_figure(results, analysis, name, i)
                figures[f"tradeoff-{results.column(name)}-{i}"] = figure
            if analysis:
                figures[f"effects-{i}"] = effects.effects_figure(self.answer, analysis, None, i)
            figures[f"progress-{i}"] = measured.progress_figure(results, i)
            if ranked and results.trials:
                figures[f"filter-{i}"] = measured.filter_figure(results, i)
            if analysis:
                figures[f"surrogate-{i}"] = modelled.surrogate_figure(analysis, None, i)
        return {f"statfilter-{name}": figure.to_json() for name, figure in figures.items()}

    def to_dict(self) -> dict[str, object]:
        return {"name": self.results.study_name, "html": self.html, "figures": self.figures}


def page(views: Sequence[View], source: str | None = None) -> str:
    """It keeps fetching its content from ``source``. Without that it needs no server."""
    content = json.dumps({"views": [view.to_dict() for view in views], "source": source})
    parts = {
        "TITLE": escape(", ".join(view.results.study_name for view in views)),
        "CONTENT": content.replace("<", "\\u003c"),
        "PLOTLY": get_plotlyjs(),
    }
    template = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
    # Split first, so that a study's own text is never taken for a marker.
    return "".join(parts.get(piece, piece) for piece in template.split("@@"))
