"""Runs the `floe` that $FLOE names, and measures it from outside."""

import json
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FLOE = os.environ.get("FLOE", "floe")


class Failure(Exception):
    """A row cannot be measured. Its table says so, and the others go on."""


@dataclass(frozen=True)
class Usage:
    seconds: float
    peak_gib: float
    stdout: str


def floe(*arguments: str | Path) -> Usage:
    # A child of this process would count JAX's memory as its own, so a small parent has to measure it.
    timer = shutil.which("time") or _missing("GNU time is missing: apt-get install time")
    with tempfile.NamedTemporaryFile("r") as peak:
        command = [timer, "--quiet", "--format=%M", f"--output={peak.name}", FLOE, *map(str, arguments)]
        start = time.perf_counter()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - start
        if done.returncode != 0:
            raise Failure(f"floe {arguments[0]} exited with {done.returncode}: {done.stderr.strip()}")
        return Usage(seconds, int(peak.read()) / 2**20, done.stdout)


def _missing(message: str) -> str:
    raise SystemExit(message)


class Executable:
    """A compiled program, in a directory that lasts as long as this object."""

    def __init__(self, text: str, flags: Sequence[str] = ()) -> None:
        self._directory = tempfile.TemporaryDirectory()
        source, self.path = (Path(self._directory.name, name) for name in ("model.mlir", "model.floe"))
        source.write_text(text)
        self.compilation = floe("compile", source, "--output", self.path, *flags)

    def profile(self) -> dict[str, Any]:
        report: dict[str, Any] = json.loads(floe("profile", self.path, "--json").stdout)
        return report
