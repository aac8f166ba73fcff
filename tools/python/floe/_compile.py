"""Compiles a model that has been exported."""

from os import PathLike
from typing import Literal, Unpack

from . import _job, _native
from ._executable import Executable, read_file
from ._options import Options, to_flags

Model = str | bytes | PathLike[str]
Level = Literal["hlo", "penguin", "walrus", "neuron", "nki"]

# What messages call a model that came from no file.
UNNAMED = "<model>"


def compile(model: Model, /, **options: Unpack[Options]) -> Executable:
    """Compiles StableHLO, an HLO proto, or MLIR at a lower level, as `floe compile` does.

    `model` is its text, its bytes or its path. A string is a path unless it holds a brace or a line break.
    """
    flags = to_flags(options)
    return Executable(_job.run(_native.compile, *_read(model), flags))


def emit(model: Model, level: Level, /, **options: Unpack[Options]) -> str:
    """As `compile`, but gives the MLIR at `level`, or with `nki` the source of a kernel that no device has run."""
    flags = to_flags(options)
    return _job.run(_native.emit, *_read(model), flags, level)


def _read(model: Model) -> tuple[str, bytes]:
    if isinstance(model, bytes | bytearray | memoryview):
        return UNNAMED, bytes(model)
    if isinstance(model, str) and (not model or "{" in model or "\n" in model):
        return UNNAMED, model.encode()
    if isinstance(model, str | PathLike):
        return read_file(model)
    hint = "; floe.jit takes a function" if callable(model) else ""
    if hasattr(model, "compile") and hasattr(model, "as_text"):
        hint = "; pass its .as_text(debug_info=True)"
    raise TypeError(f"a model is text, bytes or a path, not {type(model).__name__}{hint}")
