"""The docs' snippets, and the README's example from an installed wheel."""

import re
import sys

import pytest

from tests.support.real_parts import ROOT, output_of

PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if "```python" in page.read_text()
]
pytestmark = pytest.mark.examples


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_snippets_on_a_page_run_in_order(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for snippet in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(snippet, namespace)
    assert "study" not in namespace or namespace["study"].best_trials


@pytest.mark.outcome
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
