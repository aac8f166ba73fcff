"""`nki.isa`: the instructions. Each checks its operands, computes in fp32, and rounds to its `dst`.

The signatures are AWS's, without `name` and Trainium3's `priority`.
"""

import math
from enum import Enum
from typing import Any

import numpy as np

from . import core
from . import language as nl
from .language import Register
from .operands import (
    BITWISE,
    WORDS,
    Column,
    accumulators,
    alike,
    apply,
    column,
    converted,
    in_sbuf,
    is_integer,
    not_both_in_psum,
    positions,
    reduce_into,
    rows,
    store,
)
from .tensor import Indirect, Tensor

engine = Enum("engine", "tensor vector scalar gpsimd sync unknown")
dge_mode = Enum("dge_mode", "none swdge hwdge unknown")
oob_mode = Enum("oob_mode", "error skip")
reduce_cmd = Enum("reduce_cmd", "idle reset reduce reset_reduce load_reduce")
matmul_perf_mode = Enum("matmul_perf_mode", "none double_row")

FP32_MIN = float(np.finfo(np.float32).min)
FP8 = (nl.float8_e4m3, nl.float8_e5m2)
BANK_BYTES = 2048
# The magnitudes between which an activation is right.
RANGES = {
    nl.log: (2.0**-64, 2.0**64),
    nl.sqrt: (2.0**-116, 2.0**118),
    nl.rsqrt: (2.0**-87, 2.0**97),
    nl.reciprocal: (2.0**-42, 2.0**42),
    nl.sin: (0.0, math.pi),
    nl.arctan: (0.0, math.pi / 2),
}

# Transfers


def _pairs(dst: Tensor | Indirect, src: Tensor | Indirect, oob: Any) -> list[tuple[Tensor, Tensor]]:
    """Each part of `dst` that is written, with its part of `src`."""
    if isinstance(dst, Indirect):
        assert isinstance(src, Tensor)
        return dst.pieces(src, skip=oob.name == "skip")
    if isinstance(src, Indirect):
        return [(tile, moved) for moved, tile in src.pieces(dst, skip=oob.name == "skip")]
    assert nl.psum not in (dst.buffer, src.buffer), "DMA does not reach PSUM"
    return [(dst, src)]


def dma_copy(
    dst: Tensor | Indirect,
    src: Tensor | Indirect,
    *,
    oob_mode: Any = oob_mode.error,
    dge_mode: Any = dge_mode.unknown,
    engine: Any = engine.unknown,
) -> None:
    assert engine.name == "unknown" or (dge_mode.name == "hwdge" and engine.name in ("sync", "scalar"))
    assert dge_mode.name != "hwdge" or core.is_trn2()
    for to, source in _pairs(dst, src, oob_mode):
        assert dge_mode.name != "hwdge" or to.dtype == source.dtype, "hwdge does not cast"
        to.write(converted(source.read(), to.dtype))


def dma_transpose(
    dst: Tensor, src: Tensor, axes: Any = None, *, dge_mode: Any = dge_mode.unknown, oob_mode: Any = oob_mode.error
) -> None:
    permutation = {2: (1, 0), 3: (2, 1, 0), 4: (3, 1, 2, 0)}[len(src.shape)]
    assert axes in (None, permutation) and dge_mode.name in ("unknown", "hwdge") and oob_mode.name == "error"
    assert dst.buffer == nl.sbuf and src.buffer != nl.psum and dst.dtype == src.dtype
    transposed = src.read().transpose(permutation)
    assert dst.shape == transposed.shape
    dst.write(transposed)


def dma_compute(
    dst: Tensor | Indirect,
    srcs: list[Tensor | Indirect],
    reduce_op: Any,
    scales: list[float] | None = None,
    unique_indices: bool = True,
    oob_mode: Any = oob_mode.error,
) -> None:
    assert reduce_op is nl.add and isinstance(srcs, list) and len(srcs) <= 16 and set(scales or [1.0]) == {1.0}
    moved = [src for src in srcs if isinstance(src, Indirect)]
    if not moved:
        terms = [source.read().astype(np.float32).ravel() for src in srcs for _, source in _pairs(dst, src, oob_mode)]
        assert isinstance(dst, Tensor)
        dst.write(converted(np.asarray(sum(terms)), dst.dtype))
        return
    [indirect], [tile] = moved, [src for src in srcs if isinstance(src, Tensor)]
    assert indirect.per_row and unique_indices
    pairs = _pairs(dst, tile if isinstance(dst, Indirect) else indirect, oob_mode)
    assert isinstance(dst, Indirect) or dst.start == tile.start, "one of the sources is `dst`"
    assert len({to.start for to, _ in pairs}) == len(pairs), "the rows of a scatter all differ"
    for to, source in pairs:
        to.write(converted(to.read().astype(np.float32).ravel() + source.read().astype(np.float32).ravel(), to.dtype))


def core_barrier(data: Tensor, cores: tuple[int, ...], engine: Any = engine.gpsimd) -> None:
    assert data.buffer == nl.shared_hbm and cores == (0, 1) and core.current().launch.cores == 2
    launch = core.current().launch
    assert launch.exchange(data.storage) is data.storage, "the cores' barriers name the same tensor"
    data.storage.touched = None
    launch.barrier.wait()


def sendrecv(src: Tensor, dst: Tensor, send_to_rank: int, recv_from_rank: int, pipe_id: int) -> None:
    launch = core.current().launch
    assert in_sbuf(src, dst) and (src.dtype, src.shape) == (dst.dtype, dst.shape) and launch.cores == 2
    assert send_to_rank == recv_from_rank == 1 - nl.program_id(0)
    dst.write(launch.exchange(src.read()))


# The Tensor engine


def _in_one_bank(dst: Tensor) -> None:
    start = dst.start % dst.storage.bytes.shape[1]
    end = start + sum(stride * (count - 1) for stride, count in zip(dst.array.strides[1:], dst.shape[1:], strict=True))
    assert dst.buffer == nl.psum and start // BANK_BYTES == end // BANK_BYTES, "the result is in one bank of PSUM"


def nc_matmul(
    dst: Tensor,
    stationary: Tensor,
    moving: Tensor,
    is_stationary_onezero: bool = False,
    is_moving_onezero: bool = False,
    *,
    accumulate: bool | None = None,
    perf_mode: Any = matmul_perf_mode.none,
) -> None:
    left, right = rows(stationary), rows(moving)
    assert in_sbuf(stationary, moving) and not is_integer(stationary.dtype) and not is_integer(moving.dtype)
    assert dst.dtype == nl.float32 and (stationary.dtype == nl.float32) == (moving.dtype == nl.float32)
    for promised, values in [(is_stationary_onezero, left), (is_moving_onezero, right)]:
        assert not promised or np.isin(values, (0, 1)).all(), "the hint is false"
    if perf_mode.name == "double_row":
        assert core.is_trn2() and all(tile.dtype in FP8 and tile.shape[1] == 2 for tile in (stationary, moving))
        assert all(tile.array.strides[1] % 16 == 0 for tile in (stationary, moving)), "a pair is a multiple of 16 apart"
        left, right = (values.reshape(2 * len(values), -1) for values in (left, right))
    assert left.shape[1] <= 128 and right.shape[1] <= 512
    _in_one_bank(dst)
    is_started = bool(dst.summed().all())
    assert is_started or not accumulate, "only a matmul's result can be added to"
    earlier = rows(dst) if accumulate or (accumulate is None and is_started) else 0
    store(dst, left.T @ right + earlier, by_matmul=True)


def nc_transpose(dst: Tensor, data: Tensor, engine: Any = engine.unknown) -> None:
    values = rows(data, exact=True)
    if engine.name == "vector":
        assert max(values.shape) <= 32 and dst.dtype == data.dtype
        store(dst, values.T)
        return
    assert engine.name == "tensor" and data.buffer == nl.sbuf and values.shape[1] <= 128
    _in_one_bank(dst)
    if core.is_trn2():
        assert dst.dtype == data.dtype, "a transpose keeps its type"
        assert data.dtype not in FP8 or dst.shape[-1] == 1 or dst.array.strides[-1] == 2, "fp8 takes a step of 2"
        store(dst, values.T, by_matmul=True)
    else:
        # The call's page asks for equal types. But here it is a matmul by an identity, and those write only fp32.
        assert dst.dtype == nl.float32
        store(dst, rows(data).T @ np.eye(len(values), dtype=np.float32), by_matmul=True)


# The Scalar engine


def activation(
    dst: Tensor,
    op: Any,
    data: Tensor,
    bias: Column | None = None,
    scale: Column = 1.0,
    reduce_op: Any = None,
    reduce_res: Tensor | None = None,
    reduce_cmd: Any = reduce_cmd.idle,
) -> None:
    assert bias is None or isinstance(bias, Tensor) or core.is_trn2(), "on trn1 the bias is a tile"
    assert reduce_op is nl.add or (reduce_op is None and reduce_cmd.name == "idle")
    argument = rows(data) * column(scale, data, fp32=True)
    argument = argument if bias is None else argument + column(bias, data)
    values = np.asarray(op(argument), np.float32)
    if op in RANGES:
        (least, most), size = RANGES[op], np.abs(argument)
        values[(size > 0) & np.isfinite(size) & ((size < least) | (size > np.float32(most)))] = np.nan
    store(dst, values)
    reduce_into(accumulators("scalar", nl.add, reduce_cmd, data), nl.add, reduce_cmd, values, reduce_res)


# Elementwise work


def tensor_tensor(dst: Tensor, data1: Tensor, data2: Tensor, op: Any, engine: Any = engine.unknown) -> None:
    not_both_in_psum(data1, data2)
    alike(dst, data1, data2)
    all_words = all(tile.dtype in WORDS for tile in (dst, data1, data2)) and in_sbuf(dst, data1, data2)
    if op is nl.power or engine.name == "gpsimd":
        assert in_sbuf(dst, data1, data2) and engine.name != "vector" and (op is nl.power or all_words)
    if op in BITWISE:
        assert engine.name != "gpsimd" and is_integer(dst.dtype)
        store(dst, apply(op, rows(data1, exact=True), rows(data2, exact=True)))
    elif all_words and engine.name != "vector" and op is not nl.power:
        store(dst, apply(op, rows(data1, exact=True).astype(np.int64), rows(data2, exact=True)))
    else:
        store(dst, apply(op, rows(data1), rows(data2)))


def tensor_scalar(
    dst: Tensor,
    data: Tensor,
    op0: Any,
    operand0: Column,
    reverse0: bool = False,
    op1: Any = None,
    operand1: Column | None = None,
    reverse1: bool = False,
    engine: Any = engine.unknown,
) -> None:
    exact = op0 in BITWISE
    assert (op1 is None) == (operand1 is None) and (op1 is None or (op1 in BITWISE) == exact)
    if engine.name == "scalar":
        assert core.is_trn2(), "the Scalar engine takes this only on trn2"
        assert (op0, op1) in [(nl.multiply, nl.add), (nl.multiply, None), (nl.add, None)]
    if engine.name == "gpsimd":
        assert (op0, op1) == (nl.rsqrt, None) and in_sbuf(dst, data)
    values = apply(op0, rows(data, exact), column(operand0, data, exact=exact, fp32=not exact), reverse0)
    if operand1 is not None:
        values = apply(op1, values, column(operand1, data, exact=exact, fp32=not exact), reverse1)
    store(dst, values)


def scalar_tensor_tensor(
    dst: Tensor,
    data: Tensor,
    op0: Any,
    operand0: Column,
    op1: Any,
    operand1: Tensor,
    reverse0: bool = False,
    reverse1: bool = False,
) -> None:
    not_both_in_psum(data, operand1)
    alike(dst, data, operand1)
    assert op0 not in BITWISE and op1 not in BITWISE
    store(dst, apply(op1, apply(op0, rows(data), column(operand0, data), reverse0), rows(operand1), reverse1))


def reciprocal(dst: Tensor, data: Tensor) -> None:
    store(dst, 1 / rows(data))


def tensor_copy(dst: Tensor, src: Tensor, engine: Any = engine.unknown) -> None:
    assert (engine.name != "scalar" or core.is_trn2()) and (engine.name != "gpsimd" or in_sbuf(dst, src))
    store(dst, converted(rows(src, exact=True), dst.dtype))


def memset(dst: Tensor, value: float, engine: Any = engine.unknown) -> None:
    assert engine.name in ("unknown", "vector") or (engine.name == "gpsimd" and in_sbuf(dst))
    assert isinstance(value, int) or not is_integer(dst.dtype), "an integer tile takes an integer"
    store(dst, np.full(dst.shape, value if is_integer(dst.dtype) else np.float32(value)))


def tensor_copy_predicated(dst: Tensor, src: Column, predicate: Tensor, reverse_pred: bool = False) -> None:
    not_both_in_psum(src, predicate)
    assert predicate.dtype in (nl.uint8, nl.uint16, nl.uint32)
    if isinstance(src, Tensor):
        alike(dst, src, predicate)
        assert src.dtype == dst.dtype
    copied = np.asarray(rows(src, exact=True)).astype(dst.dtype)
    store(dst, np.where((rows(predicate) != 0) != reverse_pred, copied, rows(dst, exact=True)))


def select_reduce(
    dst: Tensor,
    predicate: Tensor,
    on_true: Tensor,
    on_false: Column,
    reduce_res: Tensor | None = None,
    reduce_cmd: Any = reduce_cmd.idle,
    reduce_op: Any = nl.maximum,
    reverse_pred: bool = False,
) -> None:
    not_both_in_psum(predicate, on_true)
    alike(dst, predicate, on_true)
    assert predicate.dtype in (nl.int8, nl.uint8, nl.int16, nl.uint16) and on_true.dtype not in WORDS
    assert reduce_op is nl.maximum
    values = np.where((rows(predicate) != 0) != reverse_pred, rows(on_true), column(on_false, dst))
    store(dst, values)
    reduce_into(accumulators("vector", reduce_op, reduce_cmd, dst), reduce_op, reduce_cmd, values, reduce_res)


def range_select(
    dst: Tensor,
    on_true_tile: Tensor,
    comp_op0: Any,
    comp_op1: Any,
    bound0: Tensor,
    bound1: Tensor,
    reduce_cmd: Any = reduce_cmd.reset_reduce,
    reduce_res: Tensor | None = None,
    reduce_op: Any = nl.maximum,
    range_start: int = 0,
    on_false_value: float = FP32_MIN,
) -> None:
    assert core.is_trn2() and np.float32(on_false_value) == FP32_MIN and not is_integer(on_true_tile.dtype)
    comparisons = {nl.equal, nl.less, nl.less_equal, nl.greater, nl.greater_equal}
    assert {comp_op0, comp_op1} <= comparisons, "it has five comparisons"
    assert reduce_op is nl.maximum
    kept = rows(on_true_tile)
    index = range_start + np.arange(kept.shape[1], dtype=np.float32)
    holds = comp_op0(index, column(bound0, dst, fp32=True)) & comp_op1(index, column(bound1, dst, fp32=True))
    values = np.where(holds, kept, np.float32(FP32_MIN))
    store(dst, values)
    reduce_into(accumulators("vector", reduce_op, reduce_cmd, dst), reduce_op, reduce_cmd, values, reduce_res)


def iota(dst: Tensor, pattern: list[list[int]], offset: int = 0, channel_multiplier: int = 0) -> None:
    values = positions(dst, pattern, offset, channel_multiplier)
    store(dst, values if dst.dtype in WORDS else values.astype(np.float32))


def affine_select(
    dst: Tensor,
    pattern: list[list[int]],
    channel_multiplier: int,
    on_true_tile: Tensor,
    on_false_value: float,
    cmp_op: Any = nl.equal,
    offset: int = 0,
) -> None:
    assert in_sbuf(on_true_tile)
    holds = cmp_op(positions(dst, pattern, offset, channel_multiplier), 0)
    choices = rows(on_true_tile, exact=True), np.asarray(on_false_value, np.float32)
    store(dst, np.where(holds, *(converted(choice, dst.dtype) for choice in choices)))


# Reductions and scans


def tensor_reduce(
    dst: Tensor, op: Any, data: Tensor, axis: tuple[int, ...], negate: bool = False, keepdims: bool = False
) -> None:
    assert axis[0] >= 1 and axis == tuple(range(axis[0], len(data.shape))), "only trailing free axes are reduced"
    exact = op in BITWISE
    values = op.reduce(rows(data, exact).reshape(*data.shape[: axis[0]], -1), axis=-1)
    assert not (negate and exact)
    store(dst, values if exact else values.astype(np.float32) * (-1 if negate else 1))


def tensor_scalar_reduce(
    dst: Tensor,
    data: Tensor,
    op0: Any,
    operand0: Column,
    reduce_op: Any,
    reduce_res: Tensor | None = None,
    reverse0: bool = False,
    reduce_cmd: Any = reduce_cmd.reset_reduce,
    reduce_init: Column | None = None,
    reduce_res_negate: bool = False,
) -> None:
    assert not reverse0, "`reverse0` is not supported yet"
    assert op0 not in BITWISE and reduce_cmd.name.endswith("reduce")
    assert reduce_op in (nl.add, nl.multiply, nl.maximum, nl.minimum)
    values = apply(op0, rows(data), column(operand0, data, fp32=True))
    held = accumulators("vector", reduce_op, reduce_cmd, data, reduce_init)
    store(dst, values)
    reduce_into(held, reduce_op, reduce_cmd, values, None)
    if reduce_res:
        store(reduce_res, -held if reduce_res_negate else held)


def tensor_scalar_cumulative(
    dst: Tensor,
    src: Tensor,
    op0: Any,
    op1: Any,
    imm0: Column,
    imm1: Column | None = None,
    reduce_cmd: Any = reduce_cmd.reset_reduce,
) -> None:
    assert op0 not in BITWISE and src.dtype not in WORDS and dst.dtype not in WORDS
    values = apply(op0, rows(src), column(imm0, src, fp32=True))
    held = accumulators("vector", op1, reduce_cmd, src, imm1)
    for step in values.T:
        step[:] = held[:, 0] = op1(step, held[:, 0])
    store(dst, values)


def tensor_tensor_scan(
    dst: Tensor,
    data0: Tensor,
    data1: Tensor,
    initial: Column,
    op0: Any,
    op1: Any,
    reverse0: bool = False,
    reverse1: bool = False,
) -> None:
    not_both_in_psum(data0, data1)
    alike(dst, data0, data1)
    running, columns = np.ravel(column(initial, dst)), []
    for first, second in zip(rows(data0).T, rows(data1).T, strict=True):
        running = apply(op1, apply(op0, first, running, reverse0), second, reverse1)
        columns.append(running)
    store(dst, np.stack(columns, axis=1))


def tensor_partition_reduce(dst: Tensor, op: Any, data: Tensor) -> None:
    assert in_sbuf(dst, data) and op in (nl.add, nl.average, nl.maximum, nl.bitwise_and, nl.bitwise_or)
    store(dst, (op if op is nl.average else op.reduce)(rows(data, op in BITWISE), axis=0, keepdims=True))


def bn_stats(dst: Tensor, data: Tensor) -> None:
    values, statistics = rows(data), []
    assert values.shape[1] <= 512
    for half in (values[:, 0::2], values[:, 1::2]):
        count = half.shape[1]
        mean = half.sum(axis=1) / max(count, 1)
        statistics += [np.full(len(values), count), mean, np.square(half - mean[:, None]).sum(axis=1)]
    store(dst, np.stack(statistics, axis=1))


def bn_aggr(dst: Tensor, data: Tensor) -> None:
    counts, means, spreads = (rows(data)[:, part::3] for part in range(3))
    mean = (counts * means).sum(axis=1) / counts.sum(axis=1)
    variance = (spreads + counts * np.square(means - mean[:, None])).sum(axis=1) / counts.sum(axis=1)
    store(dst, np.stack([mean, variance], axis=1))


# Searches, shuffles and gathers


def _searched(data: Tensor) -> Any:
    values = rows(data)
    assert 8 <= values.shape[1] <= 16384 and len(data.shape) <= 3
    return values


def _occurrences(data: Tensor, vals: Tensor, order: range) -> np.ndarray:
    """Where each of a row's eight values first is, or -1. Equal ones take successive places, in `order`."""
    left, wanted = _searched(data), rows(vals)
    found = np.full(wanted.shape, -1)
    for slot in order:
        matches = left == wanted[:, slot, None]
        found[:, slot] = np.where(matches.any(axis=1), matches.argmax(axis=1), -1)
        left[np.arange(left.shape[1]) == found[:, slot, None]] = np.nan
    return found


def max8(dst: Tensor, src: Tensor) -> None:
    store(dst, np.sort(_searched(src), axis=1)[:, :-9:-1])


def nc_find_index8(dst: Tensor, data: Tensor, vals: Tensor) -> None:
    assert dst.dtype in (nl.uint16, nl.uint32)
    store(dst, _occurrences(data, vals, range(8)))


def nc_match_replace8(dst: Tensor, data: Tensor, vals: Tensor, imm: float, dst_idx: Tensor | None = None) -> None:
    values, found = rows(data), _occurrences(data, vals, range(7, -1, -1))
    store(dst, np.where((np.arange(values.shape[1])[:, None] == found[:, None]).any(axis=2), np.float32(imm), values))
    if dst_idx:
        store(dst_idx, found)


def nc_stream_shuffle(dst: Tensor, src: Tensor, shuffle_mask: list[int]) -> None:
    assert isinstance(shuffle_mask, list) and len(shuffle_mask) == 32 and dst.dtype == src.dtype
    sources, result = rows(src, exact=True), rows(dst, exact=True)
    for row in range(len(result)):
        if shuffle_mask[row % 32] != 255:
            result[row] = sources[row - row % 32 + shuffle_mask[row % 32]]
    store(dst, result)


def nc_n_gather(dst: Tensor, data: Tensor, indices: Tensor) -> None:
    assert in_sbuf(dst, data, indices) and dst.dtype == data.dtype and indices.dtype == nl.uint32
    store(dst, np.take_along_axis(rows(data, exact=True), rows(indices, exact=True), axis=1))


def local_gather(
    dst: Tensor, src_buffer: Tensor, index: Tensor, num_elem_per_idx: int = 1, num_valid_indices: int | None = None
) -> None:
    assert in_sbuf(dst, src_buffer, index) and dst.dtype == src_buffer.dtype and index.dtype == nl.uint16
    assert src_buffer.shape[0] == index.shape[0] and index.shape[0] % 16 == 0
    assert num_valid_indices and num_valid_indices * num_elem_per_idx * dst.shape[0] == dst.array.size
    groups = []
    for first in range(0, index.shape[0], 16):
        starts = rows(index, exact=True)[first : first + 16].T.ravel()[:num_valid_indices]
        taken = (starts[:, None] + np.arange(num_elem_per_idx)).ravel()
        groups.append(rows(src_buffer, exact=True)[first : first + 16, taken])
    store(dst, np.concatenate(groups))


# Registers


def register_alloc(x: int | None = None) -> Register:
    return Register(x)


def register_move(dst: Register, src: Register | int) -> None:
    dst.value = src.value if isinstance(src, Register) else src


def register_load(dst: Register, src: Tensor) -> None:
    assert src.shape in [(1,), (1, 1)] and src.dtype in WORDS and src.buffer != nl.psum
    dst.value = src.read().item()


def register_store(dst: Tensor, src: Register) -> None:
    assert dst.shape in [(1,), (1, 1)] and dst.dtype in WORDS and dst.buffer != nl.psum and src.value is not None
    dst.write(np.asarray(src.value).astype(dst.dtype))
