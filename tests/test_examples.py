"""The example scripts, each a whole optimisation. CI runs them by `./run test -m examples`."""

import json
import os
import re
import runpy
import shutil
import sys
from functools import partial

import pytest

from optuna_statfilter.cli import main
from tests.support.real_parts import COMMAND, ROOT, example, need, output_of

pytestmark = pytest.mark.examples


@pytest.fixture
def in_this_process(tmp_path, monkeypatch, capsys):
    """Runs an example as a script, without the seconds that a new process takes to import torch."""

    def output(name, *arguments):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return output


@pytest.mark.parametrize(
    "name, expected",
    [
        ("two_objectives", "Feasible front"),
        ("model_selection", "family='svm'"),
        pytest.param("own_kernel", ": 1.37", marks=pytest.mark.outcome),
    ],
)
def test_example(name, expected, in_this_process):
    assert re.search(expected, in_this_process(name))


@pytest.mark.parametrize("name, budget", [("prune_network", 120), ("retune_lightgbm", 12)])
def test_a_tuning_example_prints_both_results(name, budget, in_this_process):
    assert len(re.findall(r"(loss|error) \d\.\d+", in_this_process(name, 0, budget))) == 2


@pytest.mark.parametrize(
    "name, options, expected",
    [
        pytest.param("one_dimension", [], "adaptive: best .* -0.8671", marks=pytest.mark.outcome),
        pytest.param("toy", ["--runs", "3"], "adaptive: mean .* 0.[56]", marks=pytest.mark.outcome),
        ("pump_and_treat", ["--trials", "20"], "adaptive: .* contains both"),
    ],
)
def test_the_papers_studies_draw_their_figures(
    name, options, expected, tmp_path, program, in_this_process
):
    if name == "pump_and_treat":
        program("mf6")
    # The toy's script starts processes, which are not safe to fork from a test's.
    output = partial(example, cwd=tmp_path) if name == "toy" else in_this_process
    assert re.search(expected, output(f"paper_{name}", *options))
    assert (tmp_path / f"{name}.png").read_bytes().startswith(b"\x89PNG")


@pytest.mark.outcome
def test_the_dask_example(tmp_path):
    need("distributed"), need("optuna_integration")
    report = example("dask_cluster", cwd=tmp_path)
    assert "32 complete" in report and re.search(r"trial \d+: 0\.02(0| )", report)


def test_the_workers_example(tmp_path):
    report = example("workers", cwd=tmp_path)
    assert "48 complete" in report and "Best feasible trial" in report


@pytest.mark.outcome
def test_risk_spares_the_heater(in_this_process):
    found = re.findall(r"error (\S+) from (\S+); overheated (\d+)", in_this_process("heater"))
    (_, _, often), (error, before, seldom) = (map(float, row) for row in found)
    assert seldom <= 3 < often and error < before / 3


@pytest.mark.outcome
def test_the_laboratory_campaign(tmp_path, capsys):
    folder = shutil.copytree(ROOT / "examples" / "laboratory", tmp_path / "laboratory")
    for _ in range(5):
        main(["suggest", f"{folder}/campaign.toml", "--count", "4"])
        output_of(sys.executable, "bench.py", "runs.csv", cwd=folder)
    capsys.readouterr()
    main(["report", f"{folder}/campaign.toml", "--json"])
    (report,) = json.loads(capsys.readouterr().out)
    made, impurity = runpy.run_path(str(folder / "bench.py"))["react"](
        **report["best"][0]["params"]
    )
    assert made > 64 and impurity <= 2.05 and report["gain"]["clear"]


def test_the_simulator_through_run(tmp_path, program, monkeypatch, capsys):
    program("mf6")
    monkeypatch.setenv("PATH", str(COMMAND.parent), prepend=os.pathsep)
    shutil.copy(ROOT / "examples" / "aquifer.py", tmp_path)
    folder = shutil.copytree(ROOT / "examples" / "pump_and_treat", tmp_path / "site")
    main(["run", f"{folder}/campaign.toml", "--trials", "6", "--workers", "2"])
    output = capsys.readouterr().out
    assert "6 complete" in output and "Constraint 'B': value" in output
