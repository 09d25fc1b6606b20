"""The paper's toy problem: the best feasible value against evaluations, over many runs."""

from concurrent.futures import ProcessPoolExecutor
from functools import partial

import matplotlib.pyplot as plt
import numpy as np

from paper_problems import STRATEGIES, best_feasible, options, run, toy

WORST = 2.0  # the largest objective value stands in until a run has a feasible trial


def curve(strategy, n_trials, seed):
    return np.minimum(best_feasible(run(toy, strategy, n_trials, seed)), WORST)


def draw(curves_by_strategy, path):
    figure, axes = plt.subplots(figsize=(7, 4), layout="constrained")
    for strategy, curves in curves_by_strategy.items():
        evaluations = np.arange(1, curves.shape[1] + 1)
        axes.plot(evaluations, curves.mean(axis=0), label=f"{strategy}, mean of {len(curves)} runs")
        axes.fill_between(evaluations, *np.quantile(curves, [0.05, 0.95], axis=0), alpha=0.2)
    axes.axhline(0.599788, color="black", linestyle=":", label="optimum")
    axes.set(
        xlabel="evaluations", ylabel="best feasible value (bands: 5% to 95%)", ylim=(0.55, 1.3)
    )
    axes.legend()
    figure.savefig(path, dpi=80)


if __name__ == "__main__":
    given = options(__doc__, "toy.png", runs=100, trials=25)
    with ProcessPoolExecutor() as pool:
        results = {
            strategy: np.array(
                [*pool.map(partial(curve, strategy, given.trials), range(given.runs))]
            )
            for strategy in STRATEGIES
        }
    for name, values in results.items():
        print(f"{name}: mean best feasible value {values[:, -1].mean():.4f}")
    draw(results, given.figure)
    print(f"Wrote {given.figure}")
