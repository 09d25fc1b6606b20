"""What the command line does with a campaign."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from optuna.storages import BaseStorage

from optuna_statfilter.campaign import studies
from optuna_statfilter.campaign.description import PLACEHOLDER, Campaign, CampaignError
from optuna_statfilter.campaign.sheet import Sheet
from optuna_statfilter.study.opening import create_storage, open_storage, open_studies
from optuna_statfilter.study.results import Results
from optuna_statfilter.study.storage import storage_of


def suggest(campaign: Campaign, count: int) -> None:
    """Add ``count`` rows to the sheet, and print them."""
    sheet = Sheet(campaign)
    study = studies.replay(campaign, sheet.rows)
    study.sampler = studies.sampler_for(campaign)
    rows = sheet.append([study.ask(campaign.parameters).params for _ in range(count)])
    numbers = (
        f"s {sheet.length + 1} to {sheet.length + count}" if count > 1 else f" {sheet.length + 1}"
    )
    print(f"Added row{numbers} to {campaign.sheet}. Fill in {', '.join(campaign.results)}.")
    print(rows, end="")


def run(campaign: Campaign, trials: int, workers: int, storage: str | None) -> Results:
    """Run the command until the stored study has ``trials``."""
    if not campaign.command:
        raise CampaignError(f'{campaign.path} needs command = ["./simulate", "{{name}}", ...].')
    if os.name != "posix":
        raise CampaignError("run needs process groups, as on Linux, macOS or WSL.")
    passed = {name for argument in campaign.command for name in PLACEHOLDER.findall(argument)}
    for name in campaign.parameters.keys() - passed:
        print(f"command has no {{{name}}}, so it is not given that parameter.", file=sys.stderr)
    sampler = studies.sampler_for(campaign)
    from optuna_statfilter.campaign.running import Runner

    study = studies.open_study(campaign, create_storage(storage or campaign.storage))
    study.sampler = sampler
    Runner(campaign, study, partial(print, flush=True)).run(trials, workers)
    return studies.results_of(campaign, study)


def records(campaign: Campaign) -> list[Results]:
    """Return the campaign's sheet and its stored study, as far as they exist."""
    found = [studies.replay(campaign, Sheet(campaign).rows)] if campaign.sheet.exists() else []
    if _was_run(campaign) or not found:
        found += open_studies(_stored(campaign), campaign.path.stem)
    return [studies.results_of(campaign, study) for study in found]


def live_storage(campaign: Campaign) -> Callable[[], BaseStorage]:
    """Return a function that gives the record as it is now: the stored study, or else the sheet."""
    if _was_run(campaign) or not campaign.sheet.exists():
        storage = _stored(campaign)
        return lambda: storage

    @lru_cache(maxsize=1)
    def at(modified: int) -> BaseStorage:
        return storage_of(studies.replay(campaign, Sheet(campaign).rows))

    return lambda: at(campaign.sheet.stat().st_mtime_ns)


def _was_run(campaign: Campaign) -> bool:
    return "://" in campaign.storage or Path(campaign.storage).exists()


def _stored(campaign: Campaign) -> BaseStorage:
    if not _was_run(campaign):
        raise CampaignError(f"{campaign.path} has no results yet. Start with suggest or run.")
    return open_storage(campaign.storage)
