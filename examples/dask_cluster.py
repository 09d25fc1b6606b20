"""Run one study on a Dask cluster, which also holds the storage.

python examples/dask_cluster.py                      # a cluster on this machine
python examples/dask_cluster.py tcp://SCHEDULER:8786
"""

import sys

import optuna
from dask.distributed import Client, LocalCluster
from optuna_integration import DaskStorage

from optuna_statfilter import StatFilterSampler, summarize


def objective(trial):
    x, y = trial.suggest_float("x", 0, 1), trial.suggest_float("y", 0, 1)
    trial.set_constraint("sum", 0.8 - x - y)
    return (x - 0.3) ** 2 + (y - 0.3) ** 2


if __name__ == "__main__":
    cluster = (
        sys.argv[1] if len(sys.argv) > 1 else LocalCluster(n_workers=2, dashboard_address=None)
    )
    with Client(cluster) as client:
        study = optuna.create_study(storage=DaskStorage(), sampler=StatFilterSampler())
        tasks = [client.submit(study.optimize, objective, n_trials=8, pure=False) for _ in range(4)]
        client.gather(tasks)
        print(summarize(study))
