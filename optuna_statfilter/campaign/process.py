"""Run a campaign's command once, and read its results."""

from __future__ import annotations

import json
import math
import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from optuna_statfilter.campaign.cells import exact
from optuna_statfilter.campaign.description import PLACEHOLDER, Campaign, CampaignError

# It leads the command's process group, and ends that group when its input closes. The system closes
# that input however we end, even by SIGKILL.
_GUARD = "import os, sys; sys.stdin.read(); os.killpg(0, 9)"
_TAIL = 1_000_000  # bytes of output in which the last line is looked for


class Failure(Exception):
    """Why a command gave no results."""


class Process:
    """The command at ``params``, running. Its output goes to ``stem`` with .out and .err."""

    def __init__(self, campaign: Campaign, params: Mapping[str, Any], stem: Path) -> None:
        self._campaign, self._started = campaign, time.monotonic()
        self.files = stem.with_suffix(".out"), stem.with_suffix(".err")
        texts = {name: exact(value) for name, value in params.items()}
        command = [
            PLACEHOLDER.sub(lambda match: texts.get(match[1], match[0]), argument)
            for argument in campaign.command or ()
        ]
        guard = [sys.executable, "-I", "-S", "-c", _GUARD]
        self._guard = subprocess.Popen(guard, stdin=subprocess.PIPE, process_group=0)
        try:
            stem.parent.mkdir(exist_ok=True)
            with self.files[0].open("wb") as out, self.files[1].open("wb") as err:
                self._child = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=out,
                    stderr=err,
                    cwd=campaign.path.parent,
                    process_group=self._guard.pid,
                )
        except OSError as error:
            self._guard.communicate()
            raise CampaignError(
                f"Cannot start {command[0]!r}: {error.strerror}. In command, give the program and "
                f"each argument as a text of its own; paths start from {campaign.path}."
            ) from None

    def is_over(self) -> bool:
        elapsed = time.monotonic() - self._started
        return self._child.poll() is not None or elapsed > (self._campaign.timeout or math.inf)

    def stop(self) -> None:
        """End the command and all that it has started."""
        self._guard.communicate()
        self._child.kill()
        self._child.wait()

    def results(self) -> dict[str, float]:
        """Return the results of a command that `is_over`, or raise `Failure`."""
        code = self._child.poll()
        self.stop()
        if code is None:
            raise Failure(f"it ran for over the timeout of {self._campaign.timeout:g} s")
        if code:
            ending = f"exited with code {code}" if code > 0 else f"was ended by signal {-code}"
            said = _last_line(self.files[1]) or _last_line(self.files[0])
            raise Failure(f"it {ending}" + f" after {said[-200:]!r}" * bool(said))
        try:
            found = json.loads(line := _last_line(self.files[0]))
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict):
            raise Failure(f"its last line of output is no JSON object: {line[:200]!r}")
        for name in self._campaign.results:
            value = found.get(name)
            if not isinstance(value, int | float) or value != value:
                raise Failure(f"its output has no number for {name!r}: {line[:200]!r}")
        for file in self.files:
            file.unlink(missing_ok=True)
        return {name: float(found[name]) for name in self._campaign.results}


def _last_line(path: Path) -> str:
    with path.open("rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - _TAIL, 0))
        return (file.read().strip().splitlines() or [b""])[-1].decode(errors="replace")
