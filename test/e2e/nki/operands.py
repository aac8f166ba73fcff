"""The rules that the instructions share: where operands are, and how values are widened and rounded."""

from typing import Any

import numpy as np

from . import core
from . import language as nl
from .tensor import ON_CHIP, Tensor

# A constant, or a tile with one element on each partition.
Column = Tensor | float
BITWISE = (nl.bitwise_and, nl.bitwise_or, nl.bitwise_xor, nl.invert, nl.left_shift, nl.right_shift)
UNARY = (nl.abs, nl.invert, nl.reciprocal, nl.rsqrt)
WORDS = (nl.int32, nl.uint32)
IDENTITIES = {nl.add: 0.0, nl.subtract: 0.0, nl.multiply: 1.0, nl.maximum: -np.inf, nl.minimum: np.inf}


def is_integer(dtype: Any) -> bool:
    return np.dtype(dtype).kind in "iub"


def check_tile(tile: Tensor) -> None:
    assert tile.buffer in ON_CHIP, "engines do not reach HBM"
    first, partitions = tile.start // tile.storage.bytes.shape[1], tile.shape[0]
    assert first % (32 if partitions <= 32 else 64 if partitions <= 64 else 128) == 0, "a tile starts on its quadrant"


def in_sbuf(*operands: Column | None) -> bool:
    return all(operand.buffer == nl.sbuf for operand in operands if isinstance(operand, Tensor))


def not_both_in_psum(first: Column, second: Column) -> None:
    assert in_sbuf(first) or in_sbuf(second), "at most one of the two is in PSUM"


def rows(tile: Column, exact: bool = False) -> Any:
    """A tile as partitions by elements, in fp32 unless `exact`."""
    if not isinstance(tile, Tensor):
        return tile if exact else np.float32(tile)
    check_tile(tile)
    return tile.array.astype(tile.dtype if exact else np.float32).reshape(tile.shape[0], -1)


def alike(*tiles: Tensor) -> None:
    assert len({(tile.shape[0], tile.array.size) for tile in tiles}) == 1, "the tiles differ in size"


def column(operand: Column, of: Tensor, *, exact: bool = False, fp32: bool = False) -> Any:
    if isinstance(operand, Tensor):
        assert operand.array.size == operand.shape[0] == of.shape[0], "a column has one element on each partition"
        assert not fp32 or operand.dtype == nl.float32
    return rows(operand, exact)


def store(dst: Tensor, values: Any, *, by_matmul: bool = False) -> None:
    check_tile(dst)
    values = np.asarray(values)
    assert len(values) == dst.shape[0], "a result keeps its partitions"
    dst.write(cast(values, dst.dtype), by_matmul=by_matmul)


def cast(values: np.ndarray, dtype: Any) -> np.ndarray:
    """A float becomes an integer by rounding to nearest and saturating. An integer keeps its low bits."""
    if np.issubdtype(dtype, np.integer) and not is_integer(values.dtype):
        values = np.clip(np.rint(np.nan_to_num(values.astype(np.float64))), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def converted(values: np.ndarray, dtype: Any) -> np.ndarray:
    """Bit for bit if the types are equal, and otherwise through fp32."""
    return values if values.dtype == dtype else cast(values.astype(np.float32), dtype)


def apply(op: Any, left: np.ndarray, right: Any, reverse: bool = False) -> Any:
    if op in UNARY:
        assert right is None or np.all(right == 0), "the operand of a unary operator is None or 0"
        return op(left)
    if op in BITWISE:
        assert is_integer(left.dtype) and is_integer(np.asarray(right).dtype), "bitwise operators take integers"
        bits = 8 * left.dtype.itemsize
        left, right = (np.asarray(side).astype(np.int64) % (1 << bits) for side in (left, right))
        return (op(right, left) if reverse else op(left, right)).astype(f"u{bits // 8}")
    return (op(right, left) if reverse else op(left, right)).astype(left.dtype)


def accumulators(engine: str, op: Any, command: Any, data: Tensor, initial: Column | None = None) -> np.ndarray:
    """The engine's registers for the partitions of `data`, as `command` has them start."""
    assert (initial is not None) == (command.name == "load_reduce")
    held = core.current().accumulators[engine][: data.shape[0]]
    if command.name in ("reset", "reset_reduce", "load_reduce"):
        held[:] = IDENTITIES[op] if initial is None else column(initial, data, fp32=True)
    return held


def reduce_into(held: np.ndarray, op: Any, command: Any, values: np.ndarray, result: Tensor | None) -> None:
    if command.name.endswith("reduce"):
        held[:] = op(held, op.reduce(values, axis=1, keepdims=True))
    if result:
        store(result, held)


def positions(dst: Tensor, pattern: list[list[int]], offset: int, channel_multiplier: int) -> Any:
    assert dst.buffer == nl.sbuf and len(pattern) <= 4
    axes = [step * np.arange(count) for step, count in [[channel_multiplier, dst.shape[0]], *pattern]]
    return np.asarray(offset + sum(np.ix_(*axes))).astype(np.int32).reshape(dst.shape[0], -1)
