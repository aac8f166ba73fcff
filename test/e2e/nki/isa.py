"""`nki.isa`: the instructions. Each checks where its operands are, computes in fp32, and rounds to its `dst`."""

from enum import Enum
from typing import Any

import numpy as np

from . import language as nl
from .language import Tensor

engine = Enum("engine", "tensor vector scalar gpsimd sync unknown")
reduce_cmd = Enum("reduce_cmd", "idle reset reduce reset_reduce load_reduce")

# A constant, or a tile with one element on each partition.
Column = Tensor | float
IDENTITIES = {nl.add: 0.0, nl.multiply: 1.0, nl.maximum: -np.inf, nl.minimum: np.inf}
# One register for each lane, in Scalar and in Vector.
_accumulators = {name: np.full((128, 1), np.nan, np.float32) for name in ("scalar", "vector")}


def _rows(tile: Column, exact: bool = False) -> Any:
    """A tile as partitions by elements, in fp32 unless `exact`."""
    if not isinstance(tile, Tensor):
        return tile if exact else np.float32(tile)
    assert tile.buffer in (nl.sbuf, nl.psum), "engines do not reach HBM"
    rows = tile.read().reshape(tile.shape[0], -1)
    return rows if exact else rows.astype(np.float32)


def _column(column: Column, exact: bool = False) -> Any:
    values = _rows(column, exact)
    assert np.ndim(values) == 0 or values.shape[1] == 1, "a column has one element on each partition"
    return values


def _store(dst: Tensor, values: Any) -> None:
    values = np.asarray(values)
    assert dst.buffer in (nl.sbuf, nl.psum) and len(values) == dst.shape[0], "a result keeps its partitions"
    dst.write(_cast(values, dst.dtype))


def _cast(values: np.ndarray, dtype: Any) -> np.ndarray:
    if np.issubdtype(dtype, np.integer) and values.dtype.kind not in "iub":
        values = np.clip(np.rint(np.nan_to_num(values.astype(np.float64))), np.iinfo(dtype).min, np.iinfo(dtype).max)
    return values.astype(dtype)


def _apply(op: Any, left: Any, right: Any, reverse: bool = False) -> Any:
    if op in (nl.abs, nl.invert, nl.reciprocal, nl.rsqrt):
        return op(left)
    if op in nl.BITWISE:
        bits = 8 * left.dtype.itemsize
        left, right = (np.asarray(side).astype(np.int64) % (1 << bits) for side in (left, right))
        return (op(right, left) if reverse else op(left, right)).astype(f"u{bits // 8}")
    return (op(right, left) if reverse else op(left, right)).astype(left.dtype)


def _accumulate(name: str, op: Any, command: Any, values: Any, result: Tensor | None, initial: Any = None) -> None:
    held = _accumulators[name][: len(values)]
    if command.name in ("reset", "reset_reduce", "load_reduce"):
        held[:] = _column(initial) if command.name == "load_reduce" else IDENTITIES[op]
    if command.name.endswith("reduce"):
        held[:] = op(held, op.reduce(values, axis=1, keepdims=True))
    if result:
        _store(result, held)


def _positions(rows: int, pattern: list[list[int]], offset: int, channel_multiplier: int) -> Any:
    axes = [step * np.arange(count) for step, count in [[channel_multiplier, rows], *pattern]]
    return np.asarray(offset + sum(np.ix_(*axes))).reshape(rows, -1)


def dma_copy(dst: Tensor, src: Tensor) -> None:
    assert nl.psum not in (dst.buffer, src.buffer), "DMA does not reach PSUM"
    dst.write(src.read() if src.dtype == dst.dtype else _cast(src.read().astype(np.float32), dst.dtype))


def dma_transpose(dst: Tensor, src: Tensor, *, axes: tuple[int, ...]) -> None:
    assert dst.buffer == nl.sbuf and dst.dtype == src.dtype and axes in ((1, 0), (2, 1, 0), (3, 1, 2, 0))
    _store(dst, src.read().transpose(axes))


def nc_matmul(dst: Tensor, stationary: Tensor, moving: Tensor, *, accumulate: bool, **hints: bool) -> None:
    assert set(hints) <= {"is_stationary_onezero", "is_moving_onezero"}
    assert (dst.buffer, stationary.buffer, moving.buffer, dst.dtype) == (nl.psum, nl.sbuf, nl.sbuf, nl.float32)
    left, right = _rows(stationary), _rows(moving)
    assert (
        left.shape[1] <= 128
        and right.shape[1] <= 512
        and (stationary.dtype == nl.float32) == (moving.dtype == nl.float32)
    )
    _store(dst, left.T @ right + (_rows(dst) if accumulate else 0))


def nc_transpose(dst: Tensor, data: Tensor, *, engine: Any) -> None:
    rows = _rows(data, exact=True)
    if engine.name == "tensor":
        assert (dst.buffer, data.buffer) == (nl.psum, nl.sbuf) and rows.shape[1] <= 128
    else:
        assert max(rows.shape) <= 32 and dst.dtype == data.dtype
    _store(dst, rows.T)


def activation(
    dst: Tensor,
    op: Any,
    data: Tensor,
    *,
    bias: Column = 0.0,
    scale: Column = 1.0,
    reduce_op: Any = None,
    reduce_res: Tensor | None = None,
    reduce_cmd: Any = reduce_cmd.idle,
) -> None:
    values = np.asarray(op(_rows(data) * _column(scale) + _column(bias)))
    _store(dst, values)
    _accumulate("scalar", reduce_op, reduce_cmd, values, reduce_res)


def tensor_tensor(dst: Tensor, data1: Tensor, data2: Tensor, op: Any, *, engine: Any = engine.unknown) -> None:
    assert (data1.buffer, data2.buffer) != (nl.psum, nl.psum), "at most one input is in PSUM"
    exact = op in nl.BITWISE or (engine.name == "gpsimd" and op is not nl.power)
    _store(dst, _apply(op, _rows(data1, exact), _rows(data2, exact)))


def tensor_scalar(
    dst: Tensor,
    data: Tensor,
    op0: Any,
    operand0: Column,
    *,
    reverse0: bool = False,
    op1: Any = None,
    operand1: Column = 0.0,
    reverse1: bool = False,
    engine: Any = engine.unknown,
) -> None:
    exact = op0 in nl.BITWISE
    values = _apply(op0, _rows(data, exact), _column(operand0, exact), reverse0)
    _store(dst, _apply(op1, values, _column(operand1, exact), reverse1) if op1 else values)


def scalar_tensor_tensor(
    dst: Tensor,
    data: Tensor,
    op0: Any,
    operand0: Column,
    op1: Any,
    operand1: Tensor,
    *,
    reverse0: bool = False,
    reverse1: bool = False,
) -> None:
    assert (data.buffer, operand1.buffer) != (nl.psum, nl.psum), "at most one tile is in PSUM"
    _store(dst, _apply(op1, _apply(op0, _rows(data), _column(operand0), reverse0), _rows(operand1), reverse1))


def tensor_reduce(dst: Tensor, op: Any, data: Tensor, axis: tuple[int, ...], *, negate: bool = False) -> None:
    assert axis[0] >= 1 and axis == tuple(range(axis[0], len(data.shape))), "only trailing free axes are reduced"
    values = op.reduce(_rows(data, op in nl.BITWISE).reshape(data.shape), axis=axis)
    _store(dst, -values if negate else values)


def tensor_scalar_reduce(
    dst: Tensor,
    data: Tensor,
    op0: Any,
    operand0: Column,
    reduce_op: Any,
    *,
    reduce_cmd: Any,
    reduce_res: Tensor | None = None,
    reverse0: bool = False,
    reduce_init: Column | None = None,
    reduce_res_negate: bool = False,
) -> None:
    values = _apply(op0, _rows(data), _column(operand0), reverse0)
    _store(dst, values)
    _accumulate("vector", reduce_op, reduce_cmd, values, reduce_res, reduce_init)
    if reduce_res and reduce_res_negate:
        _store(reduce_res, -_rows(reduce_res))


def tensor_tensor_scan(dst: Tensor, data0: Tensor, data1: Tensor, initial: Column, op0: Any, op1: Any) -> None:
    running, columns = np.ravel(_column(initial)), []
    for first, second in zip(_rows(data0).T, _rows(data1).T, strict=True):
        running = op1(op0(first, running), second)
        columns.append(running)
    _store(dst, np.stack(columns, axis=1))


def tensor_partition_reduce(dst: Tensor, op: Any, data: Tensor) -> None:
    _store(dst, op.reduce(_rows(data, op in nl.BITWISE), axis=0, keepdims=True))


def tensor_copy(dst: Tensor, src: Tensor, *, engine: Any = engine.unknown) -> None:
    _store(dst, _rows(src, exact=src.dtype == dst.dtype))


def memset(dst: Tensor, value: float, *, engine: Any = engine.unknown) -> None:
    _store(dst, np.full(dst.shape, value))


def tensor_copy_predicated(dst: Tensor, src: Column, predicate: Tensor, *, reverse_pred: bool = False) -> None:
    copied = np.asarray(_rows(src, exact=True)).astype(dst.dtype)
    _store(dst, np.where((_rows(predicate) != 0) != reverse_pred, copied, _rows(dst, exact=True)))


def select_reduce(
    dst: Tensor, predicate: Tensor, on_true: Tensor, on_false: Column, *, reverse_pred: bool = False
) -> None:
    _store(dst, np.where((_rows(predicate) != 0) != reverse_pred, _rows(on_true), _column(on_false)))


def iota(dst: Tensor, pattern: list[list[int]], *, offset: int = 0, channel_multiplier: int = 0) -> None:
    _store(dst, _positions(dst.shape[0], pattern, offset, channel_multiplier))


def affine_select(
    dst: Tensor,
    pattern: list[list[int]],
    channel_multiplier: int,
    on_true_tile: Tensor,
    on_false_value: float,
    *,
    cmp_op: Any = nl.equal,
    offset: int = 0,
) -> None:
    holds = cmp_op(_positions(dst.shape[0], pattern, offset, channel_multiplier), 0)
    _store(dst, np.where(holds, _rows(on_true_tile), np.float32(on_false_value)))


def reciprocal(dst: Tensor, data: Tensor) -> None:
    _store(dst, 1 / _rows(data))


def bn_stats(dst: Tensor, data: Tensor) -> None:
    rows, statistics = _rows(data), []
    assert rows.shape[1] <= 512
    for half in (rows[:, 0::2], rows[:, 1::2]):
        count = half.shape[1]
        mean = half.sum(axis=1) / max(count, 1)
        statistics += [np.full(len(rows), count), mean, np.square(half - mean[:, None]).sum(axis=1)]
    _store(dst, np.stack(statistics, axis=1))


def bn_aggr(dst: Tensor, data: Tensor) -> None:
    counts, means, spreads = (_rows(data)[:, part::3] for part in range(3))
    mean = (counts * means).sum(axis=1) / counts.sum(axis=1)
    variance = (spreads + counts * np.square(means - mean[:, None])).sum(axis=1) / counts.sum(axis=1)
    _store(dst, np.stack([mean, variance], axis=1))


def register_alloc(x: int = 0) -> list[int]:
    return [x]


def register_load(dst: list[int], src: Tensor) -> None:
    assert src.dtype in (nl.int32, nl.uint32) and src.buffer != nl.psum
    dst[0] = src.read().item()
