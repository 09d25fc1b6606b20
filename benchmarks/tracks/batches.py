"""The yardstick's noisy experiments in batches."""

from __future__ import annotations

import json

import batch_score
import numpy as np

from benchmarks import YARDSTICKS
from benchmarks.tracks.track import Track, by_regret


def _curve(name: str, contender: str, seed: int) -> list[float]:
    """The answer's true regret, from the first round in which the sampler had results."""
    return batch_score.run(contender, (name, seed))[0][1:]


def _recorded(name: str, rival: str) -> np.ndarray:
    peers = json.loads((YARDSTICKS / "smooth" / "batch_peers.json").read_text())
    return np.array([regrets[1:] for regrets, _ in peers[rival][name]])


TRACKS = {
    "batches": Track(
        "Noisy experiments in batches",
        _curve,
        batch_score.PROBLEMS,
        range(batch_score.SEEDS),
        by_regret,
        rivals=batch_score.RIVALS,
        recorded=_recorded,
        panel=batch_score.PROBLEMS,
    )
}
