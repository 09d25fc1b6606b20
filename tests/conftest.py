import gc
import glob
import logging
import os
import runpy
import shutil
import subprocess
import tempfile
from pathlib import Path

import optuna
import pytest
import torch

from tests.support.real_parts import free_port, listening, need, wait_until

optuna.logging.set_verbosity(optuna.logging.WARNING)
torch.set_num_threads(1)


def pytest_addoption(parser):
    parser.addoption("--thorough", action="store_true", help="run seeded tests on more seeds")
    parser.addoption(
        "--random-sampler",
        action="store_true",
        help="run the tests marked `outcome` with RandomSampler for ours; each has to fail",
    )


def pytest_configure(config):
    if config.getoption("--thorough"):
        os.environ["THOROUGH_TESTS"] = "1"
    if config.getoption("--random-sampler"):
        folder = Path(__file__).with_name("random_sampler")
        runpy.run_path(str(folder / "sitecustomize.py"))
        os.environ["PYTHONPATH"] = str(folder)


def pytest_collection_modifyitems(config, items):
    if config.getoption("--random-sampler"):
        items[:] = [item for item in items if item.get_closest_marker("outcome")]
        for item in items:
            item.add_marker(pytest.mark.xfail(strict=True))
    elif not config.getoption("-m"):
        items[:] = [item for item in items if not item.get_closest_marker("examples")]


def pytest_collection_finish():
    gc.freeze()  # or each collection would scan all that torch and the tests imported


@pytest.fixture
def logged():
    """The messages that the package logs."""
    messages = []
    handler = logging.Handler()
    handler.emit = lambda record: messages.append(record.getMessage())
    logger = logging.getLogger("optuna.optuna_statfilter")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    yield messages
    logger.setLevel(logging.NOTSET)
    logger.removeHandler(handler)


@pytest.fixture(scope="session")
def program():
    """Finds a program. Without it a test skips on a user's machine, and fails in CI."""

    def find(name, also_in=()):
        path = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *also_in]))
        if path is None:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return path

    return find


@pytest.fixture(scope="session")
def postgres(program):
    """The URL of a PostgreSQL server on loopback."""
    tools = Path(program("initdb", glob.glob("/usr/lib/postgresql/*/bin"))).parent
    user = "postgres" if os.geteuid() == 0 else None  # it refuses to run as root
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def call(tool, *arguments):
            command = [tools / tool, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        port = free_port()
        call("initdb", "--auth=trust", "--username=optuna", "--no-sync")
        call(
            "pg_ctl", "start", "--wait", "-l", "log", "-o", f"-h 127.0.0.1 -p {port} -k {folder} -F"
        )
        yield f"postgresql://optuna@127.0.0.1:{port}/postgres"
        call("pg_ctl", "stop", "--mode=immediate")


@pytest.fixture
def redis(program, tmp_path):
    """The URL of a Redis server on loopback."""
    need("redis")
    port = free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: listening(port))
            yield f"redis://127.0.0.1:{port}"
        finally:
            server.kill()
