"""The benchmarks: `./run compare` for a change, and `./run benchmarks` for the published page."""

import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
YARDSTICKS = ROOT / "benchmarks" / "yardsticks"
# The yardsticks and the examples are scripts, which import their neighbours by bare names.
sys.path += [str(YARDSTICKS / "hpo"), str(YARDSTICKS / "smooth"), str(ROOT / "examples")]
