"""The ``optuna-statfilter`` command."""

from __future__ import annotations

import argparse
import gc
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from optuna_statfilter.campaign.description import Campaign
    from optuna_statfilter.study.results import Results

# Imports wait until they are needed: Optuna takes tenths of a second, and torch takes seconds.


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    from sqlalchemy.exc import SQLAlchemyError

    from optuna_statfilter.study.opening import StorageError

    try:
        _COMMANDS[options.command](options)
    except (StorageError, ImportError, ValueError) as error:
        sys.exit(f"optuna-statfilter: {error}")
    except SQLAlchemyError as error:
        sys.exit(f"optuna-statfilter: The database failed with {type(error).__name__}.")


def _suggest(options: argparse.Namespace) -> None:
    from optuna_statfilter.campaign import commands

    with _without_collection():
        commands.suggest(_campaign(options.campaign), options.count)


def _run(options: argparse.Namespace) -> None:
    from optuna_statfilter.campaign import commands

    campaign = _campaign(options.campaign)
    try:
        results = commands.run(campaign, options.trials, options.workers, options.storage)
    except KeyboardInterrupt:
        print("\nInterrupted. The same command goes on from here.", file=sys.stderr)
        sys.exit(130)
    from optuna_statfilter.report.summary import summarize_results

    print(f"\n{summarize_results(results)}")


def _dashboard(options: argparse.Namespace) -> None:
    from optuna_statfilter.study.opening import StorageError, open_storage

    if _is_campaign(options.storage):
        from optuna_statfilter.campaign import commands

        storage = commands.live_storage(_campaign(options.storage))
    else:
        storage = cache(partial(open_storage, options.storage))
    storage()
    if options.artifact_dir and not Path(options.artifact_dir).is_dir():
        raise StorageError(f"--artifact-dir {options.artifact_dir} is not a folder.")
    from optuna_statfilter.dashboard.server import serve

    serve(storage, options.host, options.port, options.artifact_dir)


def _is_campaign(location: str) -> bool:
    return location.lower().endswith(".toml") and "://" not in location


def _campaign(location: str) -> Campaign:
    import optuna

    from optuna_statfilter.campaign.description import load

    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return load(Path(location))


@contextmanager
def _without_collection() -> Iterator[None]:
    """Imports and trials make many objects and no garbage, and scanning them takes a second."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse repeats a misplaced argument, which may be a URL or the rest of one."""
        from optuna_statfilter.study.opening import may_hold_password

        if may_hold_password(message.replace(": ", " ")):
            message = "misplaced argument; give the command first, then the storage in quotes"
        super().error(message)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="optuna-statfilter")
    commands = parser.add_subparsers(dest="command", required=True)
    suggest = commands.add_parser("suggest", help="add the next experiments to a campaign's sheet")
    run = commands.add_parser("run", help="run a campaign's command for each trial")
    for command in (suggest, run):
        command.add_argument("campaign", help="its TOML file")
    suggest.add_argument("--count", type=_count, default=1, help="rows (default: %(default)s)")
    run.add_argument("--trials", type=_count, required=True, help="in all, with earlier ones")
    run.add_argument("--workers", type=_count, default=1, help="at once (default: %(default)s)")
    run.add_argument("--storage", help="a database URL or a file (default: the campaign's)")
    report = commands.add_parser(
        "report", help="print the best feasible trial and what limits cost"
    )
    dashboard = commands.add_parser("dashboard", help="optuna-dashboard, aware of constraints")
    for command in (report, dashboard):
        command.add_argument(
            "storage", help="a database URL, a journal or SQLite file, or a campaign's .toml"
        )
    report.add_argument("--study", "--study-name", help="one study's name (default: all studies)")
    form = report.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="print a JSON list, a study per item")
    form.add_argument("--html", metavar="FILE", type=Path, help="write one page with the figures")
    report.add_argument(
        "--noisy",
        action=argparse.BooleanOptionalAction,
        help="whether results vary from run to run (default: judged from the trials)",
    )
    report.add_argument(
        "--baseline",
        type=int,
        metavar="TRIAL",
        help="the trial over which the gain is given (default: the prior, or the first enqueued)",
    )
    dashboard.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    dashboard.add_argument("--port", type=int, default=8080, help="default: %(default)s")
    dashboard.add_argument("--artifact-dir", help="the folder of the trials' artifacts")
    return parser


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number of at least 1")
    return int(text)


@_without_collection()
def _report(options: argparse.Namespace) -> None:
    found = _records(options)
    if options.html:
        _write_page(found, options)
        return
    from optuna_statfilter.report.summary import summarize_results

    summaries = [summarize_results(results, options.noisy, options.baseline) for results in found]
    if options.json:
        print(json.dumps([summary.to_dict() for summary in summaries], indent=2))
        return
    print(*summaries, sep="\n\n")
    for trial in summaries[0].best if _is_campaign(options.storage) else ():
        if "row" in trial.user_attrs:
            print(f"Trial {trial.number} is row {trial.user_attrs['row']} of the sheet.")


def _records(options: argparse.Namespace) -> list[Results]:
    if _is_campaign(options.storage):
        from optuna_statfilter.campaign.commands import records

        return records(_campaign(options.storage))
    from optuna_statfilter.study.opening import open_storage, open_studies

    studies = open_studies(open_storage(options.storage), options.study)
    from optuna_statfilter.study.results import Results

    return list(map(Results, studies))


def _write_page(found: Sequence[Results], options: argparse.Namespace) -> None:
    file = options.html
    try:
        # The name of the storage itself is an easy slip, and would lose every trial.
        if file.is_file() and file.suffix.lower() not in (".html", ".htm"):
            sys.exit(f"optuna-statfilter: {file} exists, and is not an .html file. Name another.")
        from optuna_statfilter.visualization.page import View, page

        views = [View(results.study, results, options.noisy, options.baseline) for results in found]
        file.write_text(page(views), encoding="utf-8")
    except OSError as error:
        sys.exit(f"optuna-statfilter: Cannot write {file}: {error.strerror}.")


_COMMANDS = {"suggest": _suggest, "run": _run, "report": _report, "dashboard": _dashboard}
