"""The simulated time of everything that runs, by executable."""

import atexit
import functools
import os
import re
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from . import _native
from ._executable import Executable
from ._profile import Profile


@dataclass(frozen=True)
class Runs:
    """All runs of one executable. Each time is simulated, and is their sum."""

    name: str
    executable: Executable
    count: int
    latency_us: float
    """With the trips and the branches that the data chose, which a profile cannot know."""
    launch_us: float

    @property
    def total_us(self) -> float:
        return self.latency_us + self.launch_us

    def profile(self) -> Profile:
        """Where the time of one run goes."""
        return self.executable.profile()


class Trace:
    """What `trace` gives. Print it, or read its `executables`. Every time is simulated."""

    def __init__(self) -> None:
        self._native = _native.Trace()

    def __enter__(self) -> Self:
        self._native.open()
        return self

    def __exit__(self, *_: object) -> None:
        self._native.close()

    @property
    def executables(self) -> list[Runs]:
        """The costliest first."""
        return [Runs(row[0], Executable(row[1]), *row[2:]) for row in self._native.by_program()]

    @property
    def latency_us(self) -> float:
        """The time of all programs themselves."""
        return sum(runs.latency_us for runs in self.executables)

    @property
    def total_us(self) -> float:
        """With the launch and the teardown of each run."""
        return sum(runs.total_us for runs in self.executables)

    def report(self, executables: int = 10) -> str:
        """The text that printing gives, with this many executables, costliest first."""
        if executables < 0:
            raise ValueError(f"executables is {executables}, but must be 0 or more")
        return self._native.report(min(executables, 0xFFFF))

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Writes each executable there as `NAME.floe`. Of several with one name, all but the costliest get a number."""
        Path(folder).mkdir(parents=True, exist_ok=True)
        seen = Counter[str]()
        for runs in self.executables:
            stem = re.sub(r"[^\w-]", "_", runs.name)[:200]
            seen[stem] += 1
            runs.executable.save(Path(folder, f"{stem}.{seen[stem]}.floe" if seen[stem] > 1 else f"{stem}.floe"))

    def __repr__(self) -> str:
        return self.report()


def trace() -> Trace:
    """A context that gathers every run on the simulator, by any thread: JAX's own, and those of `jit` and `compile`."""
    return Trace()


@functools.cache
def report_at_exit_if_asked() -> None:
    """`FLOE_TRACE` asks for the report, and `FLOE_SAVE` for the executables. A forked child does neither."""
    prints, folder = os.environ.get("FLOE_TRACE", "") not in ("", "0"), os.environ.get("FLOE_SAVE")
    if not prints and not folder:
        return
    # The script may change its directory.
    whole, process, destination = Trace().__enter__(), os.getpid(), folder and Path(folder).absolute()

    @atexit.register
    def report() -> None:
        if os.getpid() != process:
            return
        if prints:
            print(whole, file=sys.stderr)
        if destination:
            try:
                whole.save(destination)
            except OSError as error:
                print(f"floe: error: FLOE_SAVE: {error}", file=sys.stderr)
