"""The examples, the docs' snippets and the installed package."""

import re
import statistics
import sys

import pytest

from real_parts import ROOT, example, output_of

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_on_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for snippet in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(snippet, namespace)
    assert "study" not in namespace or namespace["study"].best_trials


def test_the_readme_example_runs_from_a_built_wheel(tmp_path):
    pip = sys.executable, "-m", "pip"
    output_of(*pip, "wheel", "--no-deps", ROOT, cwd=tmp_path)
    output_of(*pip, "install", "--no-deps", "--target", ".", *tmp_path.glob("*.whl"), cwd=tmp_path)
    script = (ROOT / "examples" / "tune_svm.py").read_text()
    report = output_of(
        sys.executable, "-c", f"{script}\nprint(sys.modules['optuna_statfilter'])", cwd=tmp_path
    )
    assert str(tmp_path) in report and (tmp_path / "optuna_statfilter" / "py.typed").exists()
    assert float(re.search(r"Best feasible trial \d+: (\S+)", report)[1]) < 0.04


@pytest.mark.parametrize(
    "name, expected",
    [
        ("two_objectives", "Feasible front"),
        ("model_selection", "family='svm'"),
        ("own_kernel", ": 1.37"),
    ],
)
def test_example(name, expected, tmp_path):
    assert expected in example(name, cwd=tmp_path)


@pytest.mark.parametrize(
    "name, seeds, most", [("prune_network", "0", 1.0), ("retune_lightgbm", "012", 1.1)]
)
def test_a_tuning_example_holds_its_own(name, seeds, most, tmp_path):
    """At equal epochs against TPE with Hyperband; and with a quarter of a cold start's trials."""

    def errors(seed):
        lines = example(name, seed, cwd=tmp_path).splitlines()
        ours, theirs = sorted(lines, key=lambda line: "TPE" in line or "nothing" in line)
        return [float(re.search(r"\d\.\d+", line)[0]) for line in (ours, theirs)]

    assert statistics.median(ours / theirs for ours, theirs in map(errors, seeds)) < most


@pytest.mark.parametrize(
    "name, options, expected",
    [
        ("one_dimension", [], "adaptive: best feasible value -0.8671"),
        ("toy", ["--runs", "3"], "adaptive: mean best feasible value 0.[56]"),
        ("pump_and_treat", ["--trials", "20"], "adaptive: .* contains both"),
    ],
)
def test_the_papers_studies_draw_their_figures(name, options, expected, tmp_path, program):
    if name == "pump_and_treat":
        program("mf6")
    assert re.search(expected, example(f"paper_{name}", *options, cwd=tmp_path))
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")
