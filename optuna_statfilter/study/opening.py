"""Open a storage named on the command line, without ever creating one."""

from __future__ import annotations

from pathlib import Path

from optuna.exceptions import OptunaError
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalRedisBackend
from sqlalchemy.engine import make_url
from sqlalchemy.exc import SQLAlchemyError


class StorageError(Exception):
    """One line that says what is wrong with a storage or a study name."""


def open_storage(location: str) -> BaseStorage:
    """From an SQL or Redis URL, or the path of a journal or SQLite file."""
    shown = location
    try:
        if "://" in location:
            url = make_url(location)
            shown = url.render_as_string(hide_password=True)
            if url.get_backend_name() == "sqlite" and "uri" not in url.query:
                _existing(url.database or "")
        else:
            with _existing(location).open("rb") as file:
                start = file.read(16)
            if start.startswith(b"SQLite format 3"):
                location = f"sqlite:///{location}"
            elif start[:1] in (b"{", b""):
                return JournalStorage(JournalFileBackend(location, JournalFileOpenLock(location)))
            else:
                raise ValueError("it is neither a journal nor an SQLite file")
        if location.startswith("redis"):
            return JournalStorage(JournalRedisBackend(location))
        return RDBStorage(location, skip_compatibility_check=True, skip_table_creation=True)
    except (
        OSError,
        ValueError,
        KeyError,
        ImportError,
        RuntimeError,
        SQLAlchemyError,
        OptunaError,
    ) as error:
        cause = str(error.__cause__ or error).splitlines()[0]
        raise StorageError(f"Cannot open {shown} as an Optuna storage: {cause}") from error


def _existing(path: str) -> Path:
    if not Path(path).is_file():
        raise FileNotFoundError(f"there is no file {Path(path).absolute()}")
    return Path(path)
