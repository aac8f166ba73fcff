"""Each opcode and each kind of descriptor of a NEFF computes what NumPy does."""

import floe
import numpy as np
import pytest
from floe_command import floe as command
from ml_dtypes import bfloat16
from neff_encoder import (
    ADD,
    BF16,
    F32,
    I32,
    MAXIMUM,
    MULTIPLY,
    PITCH,
    SUBTRACT,
    U8,
    U32,
    U64,
    Core,
    neff,
    pattern,
    psum,
    sbuf,
    side,
    slot,
    word,
)  # fmt: skip

A, B, C, D, OUT = (sbuf(4096 * n) for n in range(5))
BOTH_F32 = F32 << 4 | F32


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def row(rank, address, count):
    return pattern(rank, address, (1, count))


@pytest.fixture
def run(tmp_path):
    """Checks a core's program, and runs it."""

    def go(core, *inputs, target="cayman"):
        path = tmp_path / "program.neff"
        path.write_bytes(neff(core, target=target))
        command("check", path)
        return floe.load(path)(*inputs)

    return go


@pytest.fixture
def compute(run):
    """Loads the inputs at A, B and so on, adds the instructions, and stores what lies at OUT."""

    def go(inputs, instructions, expected, tolerance=1e-5, target="cayman"):
        core = Core()
        for number, (array, address) in enumerate(zip(inputs, (A, B, C, D), strict=False)):
            core.tensor(f"input{number}", "input", array.shape, array.dtype.name)
            core.load(f"input{number}", address)
        for instruction in instructions:
            core.add(*instruction)
        core.tensor("result", "output", expected.shape, expected.dtype.name)
        core.store("result", OUT)
        found = run(core, *inputs, target=target)
        np.testing.assert_allclose(found.astype(np.float64), expected.astype(np.float64), tolerance, tolerance)

    return go


def load_weights(address, k, m, dtype, width, mode=0, transposes=False):
    source = pattern(3, address + (m - 1) * width, (-1, m))
    return "pe", 0x01, {16: source, 32: dtype, 33: mode, 34: int(transposes), 38: k, 39: m, 44: 15, 45: 15}


def matmul(dst, moving, k, m, dtype, flags, mode=0, transposes=False):
    fields = {16: moving, 32: dtype, 33: mode, 34: int(transposes), 38: k, 39: m, 43: flags, 44: 15, 45: 15, 48: dst}
    return "pe", 0x02, fields


def unary(opcode, src, dst, partitions, more=None, types=(F32, F32), engine="dve"):
    return engine, opcode, {12: src, 32: types[0], 33: types[1], 34: partitions, 44: dst, **(more or {})}


@pytest.mark.parametrize("target", ["sunda", "cayman"])
def test_an_fp32_product_is_two_passes(compute, target):
    w, x = normal(96, 40), normal(96, 24, seed=1)
    dst, moving = row(3, psum(0), 24), row(3, B, 24)
    instructions = [
        load_weights(A, 96, 40, F32, 4, mode=1),
        matmul(dst, moving, 96, 40, F32, flags=1, mode=3),
        load_weights(A, 96, 40, F32, 4, mode=2),
        matmul(dst, moving, 96, 40, F32, flags=2, mode=3),
        unary(0x46, row(4, psum(0), 24), row(4, OUT, 24), 40),
    ]
    compute([w, x], instructions, w.T @ x, 1e-4, target)


def test_a_result_replaces_what_is_fresh_and_adds_to_the_rest(compute):
    w, x = normal(32, 32).astype(bfloat16), normal(32, 8, seed=1).astype(bfloat16)
    product, moving = w.astype(np.float32).T @ x.astype(np.float32), row(3, B, 8)
    instructions = [
        ("dve", 0x49, {28: word(12), 32: F32, 34: 32, 40: word(9.0), 44: row(4, psum(100), 12)}),
        load_weights(A, 32, 32, BF16, 2),
        matmul(row(3, psum(100), 8), moving, 32, 32, BF16, flags=1),
        matmul(row(3, psum(116), 8), moving, 32, 32, BF16, flags=2),
        unary(0x46, row(4, psum(100), 12), row(4, OUT, 12), 32),
    ]
    compute([w, x], instructions, np.pad(product, ((0, 0), (0, 4))) + np.pad(product, ((0, 0), (4, 0))))


def test_trn2_transposes_bit_for_bit(compute):
    x = normal(64, 48)
    x[3, 5], x[7, 1] = np.inf, np.nan
    instructions = [
        load_weights(A, 64, 48, F32, 4, mode=1, transposes=True),
        matmul(row(3, psum(0), 64), row(3, B, 64), 64, 48, F32, flags=3, mode=3, transposes=True),
        unary(0x46, row(4, psum(0), 64), row(4, OUT, 64), 48, engine="act"),
    ]
    compute([x, np.eye(64, dtype=np.float32)], instructions, x.T, 0)


def test_an_activation_sums_into_the_accumulator(compute):
    x, bias = normal(16, 40), normal(16, 1, seed=1)
    exp = {
        14: 3,
        16: row(3, A, 40),
        32: BOTH_F32,
        33: F32,
        34: 16,
        35: 7,
        36: word(0.5),
        40: word(B),
        48: row(3, C, 40),
    }
    read = {28: word(1), 32: F32, 34: 16, 44: row(1, OUT, 1)}
    expected = np.exp(x / 2 + bias).sum(1, keepdims=True)
    compute([x, bias], [("act", 0x23), ("act", 0x21, exp), ("act", 0x24, read)], expected)


def test_tensor_scalar_swaps_its_operands(compute):
    x, column = normal(8, 20), normal(8, 1, seed=1)
    fields = {16: row(3, A, 20), 32: F32, 33: F32, 34: 8, 35: 1, 36: SUBTRACT, 37: MULTIPLY, 38: 1}
    fields |= {40: word(B), 44: word(3.0), 48: row(3, OUT, 20)}
    compute([x, column], [("dve", 0x43, fields)], (column - x) * 3)


def test_an_arithmetic_shift_fills_in_the_sign(compute):
    x = np.array([[-7, 7, -(2**31)]], np.int32)
    fields = {16: row(3, A, 3), 32: I32, 33: I32, 34: 1, 36: 3, 40: word(31), 48: row(3, OUT, 3)}
    compute([x], [("dve", 0x53, fields)], x >> 31, 0)


@pytest.mark.parametrize(
    ("engine", "opcode", "op", "function"), [("pool", 0x41, 0xC4, np.add), ("dve", 0x51, 12, np.bitwise_xor)]
)
def test_integers_are_exact(compute, engine, opcode, op, function):
    x, y = np.array([[2**30 + 1, -5]], np.int32), np.array([[3, 2**24 + 1]], np.int32)
    fields = {12: I32 << 4 | I32, 13: I32, 14: op, 15: 1, 16: row(3, A, 2), 32: row(3, B, 2), 48: row(3, OUT, 2)}
    compute([x, y], [(engine, opcode, fields)], function(x, y), 0)


def test_a_predicated_copy_keeps_the_rest(compute):
    x, holds = normal(4, 8), (normal(4, 8, seed=1) > 0).astype(np.uint8)
    fill = {28: word(8), 32: F32, 34: 4, 40: word(-1.0), 44: row(4, OUT, 8)}
    fields = {12: F32 << 4 | U8, 13: F32, 15: 4, 16: row(3, B, 8), 32: row(3, A, 8), 48: row(3, OUT, 8)}
    compute([x, holds], [("dve", 0x49, fill), ("dve", 0x72, fields)], np.where(holds, x, np.float32(-1)))


@pytest.mark.parametrize(
    ("opcode", "more", "function"),
    [
        (0x42, {35: 1, 36: ADD, 37: 2}, lambda x: -x.sum(2)),
        (0x45, {36: 1, 37: 2, 40: word(1.0)}, lambda x: x.max(2)),
        (0x45, {36: 2, 37: 2, 40: word(0.25)}, lambda x: x.mean(2)),
        (0x42, {36: MAXIMUM, 37: 3}, lambda x: x.max((1, 2))[:, None]),
    ],
)
def test_reductions(compute, opcode, more, function):
    expected = function(x := normal(8, 6, 4))
    compute([x], [unary(opcode, pattern(4, A, (1, 4), (4, 6)), row(4, OUT, expected.shape[1]), 8, more)], expected)


def test_a_reciprocal_is_cast_and_summed_across_partitions(compute):
    x = 1 + normal(12, 6) ** 2
    instructions = [
        unary(0x48, row(4, A, 6), row(4, B, 6), 12),
        unary(0x47, row(4, B, 6), row(4, C, 6), 12, types=(F32, BF16)),
        unary(0x7C, row(4, C, 6), row(4, OUT, 6), 12, {36: 1}, (BF16, F32), "pool"),
    ]
    compute([x], instructions, (1 / x).astype(bfloat16).astype(np.float32).sum(0, keepdims=True))


def test_a_mask_steers_a_shuffle_and_enables_a_transpose(compute):
    x = normal(32, 32)
    instructions = [
        ("dve", 0x69, {32: bytes([7] * 32)}),
        unary(0x6A, row(4, A, 2), row(4, OUT, 2), 32),
        ("dve", 0x69, {32: bytes([0] * 20 + [255] * 12)}),
        unary(0x6B, row(4, A, 32), row(4, OUT, 2), 32, {38: 1}),
    ]
    compute([x], instructions, np.concatenate([x.T[:20, :2], np.tile(x[7, :2], (12, 1))]), 0)


def test_the_largest_eight_are_found_and_replaced(compute):
    x = normal(4, 30)
    instructions = [
        ("dve", 0x6C, {12: row(4, A, 30), 32: F32, 33: F32, 34: 4, 48: pattern(2, OUT + 28, (-1, 8))}),
        ("dve", 0x6D, {16: row(2, OUT, 8), 32: F32, 34: 4}),
        unary(0x6F, row(4, A, 30), row(4, OUT + 32, 30), 4, {40: word(-9.0)}),
    ]
    largest = -np.sort(-x)[:, :8]
    compute([x], instructions, np.concatenate([largest, np.where(x >= largest[:, 7:], np.float32(-9), x)], 1), 0)


def test_positions_are_counted_and_selected(compute):
    iota = {12: pattern(4, 5, (2, 6)), 33: F32, 34: 6, 36: word(100), 44: row(4, A, 6)}
    select = {
        12: 6,
        13: BOTH_F32,
        14: 3,
        15: 61,
        16: pattern(4, 0, (1, 6)),
        36: row(2, A, 6),
        48: row(2, OUT, 6),
        60: word(-1),
    }
    move = {12: 1, 13: U32, 14: 1, 24: 61, 32: word(1.0)}
    rows, columns = np.indices((6, 6), np.float32)
    expected = np.where(rows == columns, np.float32(1), 5 + 100 * rows + 2 * columns)
    compute([], [("pool", 0x7E, iota), ("pool", 0xA7, move), ("pool", 0x92, select)], expected, 0)


def test_the_gradient_of_a_batch_normalisation(compute):
    x, g, n = normal(8, 50), normal(8, 50, seed=1), 50
    mean, factor = x.mean(1, keepdims=True), 1 / x.std(1, keepdims=True)
    # The first coefficient is an input, and the sums are written after it.
    statistics = np.concatenate([mean, factor, factor / n], 1)
    sums = {12: word(C), 16: row(3, A, n), 32: row(3, B, n), 48: row(1, C + 12, 3), 56: word(C + 4)}
    sums |= {60: BOTH_F32, 61: F32, 62: F32, 63: 8}
    parameters = {16: row(2, C + 8, 3), 28: word(float(n)), 32: F32, 34: 8, 44: word(C), 48: 1}
    gradient = {12: BOTH_F32, 13: F32, 15: 8, 16: row(3, A, n), 32: row(3, B, n), 48: row(3, OUT, n)}
    normalised = (x - mean) * factor
    expected = factor * (g - g.mean(1, keepdims=True) - normalised * (g * normalised).mean(1, keepdims=True))
    compute([x, g, statistics], [("dve", 0x63, sums), ("dve", 0x64, parameters), ("dve", 0x65, gradient)], expected)


def copying(shape, result_shape, result_type="float32"):
    core = Core()
    core.tensor("x", "input", shape)
    core.tensor("y", "output", result_shape, result_type)
    return core


def test_a_descriptor_may_visit_partitions_in_any_order(run):
    core, x = copying((3, 8, 4), (8, 12)), normal(3, 8, 4)
    core.transfer(
        side("from", "x", "float32", 0, [384], [1]) | side("to", "SB", "float32", 0, [16, 8, 3], [1, PITCH, 16])
    )
    core.store("y", 0)
    np.testing.assert_array_equal(run(core, x), x.transpose(1, 0, 2).reshape(8, 12))


@pytest.mark.parametrize("columns", [2, 16])
def test_a_descriptor_transposes(run, columns):
    core, x = copying((2, 8, columns), (2 * columns, 8)), normal(2, 8, columns)
    how = {"transpose_op": "WZXY", "transpose_shape": [1, 1, 8, columns], "transpose_element_size": 4}
    to = side("to", "SB", "float32", 0, [32, columns, 2], [1, PITCH, columns * PITCH])
    core.transfer(side("from", "x", "float32", 0, [x.nbytes], [1]) | to | how)
    core.store("y", 0)
    np.testing.assert_array_equal(run(core, x), x.transpose(0, 2, 1).reshape(-1, 8))


def test_descriptors_scale_add_and_cast_through_scratch(run):
    core, x, ramp = copying((64,), (64,), "float16"), normal(64), np.arange(64, dtype=np.float32)
    core.constant("ramp", ramp)
    core.variable("scratch", "virtual", 256, backing_variable_off=512)
    terms = [
        side("from", name, "float32", 0, [256], [1]) | {"scale": scale} for name, scale in (("x", 0.5), ("ramp", 2.0))
    ]
    core.transfer({"op": "fma", "from_arr": terms} | side("to", "scratch", "float32", 0, [256], [1]))
    core.transfer(
        {"op": "cast"} | side("from", "scratch", "float32", 0, [256], [1]) | side("to", "y", "float16", 0, [128], [1])
    )
    np.testing.assert_array_equal(run(core, x), (x / 2 + 2 * ramp).astype(np.float16))


def test_a_register_moves_a_generated_transfer(run):
    core, x = copying((4, 16, 8), (16, 8)), normal(4, 16, 8)
    core.tensor("which", "input", (1,), "int32")
    core.variable("table", "dge-table", list=[core.variables["x"]["var_id"]])
    core.load("which", B)
    core.add("pool", 0xCE, {12: U32, 14: 1, 15: 1, 20: word(B), 32: 60})
    core.add("pool", 0xA8, {12: MULTIPLY, 13: U32, 14: 1, 16: 60, 20: 31, 24: word(512)})
    rows = bytes([16, 0, 1, 0, 32, 0])
    source = {16: 31, 23: 0x28, 24: word(32), 28: word(1), 32: rows, 38: 0xBD}
    destination = {40: word(A), 47: 0x10, 48: word(PITCH), 52: word(1), 56: rows}
    core.code["pool"] += [
        slot(0xD4, {13: 40, 14: 16, 62: F32, 63: F32} | source | destination),
        slot(0xDA, {1: 0, 12: word(2048)}),
    ]
    core.store("y", A, wait=(40, 16))

    np.testing.assert_array_equal(run(core, x, np.array([3], np.int32)), x[3])
    with pytest.raises(floe.SimulationError, match="out of bounds"):
        run(core, x, np.array([4], np.int32))


def test_rows_are_gathered_by_their_addresses(run):
    core, x = copying((10, 4), (3, 4)), normal(10, 4)
    core.tensor("rows", "input", (3, 1), "int32")
    core.variable("address", "pointer", 8, referenced_var_id=core.variables["x"]["var_id"])
    core.queues["qIndirect"] = {"num_queues": 4, "indirect_memcpy": True, "semaphore_set": [56]}
    core.load("rows", A)
    core.transfer(
        side("from", "address", "uint64", 0, [8, 3], [1, 0]) | side("to", "SB", "uint64", B, [8, 3], [1, PITCH])
    )
    scalars = {12: row(2, A, 1), 24: word(16), 32: word(B), 40: U64 << 4 | I32, 41: U64 << 4 | I32, 43: 1}
    core.add("pool", 0x74, scalars | {44: MULTIPLY, 45: ADD, 46: 3, 52: row(2, C, 1)})
    limits = {24: word(B), 32: word(160), 40: U64 << 4 | U64, 41: U8 << 4 | U64, 42: 1}
    core.add("pool", 0xD6, {12: row(2, C, 1), 46: 3, 52: row(2, D, 1)} | limits)
    axes = word(1) + word(PITCH) + word(1) + word(3)
    core.code["pool"].append(slot(0xC4, {12: word(C), 16: axes, 32: word(OUT), 36: axes, 52: word(16), 58: 4}))
    core.store("y", OUT, wait=(56, 8))

    rows = np.array([[7], [0], [9]], np.int32)
    np.testing.assert_array_equal(run(core, x, rows, target="sunda"), x[rows[:, 0]])
    with pytest.raises(floe.SimulationError, match="row 2 is at byte 160"):
        run(core, x, rows + 1, target="sunda")
