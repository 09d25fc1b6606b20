"""Train small networks under a size limit, against TPE with Hyperband at equal epochs.

python examples/prune_network.py [SEED [BUDGET]]
"""

import sys

import optuna
import torch
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

from optuna_statfilter import StatFilterPruner, StatFilterSampler, constrain, recommend

EPOCHS, BUDGET = 30, int(sys.argv[2]) if len(sys.argv) > 2 else 600
images, labels = load_digits(return_X_y=True)
train, test, train_labels, test_labels = train_test_split(
    torch.tensor(images / 16).float(), torch.tensor(labels), test_size=0.5, random_state=0
)


def objective(trial):
    first, second = (trial.suggest_int(name, 4, 128, log=True) for name in ("first", "second"))
    torch.manual_seed(0)
    network = torch.nn.Sequential(
        torch.nn.Linear(64, first),
        torch.nn.ReLU(),
        torch.nn.Dropout(trial.suggest_float("dropout", 0, 0.6)),
        torch.nn.Linear(first, second),
        torch.nn.ReLU(),
        torch.nn.Linear(second, 10),
    )
    optimiser = torch.optim.AdamW(
        network.parameters(),
        lr=trial.suggest_float("rate", 1e-4, 0.3, log=True),
        weight_decay=trial.suggest_float("decay", 1e-4, 3, log=True),
    )
    constrain(trial, "weights", sum(p.numel() for p in network.parameters()), at_most=2000)
    for epoch in range(1, EPOCHS + 1):
        network.train()
        for batch in torch.randperm(len(train)).split(128):
            optimiser.zero_grad()
            torch.nn.functional.cross_entropy(network(train[batch]), train_labels[batch]).backward()
            optimiser.step()
        network.eval()
        loss = torch.nn.functional.cross_entropy(network(test), test_labels).item()
        trial.report(loss, epoch)
        # Optuna's own pruners know nothing of limits, so the loop gives up for them.
        if trial.constraints["weights"] > 0 or (epoch < EPOCHS and trial.should_prune()):
            raise optuna.TrialPruned
    return loss


def stop_at_budget(study, trial):
    if sum(t.last_step for t in study.trials) >= BUDGET:
        study.stop()


torch.set_num_threads(1)
optuna.logging.set_verbosity(optuna.logging.WARNING)
seed = int(sys.argv[1]) if len(sys.argv) > 1 else 0
for name, sampler, pruner in [
    ("statfilter", StatFilterSampler(seed=seed), StatFilterPruner()),
    ("TPE, Hyperband", optuna.samplers.TPESampler(seed=seed), optuna.pruners.HyperbandPruner()),
]:
    study = optuna.create_study(study_name="network", sampler=sampler, pruner=pruner)
    study.optimize(objective, callbacks=[stop_at_budget])
    best = recommend(study, noisy=False).trial
    print(f"{name}: loss {best.value:.4f} from {len(study.trials)} trials in {BUDGET} epochs")
