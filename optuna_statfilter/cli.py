"""The ``optuna-statfilter`` command."""

from __future__ import annotations

import argparse
import gc
import json
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from optuna import Study

# Imports wait until they are needed: Optuna takes tenths of a second, and torch takes seconds.


def main(arguments: Sequence[str] | None = None) -> None:
    options = _parser().parse_args(arguments)
    from sqlalchemy.exc import SQLAlchemyError

    from optuna_statfilter.study.opening import StorageError, open_storage, open_studies

    try:
        storage = open_storage(options.storage)
        if options.command == "report":
            with _without_collection():
                _report(open_studies(storage, options.study), options)
        else:
            if options.artifact_dir and not Path(options.artifact_dir).is_dir():
                raise StorageError(f"--artifact-dir {options.artifact_dir} is not a folder.")
            from optuna_statfilter.dashboard.server import serve

            serve(storage, options.host, options.port, options.artifact_dir)
    except (StorageError, ImportError, ValueError) as error:
        sys.exit(f"optuna-statfilter: {error}")
    except SQLAlchemyError as error:
        sys.exit(f"optuna-statfilter: The database failed with {type(error).__name__}.")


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
    report = commands.add_parser(
        "report", help="print the best feasible trial and what limits cost"
    )
    dashboard = commands.add_parser("dashboard", help="optuna-dashboard, aware of constraints")
    for command in (report, dashboard):
        command.add_argument("storage", help="a database URL, or a journal or SQLite file")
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


def _report(studies: Sequence[Study], options: argparse.Namespace) -> None:
    if options.html:
        _write_page(studies, options.html, options.noisy, options.baseline)
        return
    from optuna_statfilter.report.summary import summarize

    summaries = [
        summarize(study, noisy=options.noisy, baseline=options.baseline) for study in studies
    ]
    if options.json:
        print(json.dumps([summary.to_dict() for summary in summaries], indent=2))
    else:
        print(*summaries, sep="\n\n")


def _write_page(
    studies: Sequence[Study], file: Path, noisy: bool | None, baseline: int | None
) -> None:
    try:
        # The name of the storage itself is an easy slip, and would lose every trial.
        if file.is_file() and file.suffix.lower() not in (".html", ".htm"):
            sys.exit(f"optuna-statfilter: {file} exists, and is not an .html file. Name another.")
        from optuna_statfilter.study.results import Results
        from optuna_statfilter.visualization.page import View, page

        text = page([View(study, Results(study), noisy, baseline) for study in studies])
        file.write_text(text, encoding="utf-8")
    except OSError as error:
        sys.exit(f"optuna-statfilter: Cannot write {file}: {error.strerror}.")
