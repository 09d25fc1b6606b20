"""Choose a model family and its settings together, under a limit on the stored model's size."""

from functools import cache

import optuna
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import train_test_split
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from optuna_statfilter import StatFilterSampler, summarize


@cache
def digits():
    images, labels = load_digits(return_X_y=True)
    train, test, *labels = train_test_split(images / 16, labels, test_size=0.6, random_state=1)
    pca = PCA(40, svd_solver="full").fit(train)
    return pca.transform(train), pca.transform(test), *labels


def objective(trial):
    train, test, train_labels, test_labels = digits()
    width = trial.suggest_int("components", 2, 40)
    family = trial.suggest_categorical("family", ["ridge", "svm", "tree"])
    if family == "ridge":
        model = RidgeClassifier(trial.suggest_float("alpha", 1e-3, 1e3, log=True))
    elif family == "svm":
        cost = trial.suggest_float("C", 1e-2, 1e3, log=True)
        model = SVC(C=cost, gamma=trial.suggest_float("gamma", 1e-4, 10, log=True))
    else:
        leaves = trial.suggest_int("leaves", 4, 200, log=True)
        model = DecisionTreeClassifier(max_leaf_nodes=leaves, random_state=0)
    model.fit(train[:, :width], train_labels)

    if family == "tree":
        numbers = 4 * model.tree_.node_count
    else:
        numbers = (model.coef_ if family == "ridge" else model.support_vectors_).size
    trial.set_constraint("size", numbers - 4000)
    return 1 - model.score(test[:, :width], test_labels)


if __name__ == "__main__":
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(study_name="model-selection", sampler=StatFilterSampler(seed=0))
    study.optimize(objective, n_trials=50, show_progress_bar=True)
    print(summarize(study))
