"""The whole page."""

from __future__ import annotations

from pathlib import Path

from benchmarks.page import answers, features, savings, speed
from benchmarks.results import Store
from benchmarks.rivals.samplers import OURS
from benchmarks.tracks import TRACKS


def version_of(store: Store) -> str:
    """Return the one version of our code that the results describe."""
    found = {result.version for job, result in store.items() if job.contender.startswith(OURS)}
    if len(found) != 1:
        raise SystemExit(
            f"The page needs the results of one version, and there are those of {sorted(found)}. "
            "Run ./run benchmarks --refresh."
        )
    return found.pop()


def document(store: Store, figures: Path) -> str:
    release, _, fingerprint = version_of(store).partition("+")
    introduction = f"""# Benchmarks

Every figure of ours on this page is of one version of the code: {release}, with the fingerprint
`{fingerprint}`. What has not been measured with it is left out. `./run benchmarks` writes the page
from `benchmarks/results/`, and `--refresh` first measures the working tree; see
[CONTRIBUTING.md](../CONTRIBUTING.md). The results are from two cores of an AMD EPYC, with Python
3.11, Optuna 5.1.0 and torch 2.13.0 for the CPU. The machine is shared, and its speed varies about
threefold, so compare ratios, not times."""
    incomplete = [
        f"`{name}`" for name, track in TRACKS.items() if not store.keys() >= set(track.jobs(name))
    ]
    if incomplete:
        introduction += f"\n\nThe tracks with absent rows are {', '.join(incomplete)}."
    sections = {
        "Trials saved": savings.sections(store, figures),
        "Against Ax": [savings.against_ax(store)],
        "What the filter earns": savings.ablations(store),
        "Earlier studies, trade-offs, pruning and risk": features.sections(store),
        "Time": speed.sections(store),
        "Can the answer be trusted?": answers.sections(store),
    }
    parts = [introduction]
    for title, texts in sections.items():
        parts += [
            f"## {title}",
            *(list(filter(None, texts)) or ["Not measured with this version."]),
        ]
    return "\n\n".join(parts) + "\n"
