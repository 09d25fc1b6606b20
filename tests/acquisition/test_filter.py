import numpy as np
import pytest
import torch

from optuna_statfilter import Filter
from optuna_statfilter.acquisition.filter import violation
from optuna_statfilter.problem.dominance import nondominated


def random_pairs(rng, count, k):
    """On a coarse grid, so that ties and feasible points are common."""
    h = np.maximum(rng.integers(-3, 8, count), 0) / 4
    return torch.tensor(h), torch.tensor(rng.integers(0, 8, (count, k)) / 4)


def acceptable(h, f, entries, beta, gamma, h_max):
    return h <= h_max and all(
        h < beta * entry_h
        or any(mine + gamma * h < its for mine, its in zip(f, entry_f, strict=True))
        for entry_h, entry_f in entries
    )


@pytest.mark.parametrize("seed", range(30))
def test_agrees_with_brute_force(seed):
    rng = np.random.default_rng(seed)
    k, envelope = 1 + seed % 3, (*rng.uniform(0.05, 0.95, 2), rng.choice([0, 1, np.inf]))
    hs, fs = random_pairs(rng, 40, k)
    found, entries = Filter(hs[:0], fs[:0], *envelope), []
    for h, f in zip(hs.tolist(), fs.tolist(), strict=True):
        if acceptable(h, f, entries, *envelope):
            entries = [e for e in entries if not (h <= e[0] and all(np.less_equal(f, e[1])))]
            entries.append((h, f))
        found = found.add(torch.tensor(h).double(), torch.tensor(f).double())
        assert list(zip(found.h.tolist(), found.f.tolist(), strict=True)) == entries


@pytest.mark.parametrize("seed", range(30))
def test_boxes_tile_the_acceptable_set(seed):
    rng = np.random.default_rng(seed)
    k = 1 + seed % 3
    entries = Filter(*random_pairs(rng, 8, k), 0.8, 0.3, rng.choice([0, 1, np.inf]))
    h, f = (
        torch.tensor(rng.uniform(-1, 2, 500)).clamp(min=0),
        torch.tensor(rng.uniform(-1, 2, (500, k))),
    )
    limits, corners = entries.boxes
    penalised = (f + 0.3 * h[:, None])[:, None]
    inside = ((corners[:, 0] < penalised) & (penalised < corners[:, 1])).all(-1) & (
        h[:, None] <= limits
    )
    assert torch.equal(inside.sum(dim=1), entries.accepts(h, f).long())


@pytest.mark.parametrize("seed", range(10))
def test_nondominated_agrees_with_brute_force(seed):
    rows = np.random.default_rng(seed).integers(0, 6, (40, 2 + seed % 3))
    expected = {tuple(a) for a in rows if not any((b <= a).all() and (b < a).any() for b in rows)}
    assert sorted(map(tuple, rows[nondominated(rows)])) == sorted(expected)


def test_undominated_boxes_leave_exactly_the_hypervolume():
    from pymoo.indicators.hv import HV

    front = np.random.default_rng(0).random((20, 3))
    boxes = Filter(torch.zeros(20), torch.from_numpy(front)).boxes[1].numpy().clip(0, 1)
    assert 1 - (boxes[:, 1] - boxes[:, 0]).prod(axis=1).sum() == pytest.approx(
        HV(np.ones(3))(front)
    )


def test_a_feasible_entry_admits_only_a_better_feasible_point():
    entry = Filter(torch.zeros(1), torch.ones(1, 1))
    assert entry.accepts(torch.zeros(3), torch.tensor([[0.9], [1.0], [5.0]])).tolist() == [
        True,
        False,
        False,
    ]


def test_violation_adds_up_the_excesses():
    assert violation(torch.tensor([[1.0, -2.0, 0.5], [-torch.inf, 0.0, -1.0]])).tolist() == [1.5, 0]
    assert violation(torch.tensor([-3.0, -0.5]), lower=-1.0) == 2


@pytest.mark.parametrize("option", [{"beta": 1.0}, {"gamma": 0.0}, {"h_max": -1.0}])
def test_a_wrong_envelope_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        Filter(torch.zeros(1), torch.zeros(1, 1), **option)
