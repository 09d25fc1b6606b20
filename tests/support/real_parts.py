"""Helpers for tests that run real servers and programs."""

import importlib
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import optuna
import pytest

ROOT = Path(__file__).parents[2]
COMMAND = Path(sys.executable).with_name("optuna-statfilter")


def need(module):
    """Without it a test skips on a user's machine, and fails in CI."""
    return importlib.import_module(module) if os.environ.get("CI") else pytest.importorskip(module)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.1)


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def output_of(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=400)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def example(name, *arguments, cwd):
    return output_of(sys.executable, ROOT / "examples" / f"{name}.py", *arguments, cwd=cwd)


@contextmanager
def grpc_proxy(storage):
    """Serves ``storage`` on loopback, and gives a function that connects to it."""
    need("grpc")
    from optuna.storages._grpc.server import make_server

    server = make_server(storage, "127.0.0.1", port := free_port())
    server.start()
    try:
        yield lambda: optuna.storages.GrpcStorageProxy(host="127.0.0.1", port=port)
    finally:
        server.stop(None)


@contextmanager
def serving(*command):
    port = free_port()
    with subprocess.Popen([*command, "--port", str(port)], stderr=subprocess.DEVNULL) as server:
        try:
            wait_until(lambda: listening(port))
            yield f"http://127.0.0.1:{port}"
        finally:
            server.kill()
