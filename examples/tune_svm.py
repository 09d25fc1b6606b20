"""Tune a digit classifier that may store at most 4,000 numbers, and see what more would buy.

python examples/tune_svm.py                     # in memory
python examples/tune_svm.py sqlite:///svm.db    # then: optuna-statfilter dashboard sqlite:///svm.db
"""

import sys

import optuna
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC

from optuna_statfilter import StatFilterSampler, constrain, summarize

images, labels = load_digits(return_X_y=True)
train, test, train_labels, test_labels = train_test_split(
    images / 16, labels, test_size=0.5, random_state=0
)


def objective(trial):
    pca = PCA(trial.suggest_int("components", 2, 64), svd_solver="full").fit(train)
    model = SVC(
        gamma=trial.suggest_float("gamma", 1e-4, 10, log=True),
        C=trial.suggest_float("C", 1e-2, 1e4, log=True),
    ).fit(pca.transform(train), train_labels)
    constrain(trial, "size", model.support_vectors_.size, at_most=4000)
    return 1 - model.score(pca.transform(test), test_labels)


optuna.logging.set_verbosity(optuna.logging.WARNING)
study = optuna.create_study(
    study_name="small-svm",
    storage=sys.argv[1] if len(sys.argv) > 1 else None,
    load_if_exists=True,
    sampler=StatFilterSampler(seed=0, slack={"size": 2000}),
)
study.optimize(objective, n_trials=40, show_progress_bar=True)
print(summarize(study))
