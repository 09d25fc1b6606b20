"""Pump as little as possible while no contaminant leaves a Lockwood-style site."""

import matplotlib.pyplot as plt
import numpy as np

import aquifer
from paper_problems import STRATEGIES, options, run


def draw(axes, title, concentrations, rates):
    width, height = aquifer.COLUMNS * aquifer.CELL, aquifer.ROWS * aquifer.CELL
    shown = np.ma.masked_less(concentrations, 1e-3)
    image = axes.imshow(shown, "YlOrRd", "log", vmin=1e-3, vmax=1, extent=(0, width, height, 0))
    axes.axhline(0, color="tab:blue", linewidth=10)
    for well, (row, column) in aquifer.WELLS.items():
        place = (column + 0.5) * aquifer.CELL, (row + 0.5) * aquifer.CELL
        axes.plot(*place, "k^")
        axes.annotate(
            f"{rates[well]:.0f}" if rates else well, place, (4, 4), textcoords="offset points"
        )
    axes.set_title(title)
    return image


def after(rates):
    return sum(concentrations for _, concentrations in aquifer.simulate(rates).values())


given = options(__doc__, "pump_and_treat.png", trials=60)
figure, panels = plt.subplots(
    2, 2, figsize=(9, 6.5), sharex=True, sharey=True, layout="constrained"
)
idle = dict.fromkeys(aquifer.WELLS, 0.0)
scale = draw(
    panels[0, 0], "Today (the river is at the top)", sum(map(aquifer.plume, aquifer.PLUMES)), {}
)
draw(panels[0, 1], "In ten years, without pumping", after(idle), idle)
for strategy, panel in zip(STRATEGIES, panels[1], strict=True):
    study = run(aquifer.objective, strategy, given.trials)
    if study.best_trials:
        title = f"{strategy}: {study.best_value:.0f} m³/day contains both"
        draw(panel, title, after(study.best_params), study.best_params)
    else:
        panel.set_title(title := f"{strategy}: nothing feasible yet")
    print(title)
figure.colorbar(scale, ax=panels, label="concentration", shrink=0.6)
figure.supxlabel(
    f"Axes are in metres. Contained: under {aquifer.DETECTABLE:.1%} reaches the river."
)
figure.savefig(given.figure, dpi=80)
print(f"Wrote {given.figure}")
