"""A Lockwood-style site in MODFLOW 6: two plumes drift towards a river, past six wells.

The site is made up, so its values are not comparable with Lockwood's. Units are metres and days.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import flopy
import numpy as np
from scipy.ndimage import gaussian_filter

ROWS, COLUMNS, CELL, THICKNESS, POROSITY = 36, 48, 25.0, 10.0, 0.25
DAYS, STEPS = 3650.0, 30
DETECTABLE = 0.002  # the share of a plume below which nothing counts as having left
MOST_PUMPING = 300.0
# Row 0 is the river.
WELLS = {
    "A1": (14, 9),
    "A2": (17, 15),
    "B1": (11, 28),
    "B2": (9, 34),
    "B3": (13, 39),
    "B4": (21, 34),
}
PLUMES = {"A": (23, 12, 4.0, 2.5), "B": (21, 34, 5.0, 4.0)}  # centre and half-widths, in cells


def plume(name):
    row, column, length, width = PLUMES[name]
    rows, columns = np.indices((ROWS, COLUMNS))
    return np.maximum(
        1 - ((rows - row) / (1.5 * length)) ** 2 - ((columns - column) / (1.5 * width)) ** 2, 0
    )


def simulate(rates):
    """For each plume: the share that reaches the river, and its concentrations after ten years."""
    if shutil.which("mf6") is None:
        raise SystemExit("mf6 is not on PATH. Install it: conda install -c conda-forge modflow6")
    with tempfile.TemporaryDirectory() as folder:
        simulation = flopy.mf6.MFSimulation(sim_ws=folder, verbosity_level=0)
        flopy.mf6.ModflowTdis(simulation, perioddata=[(DAYS, STEPS, 1.0)])
        _add_flow(simulation, rates)
        for name in PLUMES:
            _add_transport(simulation, name)
        simulation.write_simulation(silent=True)
        succeeded, log = simulation.run_simulation(silent=True, report=True)
        if not succeeded:
            raise RuntimeError("\n".join(log[-10:]))
        return {name: _outcome(Path(folder), name) for name in PLUMES}


def objective(trial):
    """Total pumping. As at Lockwood, a constraint is exactly 0 wherever its plume is contained."""
    rates = {well: trial.suggest_float(well, 0, MOST_PUMPING) for well in WELLS}
    for name, (escaped, _) in simulate(rates).items():
        trial.set_constraint(f"plume {name}", max(0, escaped - DETECTABLE))
    return sum(rates.values())


def _add_grid(simulation, model, package):
    solver = flopy.mf6.ModflowIms(
        simulation,
        linear_acceleration="bicgstab",
        outer_dvclose=1e-7,
        inner_dvclose=1e-8,
        filename=f"{model.name}.ims",
    )
    simulation.register_ims_package(solver, [model.name])
    package(model, nrow=ROWS, ncol=COLUMNS, delr=CELL, delc=CELL, top=THICKNESS, botm=0.0)


def _add_flow(simulation, rates):
    model = flopy.mf6.ModflowGwf(simulation, modelname="flow", save_flows=True)
    _add_grid(simulation, model, flopy.mf6.ModflowGwfdis)
    texture = gaussian_filter(np.random.default_rng(0).normal(size=(ROWS, COLUMNS)), 4)
    flopy.mf6.ModflowGwfnpf(model, k=20 * np.exp(0.4 * texture / texture.std()))
    flopy.mf6.ModflowGwfic(model, strt=22.0)
    heads = [((0, row, c), head) for row, head in ((0, 20), (ROWS - 1, 24)) for c in range(COLUMNS)]
    flopy.mf6.ModflowGwfchd(model, stress_period_data=heads)
    flopy.mf6.ModflowGwfwel(
        model, stress_period_data=[((0, *WELLS[w]), -q) for w, q in rates.items()]
    )
    flopy.mf6.ModflowGwfoc(model, budget_filerecord="flow.cbc", saverecord=[("BUDGET", "LAST")])


def _add_transport(simulation, name):
    model = flopy.mf6.ModflowGwt(simulation, modelname=name)
    _add_grid(simulation, model, flopy.mf6.ModflowGwtdis)
    flopy.mf6.ModflowGwtic(model, strt=plume(name))
    flopy.mf6.ModflowGwtadv(model, scheme="upstream")
    flopy.mf6.ModflowGwtmst(model, porosity=POROSITY)
    flopy.mf6.ModflowGwtssm(model)
    flopy.mf6.ModflowGwtoc(
        model, concentration_filerecord=f"{name}.ucn", saverecord=[("CONCENTRATION", "ALL")]
    )
    flopy.mf6.ModflowGwfgwt(simulation, exgmnamea="flow", exgmnameb=name, filename=f"{name}.gwfgwt")


def _outcome(folder, name):
    with flopy.utils.HeadFile(folder / f"{name}.ucn", text="concentration") as file:
        concentrations = file.get_alldata()[:, 0]
    with flopy.utils.CellBudgetFile(folder / "flow.cbc", precision="double") as file:
        to_river = np.maximum(-file.get_data(text="CHD")[0]["q"][:COLUMNS], 0)
    escaped = (concentrations[:, 0] @ to_river).sum() * DAYS / STEPS
    return escaped / (plume(name).sum() * CELL**2 * THICKNESS * POROSITY), concentrations[-1]


if __name__ == "__main__":  # as the command of pump_and_treat/campaign.toml
    pumping = dict(zip(WELLS, map(float, sys.argv[1:]), strict=True))
    shares = {name: float(escaped) for name, (escaped, _) in simulate(pumping).items()}
    print(json.dumps({"pumping": sum(pumping.values()), **shares}))
