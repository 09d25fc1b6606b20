"""Copies of the package, from git or from the working tree, and the names of their versions."""

from __future__ import annotations

import ast
import hashlib
import io
import shutil
import subprocess
import tarfile
import tempfile
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from benchmarks import ROOT

CACHE = ROOT / ".benchmark_cache"
PACKAGE = "optuna_statfilter"


class Code(NamedTuple):
    """A folder with a copy of the package, so that the working tree can be edited during a run."""

    folder: Path
    version: str  # such as 0.2.0+1f3a9c07: the release's number, and the code's fingerprint


def fingerprint(files: Iterable[Path]) -> str:
    """Return a hash of Python files that ignores their layout, comments and docstrings."""
    digest = hashlib.sha256()
    for file in sorted(files):
        tree = ast.parse(file.read_text(encoding="utf-8"))
        for node in ast.walk(tree):
            if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
                node.value.value = ""
        digest.update(f"{file.name}{ast.unparse(tree)}".encode())
    return digest.hexdigest()[:8]


def checkout(revision: str | None) -> Code:
    """Return the package at a git ``revision``, or as it is in the working tree."""
    with tempfile.TemporaryDirectory() as temporary:
        copy = Path(temporary)
        if revision is None:
            shutil.copytree(ROOT / PACKAGE, copy / PACKAGE, ignore=lambda *_: ["__pycache__"])
            shutil.copy(ROOT / "pyproject.toml", copy)
        else:
            archive = _git("archive", "--end-of-options", revision, PACKAGE, "pyproject.toml")
            with tarfile.open(fileobj=io.BytesIO(archive)) as files:
                files.extractall(copy, filter="data")
        number = tomllib.loads((copy / "pyproject.toml").read_text())["project"]["version"]
        version = f"{number}+{fingerprint(copy.rglob('*.py'))}"
        if not (folder := CACHE / version).exists():
            shutil.rmtree(partial := CACHE / "partial", ignore_errors=True)
            shutil.copytree(copy, partial).rename(folder)
    return Code(folder, version)


def last_release() -> str:
    """Return the commit of the last release, which pyproject.toml names."""
    return tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["benchmarks"]["release"]


def _git(*arguments: str) -> bytes:
    done = subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True)
    if done.returncode:
        raise SystemExit(f"git {arguments[0]} failed: {done.stderr.decode().strip()}")
    return done.stdout
