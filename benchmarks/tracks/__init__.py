"""Every track by name. Each module says how its problems are run and scored."""

from benchmarks.tracks import (
    answers,
    batches,
    claims,
    fronts,
    messy,
    priors,
    pruning,
    recorded,
    reuse,
    risk,
    sequential,
    slack,
    timing,
)

_MODULES = recorded, sequential, batches, fronts, messy, reuse, slack
_MODULES += priors, pruning, risk, answers, claims, timing
TRACKS = {name: track for module in _MODULES for name, track in module.TRACKS.items()}

# Ax takes seconds for a suggestion, so it has one seed on these, and fewer of the slowest family.
_AX_JOBS = {"lcbench": 6, "xgboost": 4, "hpolib": 8, "nasbench201": 6}
AX_PROBLEMS = {
    "recorded": [n for n, job in recorded.JOBS.items() if job.variant < _AX_JOBS[job.family]],
    "designs": [
        *("three-bar-truss", "i-beam", "gas-pipeline", "hollow-cantilever", "spring"),
        *("concrete-beam", "coil-spring", "rolled-vessel"),
    ],
}
