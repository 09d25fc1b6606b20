"""The paper's 1-D example: the filter at the start, and after 1, 25 and 50 updates."""

import matplotlib.pyplot as plt
import numpy as np
import torch

from optuna_statfilter import Filter
from paper_problems import STRATEGIES, one_dimensional, one_dimensional_outputs, options, run

START, UPDATES = 5, (0, 1, 25, 50)

figure_path = options(__doc__, "one_dimension.png").figure
curve_f, curve_c = one_dimensional_outputs(np.linspace(0, 10, 2000))
figure, rows = plt.subplots(2, 4, figsize=(11, 5), sharex=True, sharey=True, layout="constrained")
for strategy, row in zip(STRATEGIES, rows, strict=True):
    study = run(one_dimensional, strategy, START + UPDATES[-1])
    print(f"{strategy}: best feasible value {study.best_value:.6f}")
    f = torch.tensor([[trial.value] for trial in study.trials], dtype=torch.float64)
    h = f.new_tensor([max(0, trial.constraints["c"]) for trial in study.trials])
    history = [Filter(h[:0], f[:0])]
    for pair in zip(h, f, strict=True):
        history.append(history[-1].add(*pair))
    for updates, axes in zip(UPDATES, row, strict=True):
        n = START + updates
        axes.plot(np.maximum(curve_c, 0), curve_f, color="0.8", label="attainable")
        axes.plot(h[:n], f[:n], ".", label="trials")
        axes.plot(history[n].h, history[n].f, "o", fillstyle="none", label="filter")
        axes.set_title(f"{strategy}, updates: {updates}")
rows[0, 0].legend()
figure.supxlabel("violation h")
figure.supylabel("objective f")
figure.savefig(figure_path, dpi=80)
print(f"Wrote {figure_path}")
