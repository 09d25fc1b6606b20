"""A campaign as an Optuna study, by ask and tell."""

from __future__ import annotations

import math
import warnings
from collections.abc import Mapping, Sequence
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.samplers import BaseSampler, PartialFixedSampler
from optuna.storages import BaseStorage
from optuna.trial import TrialState

from optuna_statfilter.campaign.description import Campaign, CampaignError
from optuna_statfilter.campaign.sheet import Row
from optuna_statfilter.study.declaring import constrain, set_objective_sd
from optuna_statfilter.study.prior import has_run
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.storage import slot_of, write_prior


def sampler_for(campaign: Campaign) -> BaseSampler:
    from optuna_statfilter.sampler import StatFilterSampler  # a mistake shows before torch loads

    options = {name: getattr(campaign, name) for name in ("seed", "prior", "risk", "slack")}
    return StatFilterSampler(search_space=campaign.parameters, **options)


def open_study(campaign: Campaign, storage: BaseStorage | None = None) -> optuna.Study:
    """Return the campaign's study in ``storage``, where it is named after the file."""
    directions: list[Any] = [objective.direction for objective in campaign.objectives.values()]
    study = optuna.create_study(
        study_name=campaign.path.stem,
        storage=storage,
        directions=directions,
        sampler=optuna.samplers.RandomSampler(),
        load_if_exists=True,
    )
    names, stored = list(campaign.objectives), [way.name.lower() for way in study.directions]
    if (stored, study.metric_names or names) != (directions, names):
        raise CampaignError(
            f"The stored study {study.study_name!r} has the objectives {study.metric_names} with "
            f"the directions {stored}. Restore those in {campaign.path}, or use another storage."
        )
    with warnings.catch_warnings(action="ignore"):
        study.metric_names or study.set_metric_names(names)
    return study


def replay(campaign: Campaign, rows: Sequence[Row]) -> optuna.Study:
    """Return a study in memory, with a trial for each row of a sheet."""
    study = open_study(campaign)
    sampler = study.sampler
    # Optuna warns of each setting that lies outside its range, and those count as they stand.
    with warnings.catch_warnings(action="ignore"):
        for row in rows:
            study.sampler = PartialFixedSampler(row.params, sampler)
            trial = study.ask(campaign.parameters)
            trial.set_user_attr("row", row.number)
            if campaign.prior and has_run(campaign.prior, trial.params, campaign.parameters):
                write_prior(study, slot_of(study, trial).read(), campaign.prior)
            record(campaign, trial, row.results, row.failed)
    study.sampler = sampler
    return study


def record(
    campaign: Campaign, trial: optuna.Trial, results: Mapping[str, float], failed: bool
) -> None:
    """Store ``results``, and end ``trial`` if it failed or has every objective."""
    complete = campaign.objectives.keys() <= results.keys() and not failed
    for name, limit in campaign.limits.items():
        if complete or name in results:
            constrain(trial, name, results.get(name, math.nan), **limit._asdict(), per_trial=False)
    if failed:
        trial.study.tell(trial, state=TrialState.FAIL, skip_if_finished=True)
    elif complete:
        set_objective_sd(trial, [objective.sd for objective in campaign.objectives.values()])
        values = [results[name] for name in campaign.objectives]
        trial.study.tell(trial, values, skip_if_finished=True)


def suggest(trial: optuna.Trial, parameters: Mapping[str, BaseDistribution]) -> dict[str, Any]:
    """Return the value of each parameter, as ``study.ask(parameters)`` would."""
    for name, d in parameters.items():
        if isinstance(d, CategoricalDistribution):
            trial.suggest_categorical(name, d.choices)
        else:
            ask: Any = trial.suggest_int if isinstance(d, IntDistribution) else trial.suggest_float
            ask(name, **{key: getattr(d, key) for key in ("low", "high", "step", "log")})
    return trial.params


def results_of(campaign: Campaign, study: optuna.Study) -> Results:
    """Return the study under the file's limits, which may have changed since its last trial."""
    results = Results(study)
    if results.trials and (new := sorted(campaign.limits.keys() - set(results.constraint_names))):
        raise CampaignError(f"No trial has measured {new[0]!r}, so none is feasible. Run more.")
    limits = {
        name: (-math.inf if least is None else least, math.inf if most is None else most)
        for name, (most, least, _) in campaign.limits.items()
        if name in results.constraint_names
    }
    return Results(study, results.all_trials, limits=limits)
