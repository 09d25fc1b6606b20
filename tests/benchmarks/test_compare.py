"""The tool that compares two versions, and the results that the page is made from."""

import numpy as np
import pytest

from benchmarks import compare, runner, versions
from benchmarks.page.document import document, version_of
from benchmarks.problems.designs import DESIGNS, OWN
from benchmarks.results import PUBLISHED, Job, Result, Store
from benchmarks.tracks import AX_PROBLEMS, TRACKS
from tests.support.studies import by_chance


def test_a_run_is_made_once_with_the_chosen_code_and_an_ablation_shows(tmp_path, capsys):
    code = versions.checkout(None)
    jobs = [Job("smooth", "g24", name, 0) for name in ("statfilter", "statfilter-no-sqp")]
    wrong = jobs[0]._replace(problem="none")
    assert runner.run([*jobs, wrong], store := Store(tmp_path), code, workers=1) == [wrong]
    assert "3 of 3 runs" in capsys.readouterr().err
    usual, ablated = (store[job] for job in jobs)
    assert usual.version == code.version and 0 < usual.suggesting < usual.seconds
    assert compare.differences(ablated.values[None], usual.values[None]) > 0
    assert not runner.run(jobs, again := Store(tmp_path), code) and not capsys.readouterr().err
    assert (again[jobs[0]].values == usual.values).all()


def test_half_a_line_from_an_interrupt_loses_no_other_run(tmp_path):
    first, second = (Job("track", "problem", "statfilter", seed) for seed in range(2))
    curve = np.array([np.inf, np.inf, 0.5, 0.5, np.nan])
    Store(tmp_path).add(first, Result(curve, "1"))
    with (tmp_path / "track.jsonl").open("a") as file:
        file.write('{"problem": "problem", "conte')
    Store(tmp_path).add(second, Result(curve, "1"))
    assert np.array_equal([r.values for r in Store(tmp_path).values()], [curve] * 2, equal_nan=True)


def test_the_verdict_errs_as_often_as_its_level_says_and_sees_a_real_change():
    rng = np.random.default_rng(0)
    words = [compare.verdict(rng.standard_normal(8))[1] for _ in range(400)]
    assert 0.02 < 1 - words.count("no sign") / 400 < 0.08
    assert compare.verdict(rng.normal(-2, 1, 8))[1] == "BETTER"
    assert compare.verdict(np.zeros(8))[1] == "identical"


def test_a_run_with_no_feasible_trial_is_worse_than_any_other():
    never, late = np.full((1, 4), np.inf), np.array([[np.inf, np.inf, 0.1, 0.1]])
    assert compare.differences(never, late) == pytest.approx(np.log(10) / 2)
    assert compare.differences(never, never) == 0


def test_a_fingerprint_follows_the_code_but_not_its_comments(tmp_path):
    def of(text):
        (file := tmp_path / "a.py").write_text(text)
        return versions.fingerprint([file])

    assert of('"""A."""\nx = 1') == of('"""B."""\n\nx = 1  # one') != of('"""A."""\nx = 2')


def test_the_page_refuses_to_mix_versions_and_leaves_out_what_is_missing(tmp_path):
    store = Store(tmp_path)
    store.add(Job("timing", "rules_ratio 10 3 1000", "statfilter", 0), Result([1.06], "1.0+a"))
    text = document(store, tmp_path)
    assert "1.06 times" in text and "FilterStopper" not in text and "Not measured" in text
    store.add(Job("timing", "stopper_share 10 4 300", "statfilter", 0), Result([0.1], "1.0+b"))
    with pytest.raises(SystemExit, match="one version"):
        document(store, tmp_path)


def test_the_published_results_are_of_the_version_that_the_page_names():
    store = Store(PUBLISHED)
    page = (PUBLISHED.parents[1] / "docs" / "benchmarks.md").read_text(encoding="utf-8")
    assert version_of(store).partition("+")[2] in page


def test_every_panel_is_part_of_its_track():
    assert all(set(track.panel) <= set(track.problems) for track in TRACKS.values())
    assert sum(bool(track.panel) for track in TRACKS.values()) == 12 and len(DESIGNS) >= 20


@pytest.mark.parametrize(
    "name, x",
    [
        ("three-bar-truss", [0.788675, 0.408249]),
        ("concrete-beam", [6.32, 34, 8.5]),
        ("rolled-vessel", [0.8125, 0.4375, 42.098445, 176.636605]),
        ("coil-spring", [9, 1.223042, 0.283]),
        ("clutch-brake", [70, 90, 1, 1000, 3]),
    ],
)
def test_a_published_solution_has_the_optimum_of_its_design(name, x):
    value, constraints = OWN[name].evaluate(*x)
    assert value == pytest.approx(OWN[name].optimum, rel=1e-5) and max(constraints) < 1e-5


@pytest.mark.parametrize("name", OWN)
def test_no_random_design_fails_or_beats_the_optimum(name):
    trials = by_chance(OWN[name].objective, 50).trials
    assert all(
        t.value > OWN[name].optimum - 1e-6 or max(t.constraints.values()) > 0 for t in trials
    )


def test_ax_has_a_stored_curve_on_each_of_its_problems():
    jobs = [Job(track, name, "ax", 0) for track, names in AX_PROBLEMS.items() for name in names]
    assert len(AX_PROBLEMS["recorded"]) >= 24 and len(AX_PROBLEMS["designs"]) >= 8
    assert set(jobs) <= Store(PUBLISHED).keys()
