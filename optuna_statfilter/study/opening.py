"""Open a storage named on the command line. Only `create_storage` ever makes one.

A server's URL is never repeated in a message, and nor is its driver's text: a mistyped password
can end up in any part of either.
"""

from __future__ import annotations

import re
import warnings
from contextlib import suppress
from pathlib import Path

import optuna
import sqlalchemy
from optuna.exceptions import ExperimentalWarning
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalRedisBackend
from sqlalchemy.engine import URL, make_url
from sqlalchemy.exc import ArgumentError, NoSuchModuleError

from optuna_statfilter.extras import require

_FORM = "Write it as dialect://user:password@host:port/database, with any @ in the password as %40"
_UNREACHABLE = (
    "the server cannot be reached, or refused. Check that it runs, and the host, port, database, "
    f"user and password. {_FORM}"
)


class StorageError(Exception):
    """One line that says what is wrong with a storage or a study name."""


class _Unusable(Exception):
    """A cause that is safe to print."""


def may_hold_password(text: str) -> bool:
    return bool(re.search(r"[@=]|\w\w:", text))


def open_storage(location: str) -> BaseStorage:
    """From an SQL or Redis URL, or the path of a journal or SQLite file."""
    try:
        if re.match(r"rediss?://", location):
            return _redis(location)
        return _from_url(location) if "://" in location else _from_file(Path(location))
    except _Unusable as cause:
        raise StorageError(f"Cannot open the storage: {cause}.") from None


def create_storage(location: str) -> BaseStorage:
    """As `open_storage`, but make it first if need be. A new file is SQLite, or a ``.journal``."""
    path = Path(location)
    with suppress(Exception):  # each driver has errors of its own, and opening names the cause
        if "://" in location:
            if not location.startswith("redis"):
                RDBStorage(location.replace("{", "{{").replace("}", "}}"))
        elif path.suffix == ".journal":
            path.touch()
        elif not path.exists() or not path.stat().st_size:
            RDBStorage(f"sqlite:///{path.absolute().as_uri()}?uri=true")
    return open_storage(location)


def open_studies(storage: BaseStorage, wanted: str | None) -> list[optuna.Study]:
    names = [study.study_name for study in storage.get_all_studies()]
    if not names:
        raise StorageError("The storage holds no study.")
    if wanted is not None and wanted not in names:
        raise StorageError(f"There is no study {wanted!r}. The storage holds {names}.")
    chosen = names if wanted is None else [wanted]
    return [optuna.load_study(study_name=name, storage=storage) for name in chosen]


def _from_file(path: Path) -> BaseStorage:
    try:
        with path.open("rb") as file:
            start = file.read(16)
    except OSError as error:
        if may_hold_password(str(path)):
            raise _Unusable(f"it is neither a readable file nor a URL. {_FORM}") from None
        raise _Unusable(f"{path.absolute()}: {error.strerror}") from None
    if start.startswith(b"SQLite format 3"):
        return _sqlite(URL.create("sqlite", database=str(path)))
    try:
        if start[:1] in (b"{", b""):
            return JournalStorage(JournalFileBackend(str(path), JournalFileOpenLock(str(path))))
    except (ValueError, KeyError):
        pass
    raise _Unusable(f"{path} is neither a journal nor an SQLite file")


def _from_url(location: str) -> BaseStorage:
    try:
        url = make_url(location)
    except (ArgumentError, ValueError):
        raise _Unusable(f"the URL cannot be parsed. {_FORM}") from None
    return _sqlite(url) if url.get_backend_name() == "sqlite" else _database(url, _UNREACHABLE)


def _sqlite(url: URL) -> BaseStorage:
    """Through SQLite's own URI form, whose modes ``ro`` and ``rw`` create no file."""
    name = url.database or ""
    uri = (
        name if "uri" in url.query and name.startswith("file:") else Path(name).absolute().as_uri()
    )
    mode = "ro" if url.query.get("mode") == "ro" else "rw"
    url = url.set(database=uri).update_query_dict({"uri": "true", "mode": mode})
    shown = "the file" if may_hold_password(name.removeprefix("file:")) else repr(name)
    return _database(url, f"{shown} does not exist, or is not an SQLite file")


def _database(url: URL, failure: str) -> BaseStorage:
    try:
        engine = sqlalchemy.create_engine(url, poolclass=sqlalchemy.NullPool)
        tables = sqlalchemy.inspect(engine).get_table_names()
    except NoSuchModuleError:
        raise _Unusable(
            "SQLAlchemy knows no such dialect; try postgresql, mysql or sqlite"
        ) from None
    except ImportError as error:
        raise _Unusable(f"its driver, {error.name}, is not installed") from None
    except Exception:  # each driver has errors of its own
        raise _Unusable(failure) from None
    if not {"studies", "version_info"} <= set(tables):
        raise _Unusable("the database holds no Optuna tables")
    # Optuna would write its version table into a database that is too old to have one.
    if "alembic_version" in tables:
        # Optuna fills in the URL as a template.
        text = url.render_as_string(hide_password=False).replace("{", "{{").replace("}", "}}")
        storage = RDBStorage(text, skip_compatibility_check=True, skip_table_creation=True)
        if storage.get_current_version() == storage.get_head_version():
            return storage
        if storage.get_current_version() not in storage.get_all_versions():
            raise _Unusable("a newer Optuna wrote it. Run `pip install -U optuna`")
    raise _Unusable("its schema is old. Run `optuna storage upgrade --storage URL`")


def _redis(url: str) -> BaseStorage:
    require("redis", "cluster")
    try:
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            return JournalStorage(JournalRedisBackend(url))
    except Exception:  # as above
        raise _Unusable(_UNREACHABLE) from None
