import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import numpy as np
import optuna
import pytest
from optuna.storages.journal import JournalFileBackend, JournalRedisBackend, JournalStorage

from optuna_statfilter.cli import main
from tests.support.real_parts import COMMAND, free_port
from tests.support.studies import (
    objective,
    run,
)


@pytest.mark.parametrize("location", ["sqlite:///s.db", "s.db", "s.journal"])
def test_report(location, tmp_path, monkeypatch, capsys):
    def function(trial):
        trial.set_constraint("odd", -np.inf)
        return objective(trial)

    monkeypatch.chdir(tmp_path)
    storage = (
        JournalStorage(JournalFileBackend(location)) if "journal" in location else "sqlite:///s.db"
    )
    best = run(function, 12, study={"storage": storage}).best_trial
    main(["report", location])
    assert f"Best feasible trial {best.number}:" in capsys.readouterr().out
    main(["report", location, "--json"])
    (report,) = json.loads(capsys.readouterr().out, parse_constant=pytest.fail)
    assert report["best"][0]["params"] == best.params and report["constraints"][0]["binding"]


@pytest.mark.parametrize("command", ["report", "dashboard"])
@pytest.mark.parametrize(
    "location",
    [
        "sqlite:///no.db",
        "no.journal",
        "notes.txt",
        "sqlite:///notes.txt",
        "sqlite:///empty",
        "sqlite:///file:typo.db?uri=true",
        "sqlite:///file:typo.db?uri=true&mode=rwc",
        "sqlite:///what?.db",
        "sqlite://",
        "odd://x",
        ".",
    ],
)
def test_a_wrong_storage_gives_one_line_and_changes_no_file(
    command, location, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    files = {"notes.txt": "not a study, but long enough to have a header", "empty": ""}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(SystemExit, match="Cannot open") as stop:
        main([command, location])
    assert "\n" not in stop.value.code
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == files


def test_a_wrong_study_name_gives_one_line(tmp_path):
    storage = f"sqlite:///{tmp_path}/s.db"
    optuna.create_study(study_name="right", storage=storage)
    result = subprocess.run(
        [COMMAND, "report", storage, "--study", "wrong"], capture_output=True, text=True
    )
    assert result.returncode == 1
    assert (
        result.stderr
        == "optuna-statfilter: There is no study 'wrong'. The storage holds ['right'].\n"
    )


def failure(*arguments, capsys):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert stop.value.__context__ is None or stop.value.__context__.__cause__ is None
    return f"{stop.value.code}{''.join(capsys.readouterr())}"


@pytest.mark.parametrize(
    "url",
    [
        "postgresql+psycopg2://me@127.0.0.1:PORT/db?password=hunter2",
        "postgresql+psycopg2://me:hunter2@127.0.0.1:/db?port=PORT",
        "postgresql+psycopg2://me:hunter2@127.0.0.1:port/db",
        "postgresql+psycopg2://me:hunter2",
        "postgresql+psycopg2:/me:hunter2@127.0.0.1/db",
        "postgresql+psycopg2//me:hunter2@127.0.0.1/db",
        "postgresql+psycopg2://me:a@hunter2@/db?host=127.0.0.1&port=PORT",
        "postgresql+psycopg2://me:{hunter2}@127.0.0.1:PORT/db",
        "postgresql+psycopg2://me:a@127.0.0.1:PORT/db?hunter2=1",
        "postgresql+pg8000://me:hunter2@127.0.0.1:PORT/db",
        "postgres://me:hunter2@127.0.0.1:PORT/db",
        "host=127.0.0.1 password=hunter2",
        "redis://:hunter2@127.0.0.1:PORT",
        "redis://:hunter2",
    ],
)
def test_no_password_is_printed(url, capsys):
    url = url.replace("PORT", str(free_port()))
    message = failure("report", url, capsys=capsys)
    assert "Cannot open" in message and "hunter2" not in message and "\n" not in message
    assert "hunter2" not in failure(url, capsys=capsys) + failure("report", "a", url, capsys=capsys)


def test_a_password_with_braces_reaches_the_server(postgres, capsys):
    run(n_trials=2, study={"storage": postgres, "study_name": "braces"})
    main(["report", postgres.replace("optuna@", "optuna:a{b}@"), "--study", "braces"])
    assert "2 complete" in capsys.readouterr().out
    optuna.delete_study(study_name="braces", storage=postgres)


@pytest.mark.parametrize("name", ["run%20one.db", "what?.db", "a{b}.db", "a#b c.db", "me@12:30.db"])
def test_any_file_name_opens_and_nothing_is_created(name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run(n_trials=2, study={"storage": "sqlite:///s.db"})
    shutil.copy("s.db", name)
    main(["report", name])
    main(["report", "sqlite:///file:s.db?uri=true"])
    assert capsys.readouterr().out.count("2 complete") == 2
    assert {file.name for file in tmp_path.iterdir()} == {"s.db", name}


@pytest.mark.parametrize(
    "change, remedy",
    [
        ("UPDATE alembic_version SET version_num = 'v2.4.0.a'", "optuna storage upgrade"),
        ("DROP TABLE alembic_version", "optuna storage upgrade"),
        ("UPDATE alembic_version SET version_num = 'v99'", "pip install -U optuna"),
    ],
)
def test_another_schema_names_the_remedy(change, remedy, tmp_path, capsys):
    optuna.create_study(storage=f"sqlite:///{(path := tmp_path / 's.db')}")
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute(change)
    stored = path.read_bytes()
    assert remedy in failure("report", str(path), capsys=capsys)
    assert path.read_bytes() == stored


@pytest.mark.filterwarnings("ignore::optuna.exceptions.ExperimentalWarning")
def test_report_from_redis(redis, capsys):
    run(n_trials=3, study={"storage": JournalStorage(JournalRedisBackend(redis))})
    main(["report", redis])
    assert "3 complete" in capsys.readouterr().out


@pytest.mark.parametrize("arguments", [["--help"], ["report", "missing.db"]])
def test_help_and_errors_do_not_wait_for_torch(arguments, tmp_path):
    command = [sys.executable, "-X", "importtime", COMMAND, *arguments]
    imported = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stderr
    assert "optuna_statfilter.cli" in imported and "torch" not in imported


def test_the_page_never_overwrites_the_storage(tmp_path, capsys):
    file = str(tmp_path / "s.db")
    study = run(n_trials=2, study={"storage": f"sqlite:///{file}"})
    assert "not an .html file" in failure("report", file, "--html", file, capsys=capsys)
    assert (
        len(optuna.load_study(study_name=study.study_name, storage=f"sqlite:///{file}").trials) == 2
    )
