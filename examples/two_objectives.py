"""Trade a beam's weight against its deflection, under a stress limit."""

import optuna

from optuna_statfilter import StatFilterSampler, summarize

LOAD, LENGTH, STIFFNESS, DENSITY = 5e3, 1.5, 200e9, 7850  # a steel cantilever, in SI units


def objective(trial):
    width, height = (
        trial.suggest_float("width", 0.01, 0.1),
        trial.suggest_float("height", 0.02, 0.3),
    )
    trial.set_constraint("stress", 6 * LOAD * LENGTH / (width * height**2) - 165e6)
    trial.set_constraint("slenderness", height / width - 6)
    deflection = 4 * LOAD * LENGTH**3 / (STIFFNESS * width * height**3)
    return DENSITY * LENGTH * width * height, deflection


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(
    study_name="beam", directions=["minimize", "minimize"], sampler=StatFilterSampler(seed=0)
)
study.optimize(objective, n_trials=40, show_progress_bar=True)
print(summarize(study))
