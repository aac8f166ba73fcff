"""Two programs side by side."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from . import _native
from ._errors import SlowerError
from ._executable import Executable, read_file
from ._profile import Profile, in_frame
from ._trace import Runs

Contender = Executable | Profile | Runs | str | PathLike[str]


class Comparison:
    """What `floe compare` reports. Print it, read its `data`, or show it in a notebook. Changes are from A to B."""

    data: dict[str, Any]
    """All that `floe compare --json` gives."""

    def __init__(self, native: _native.Comparison) -> None:
        self._native = native
        self.data = json.loads(native.json())

    @property
    def change_percent(self) -> float:
        """How much longer B takes than A. It is negative if B is quicker."""
        change = self.data["latency_change_percent"]
        return float("inf" if change is None else change)

    def report(self, ops: int = 10) -> str:
        """The text that printing gives, with this many ops, those that changed most first."""
        if ops < 0:
            raise ValueError(f"ops is {ops}, but must be 0 or more")
        return self._native.report(min(ops, 0xFFFF)).rstrip("\n")

    def html(self) -> str:
        """One page that needs no network."""
        return self._native.html().decode()

    def save_html(self, path: str | PathLike[str]) -> None:
        """Writes that page."""
        _native.write(Path(path).absolute(), self._native.html())

    def __repr__(self) -> str:
        return self.report()

    def _repr_html_(self) -> str:
        return in_frame(self.html())


def compare(a: Contender, b: Contender, /, *, fail_over: float | None = None) -> Comparison:
    """Compares any two of: an executable, its profile or its runs, and the path of an executable, a NEFF or a trace.

    With `fail_over`, it raises `SlowerError` if the latency of `b` is over that of `a` by more than so many percent.
    """
    (first, before), (second, after) = _named_profile(a), _named_profile(b)
    comparison = Comparison(_native.Comparison((first, second), before, after))
    if fail_over is not None and (failure := comparison._native.failure_over(fail_over)):
        raise SlowerError(f"{failure}\n\n{comparison}")
    return comparison


def _named_profile(contender: Contender) -> tuple[str, _native.Profile]:
    if isinstance(contender, str | PathLike):
        name, contents = read_file(contender)
        loaded = _native.load_recording(name, contents)
        return (name, loaded) if isinstance(loaded, _native.Profile) else _named_profile(Executable(loaded))
    if isinstance(contender, Executable | Runs):
        contender = contender.profile()
    if isinstance(contender, Profile):
        return contender._executable.name(), contender._native
    hint = "; pass its .compile(...) or its .profile(...)" if hasattr(contender, "compile") else ""
    raise TypeError(f"compare takes executables, profiles or paths, not {type(contender).__name__}{hint}")
