"""How long a program takes, and why."""

import html
import json
from os import PathLike
from pathlib import Path
from typing import Any

from . import _job, _native


class Profile:
    """What `floe profile` reports. Print it, read its `data`, or show it in a notebook. Every time is simulated."""

    data: dict[str, Any]
    """All that `floe profile --json` gives."""

    def __init__(self, executable: _native.Executable, max_instructions: int) -> None:
        self._executable, self._max_instructions = executable, max_instructions
        self._native = _job.run(executable.profile, max_instructions)
        self.data = json.loads(self._native.json())

    @property
    def latency_us(self) -> float:
        """The program's own time, without launch and teardown."""
        return float(self.data["latency_us"])

    @property
    def roofline_us(self) -> float:
        """What its matmuls or its compulsory HBM traffic would take at the peak rate, whichever is longer."""
        return float(max(self.data["roofline"]["matmul_us"], self.data["roofline"]["hbm_us"]))

    def report(self, ops: int = 10) -> str:
        """The text that printing gives, with this many of the model's ops, costliest first."""
        if ops < 0:
            raise ValueError(f"ops is {ops}, but must be 0 or more")
        return self._native.report(min(ops, len(self.data["ops"]), 0xFFFF)).rstrip("\n")

    def html(self) -> str:
        """One page that needs no network, with a timeline, a roofline plot and a table of ops."""
        return _job.run(self._executable.html, self._max_instructions).decode()

    def save_html(self, path: str | PathLike[str]) -> None:
        """Writes that page."""
        _native.write(Path(path).absolute(), self.html().encode())

    def save_trace(self, path: str | PathLike[str]) -> None:
        """Writes a trace that Perfetto opens, with a track for each engine."""
        _native.write(Path(path).absolute(), _job.run(self._executable.trace, self._max_instructions))

    def __repr__(self) -> str:
        return self.report()

    def _repr_html_(self) -> str:
        return in_frame(self.html())


def in_frame(page: str) -> str:
    """A frame keeps a page's styles and script apart from a notebook's."""
    style = "width: 100%; height: 900px; border: 0"
    return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{html.escape(page)}"></iframe>'
