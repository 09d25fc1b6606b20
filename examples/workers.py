"""Four worker processes share one study.

python examples/workers.py                                    # a journal file: no server needed
python examples/workers.py sqlite:///workers.db
python examples/workers.py postgresql://USER@HOST/DB            # on any number of hosts
"""

import sys
import time
from multiprocessing import get_context

import optuna
from optuna.storages.journal import JournalFileBackend, JournalStorage

from optuna_statfilter import StatFilterSampler, summarize
from paper_problems import toy


def slow_simulator(trial):
    value = toy(trial)
    time.sleep(0.1)
    return value


def open_study(location):
    storage = location if "://" in location else JournalStorage(JournalFileBackend(location))
    return optuna.create_study(
        study_name="workers", storage=storage, load_if_exists=True, sampler=StatFilterSampler()
    )


def work(location):
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    open_study(location).optimize(slow_simulator, n_trials=12)


if __name__ == "__main__":
    location = sys.argv[1] if len(sys.argv) > 1 else "workers.journal"
    study = open_study(location)  # first, so that the workers do not race to create tables
    with get_context("spawn").Pool(4) as pool:
        pool.map(work, [location] * 4)
    print(summarize(study))
