"""Compiles a model that has been exported."""

from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, TypeVar, Unpack

from . import _job, _native
from ._errors import CompileError, NotPartitioned
from ._executable import Executable, read_file
from ._options import Options, to_flags

if TYPE_CHECKING:
    from ._partition import Partitioned

T = TypeVar("T")
Model = str | bytes | PathLike[str]
Level = Literal["hlo", "penguin", "walrus", "neuron", "nki"]

# What messages call a model that came from no file.
UNNAMED = "<model>"


def compile(model: Model, /, **options: Unpack[Options]) -> Executable:
    """Compiles StableHLO, an HLO proto, or MLIR at a lower level, as `floe compile` does.

    `model` is its text, its bytes or its path. A string is a path unless it holds a brace or a line break.
    A sharded model is partitioned first, and its executable takes and gives whole arrays.
    """
    flags = to_flags(options)
    return Executable(*for_one_device(_native.compile, *_read(model), flags))


def emit(model: Model, level: Level, /, **options: Unpack[Options]) -> str:
    """As `compile`, but gives the MLIR at `level`, or with `nki` the source of a kernel that no device has run."""
    flags = to_flags(options)
    return for_one_device(_native.emit, *_read(model), flags, level)[0]


def partition(model: Model, /) -> bytes:
    """The program of one device, with its collectives, as an HLO proto for `floe compile`. It needs jaxlib.

    A model that has nothing to partition comes back as it is.
    """
    name, contents = _read(model)
    try:
        _job.run(_native.emit, name, contents, [], "hlo")
    except NotPartitioned as sharded:
        return _partition(contents, sharded).module
    return contents


def for_one_device(work: Callable[..., T], name: str, model: bytes, *rest: Any) -> "tuple[T, Partitioned | None]":
    """Runs native `work` on the model, or on the program of one device if it is sharded."""
    try:
        return _job.run(work, name, model, *rest), None
    except NotPartitioned as caught:
        sharded = caught
    partitioned = _partition(model, sharded)
    return _job.run(work, sharded.args[0], partitioned.module, *rest), partitioned


def _partition(model: bytes, sharded: NotPartitioned) -> "Partitioned":
    name, replicas, partitions = sharded.args
    try:
        from ._partition import partition
    except ModuleNotFoundError as error:
        if error.name != "jax":
            raise
        raise CompileError(f"error: {name} is sharded, and partitioning it needs JAX: pip install jax") from None
    return partition(model, replicas, partitions)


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
