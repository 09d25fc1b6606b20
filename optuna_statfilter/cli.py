"""The ``optuna-statfilter`` command."""

from __future__ import annotations

import argparse
import json
import sys
from collections.abc import Sequence
from typing import NoReturn

import optuna
from optuna.storages import BaseStorage
from sqlalchemy.exc import SQLAlchemyError

from optuna_statfilter.report.summary import summarize
from optuna_statfilter.study.opening import StorageError, may_hold_password, open_storage


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    try:
        storage = open_storage(options.storage)
        if options.command == "report":
            print(_report(storage, options.study, options.json, options.noisy))
        else:
            from optuna_statfilter.dashboard.server import serve

            serve(storage, options.host, options.port)
    except (StorageError, ImportError) as error:
        sys.exit(f"optuna-statfilter: {error}")
    except SQLAlchemyError as error:
        sys.exit(f"optuna-statfilter: The database failed with {type(error).__name__}.")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        """argparse repeats a misplaced argument, which may be a URL or the rest of one."""
        if may_hold_password(message.replace(": ", " ")):
            message = "misplaced argument; give the command first, then the storage in quotes"
        super().error(message)


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="optuna-statfilter")
    commands = parser.add_subparsers(dest="command", required=True)
    report = commands.add_parser(
        "report", help="print the best feasible trial and what limits cost"
    )
    dashboard = commands.add_parser("dashboard", help="optuna-dashboard, aware of constraints")
    for command in (report, dashboard):
        command.add_argument("storage", help="a database URL, or a journal or SQLite file")
    report.add_argument("--study", "--study-name", help="one study's name (default: all studies)")
    report.add_argument("--json", action="store_true", help="print a JSON list, a study per item")
    report.add_argument(
        "--noisy",
        action=argparse.BooleanOptionalAction,
        help="whether results vary from run to run (default: judged from the trials)",
    )
    dashboard.add_argument("--host", default="127.0.0.1", help="default: %(default)s")
    dashboard.add_argument("--port", type=int, default=8080, help="default: %(default)s")
    return parser


def _report(storage: BaseStorage, wanted: str | None, as_json: bool, noisy: bool | None) -> str:
    names = optuna.get_all_study_names(storage)
    if not names:
        raise StorageError("The storage holds no study.")
    if wanted is not None and wanted not in names:
        raise StorageError(f"There is no study {wanted!r}. The storage holds {names}.")
    chosen = names if wanted is None else [wanted]
    studies = (optuna.load_study(study_name=name, storage=storage) for name in chosen)
    summaries = [summarize(study, noisy=noisy) for study in studies]
    if as_json:
        return json.dumps([summary.to_dict() for summary in summaries], indent=2)
    return "\n\n".join(map(str, summaries))
