"""What Floe raises, and what it warns with."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple


class Diagnostic(NamedTuple):
    """One fault. What is not known is empty, or 0."""

    message: str
    file: str
    line: int
    column: int
    op: str
    """The framework's name for the op, such as `jit(f)/dot_general`."""
    notes: Sequence[str]
    help: str


class Error(Exception):
    """The base of Floe's exceptions. Its text is what the command prints, and `diagnostics` is the same as data."""

    __module__ = "floe"

    def __init__(self, text: str, diagnostics: Iterable[tuple[Any, ...]] = ()) -> None:
        super().__init__(text)
        self.diagnostics = [Diagnostic(*fields) for fields in diagnostics]


class OptionError(Error, ValueError):
    """An option has a value that it cannot take, or two options cannot go together."""

    __module__ = "floe"


class CompileError(Error):
    """The model cannot be compiled, or its result failed a check that the options asked for."""

    __module__ = "floe"


class LoadError(Error):
    """The file is not an executable that this version reads."""

    __module__ = "floe"


class SimulationError(Error):
    """The program broke a rule of the machine, or did not end within its limit."""

    __module__ = "floe"


class SlowerError(Error):
    """The second program of a comparison is slower than its `fail_over` allows."""

    __module__ = "floe"


class CompileWarning(UserWarning):
    """The compile went on, though an option had no effect or the model may not do what was meant."""

    __module__ = "floe"


class NotPartitioned(Exception):
    """Tells the package to partition a model and try again. Its arguments are its name, replicas and partitions."""
