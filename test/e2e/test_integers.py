"""Integer work that the engines have no instruction for, and that must run on them all the same."""

import itertools

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from harness import integers, normal
from jax import lax


def edge_pairs(dtype):
    """Every pair of the numbers beside zero, the limits, and the ends of fp32's and of a word's digits."""
    bits = np.iinfo(dtype).bits
    powers = [0, 1, 7, 2**8, 2**16, 2**24, 2**31, 2**32, 2**53, 2 ** (bits - 1)]
    edges = {(sign * power + step) % 2**bits for power in powers for sign in (1, -1) for step in (-1, 0, 1)}
    return np.array(list(itertools.product(sorted(edges), repeat=2)), np.uint64).astype(dtype).T


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"])
def test_division_and_remainder(check, dtype):
    check(lambda a, b: (lax.div(a, b), lax.rem(a, b)), *edge_pairs(dtype), on_engines=True)


@pytest.mark.parametrize("dtype", ["int32", "uint32"])
def test_division_by_constants(check, dtype):
    divisors = [1, 2, 3, 7, 64, 1000, 65537, 2**31 - 1]
    check(lambda x: [jnp.divmod(x, divisor) for divisor in divisors], integers(2000, dtype=dtype), on_engines=True)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
def test_pairs_of_words(check, dtype):
    def work(a, b):
        shifts = [lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic]
        arithmetic = a + b, a - b, a * b, -a, abs(a), jnp.minimum(a, b), a ^ b
        return arithmetic, a < b, a == b, [shift(a, b & 127) for shift in shifts], a.astype(np.float32)

    check(work, *edge_pairs(dtype), on_engines=True, tolerance=0)


def test_reductions_and_sorts_of_64_bits(check):
    x = integers(5, 200, dtype=np.int64)
    check(lambda x: (x.sum(1), x.max(0), x.argmin(1), x.cumsum(1), jnp.sort(x), x.T[::2]), x, on_engines=True)


def test_indices_that_differ_only_in_their_high_word(check):
    def look_up(table, ids):
        return (
            jnp.take(table, ids, 0, mode="fill", fill_value=0),
            jax.nn.one_hot(ids, 9, dtype=np.float32),
            (ids == 3).sum(),
        )

    check(look_up, normal(9, 4), np.array([3, 3 + 2**32, -1, 8, 9, -(2**32), 2**62]), on_engines=True)


def test_a_counter_that_outgrows_32_bits(check):
    check(lambda x: lax.fori_loop(0, 40, lambda _, n: n * 2 + 1, jnp.int64(0)) + x, np.int64(1), on_engines=True)


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int16", "int32"])
def test_a_matmul_whose_sums_outgrow_fp32(check, dtype):
    high, result = np.iinfo(dtype).max, np.uint32 if dtype == "uint8" else np.int32
    a, b = (integers(*shape, low=high - 3, dtype=dtype) for shape in [(9, 2500), (2500, 20)])
    check(lambda a, b: jnp.matmul(a, b, preferred_element_type=result), a, b, on_engines=True)


def test_a_convolution_of_bytes(check):
    images, filters = integers(2, 20, 9, 9, dtype=np.int8), integers(7, 20, 3, 3, dtype=np.int8)
    check(
        lambda x, w: lax.conv(x, w, (1, 1), "SAME", preferred_element_type=np.int32), images, filters, on_engines=True
    )


def test_a_matmul_of_bytes_is_nearly_as_fast_as_one_of_bf16(profile):
    def latency(dtype, result):
        x = jax.ShapeDtypeStruct((1024, 1024), dtype)
        return profile(lambda a, b: jnp.matmul(a, b, preferred_element_type=result), x, x)["latency_us"]

    assert latency(np.int8, np.int32) < 2 * latency(jnp.bfloat16, np.float32)


def test_threefry_bit_for_bit(check):
    def draw(words):
        first, second = jax.random.split(jax.random.wrap_key_data(words))
        return jax.random.bits(first, (130, 70)), jax.random.bernoulli(second, 0.9, (999,))

    check(draw, integers(2, dtype=np.uint32), on_engines=True)


@pytest.mark.parametrize("dtype", [ml_dtypes.int4, ml_dtypes.uint4])
def test_four_bits(check, dtype):
    def work(x, whole):
        table = np.arange(16).astype(dtype)
        return x.astype(jnp.bfloat16), x[::-1], whole.astype(dtype), whole.astype(dtype).astype(np.int32), table

    check(work, np.arange(32).astype(dtype), integers(50), on_engines=True, tolerance=0)


def test_a_negative_word_as_an_unsigned_index(check):
    def look_up(x, index, _):
        wide = index.astype(np.uint64)
        return wide < 5, lax.dynamic_slice_in_dim(x, wide, 2)

    check(look_up, normal(9), np.int32(-1), np.int64(0), on_engines=True)


def test_a_matmul_of_booleans(check, profile):
    arguments = integers(40, 300, low=0, high=20) == 0, integers(300, 50, low=0, high=20) == 0
    check(jnp.matmul, *arguments, on_engines=True)
    assert profile(jnp.matmul, *arguments)["matmul_flops"] > 0


@pytest.mark.parametrize("dtype", ["uint8", "int8", "uint16", "int16"])
def test_a_narrow_shift_after_a_constant_with_its_top_bit_set(check, dtype):
    top = np.array(1 << (np.iinfo(dtype).bits - 1)).astype(dtype)

    def shift(x):
        shifted = [lax.shift_right_logical(bits, jnp.full_like(x, 4)) for bits in (~x, x ^ top, x | top)]
        return shifted, lax.shift_right_logical(jnp.full_like(x, top), x & 7)

    check(shift, integers(300, dtype=dtype), on_engines=True)


@pytest.mark.parametrize("dtype", ["int32", "uint32", "int64", "uint64"])
def test_extremes_of_converted_floats(check, dtype):
    def extremes(x, _):
        whole = x.astype(dtype)
        return whole.max(1), whole.min(1, initial=5), whole[:, :0].max(1, initial=3)

    x = np.array(
        [[np.nan, -1.5, -7], [np.inf, 2.9, np.nan], [-np.inf, 1e30, 0], [6.9, 7.1, 1e9], [-0.5, 0.5, 3e9]], "f"
    )
    check(extremes, x, np.int64(0), on_engines=True)


WIDE = ["int32", "uint32", "int64", "uint64"]


@pytest.mark.parametrize("dtype", WIDE)
def test_extremes_that_any_digit_may_decide(check, dtype):
    pairs = edge_pairs(dtype).T
    digits = (np.array([0, 1, 0x7FFF, 0x8000, 0xFFFF], np.uint16)[integers(300, 12, 4, low=0, high=5)]).view(dtype)

    def extremes(*rows):
        return [(x.max(1), x.min(1), x.max(), x.min(initial=5), (x >> 36).max(0)) for x in rows]

    check(extremes, pairs[:, [0, 1, 1]], digits[..., 0], on_engines=True)


@pytest.mark.parametrize("dtype", WIDE)
def test_comparisons_with_constants(check, dtype):
    x = np.unique(edge_pairs(dtype))
    bounds = np.array([0, -1, 2**25, 2**25 + 255, 2**25 + 7, 2**31 - 1, 2**31, -(2**31) + 1, -(2**25)]).astype(dtype)
    x = np.concatenate([x, *(bounds + np.array(step).astype(dtype) for step in (-256, -1, 0, 1, 256))])
    relations = [lax.lt, lax.le, lax.gt, lax.ge]
    check(lambda x: jnp.stack([it for f in relations for c in bounds for it in (f(x, c), f(c, x))]), x, on_engines=True)


@pytest.mark.parametrize("source", ["float32", "bfloat16"])
def test_floats_truncate_and_saturate(check, source):
    sizes = [0, 1e-40, 0.49999997, 0.5, 0.99999994, 1, 1.5, 2.5, 127.5, 255.5, 65535.5, 2**23 - 0.5, 2**23 + 1]
    sizes += [2**31 - 128, 2**31, 2**32 - 256, 2**32, 2**40 + 2**17, 2**63, 2**64, 3e38, np.inf, np.nan]
    x = np.array([sizes, np.negative(sizes)], np.float32).astype(source)
    likes = [np.zeros((), dtype) for dtype in ["int8", "uint8", "int16", "uint16", *WIDE]]
    check(lambda x, likes: [x.astype(like.dtype) for like in likes], x, likes, on_engines=True)


def test_floats_as_indices_of_64_bits(check):
    places = np.array([0, 2.9, -0.9, -1, 6, 2**32 + 1024, -(2**40), np.nan, np.inf], np.float32)

    def look_up(table, x):
        return table.at[x.astype(np.int64)].get(mode="clip", wrap_negative_indices=False)

    check(look_up, integers(6, 3, dtype=np.int64), places, on_engines=True)


def test_an_extreme_of_64_bits_costs_a_few_of_floats(profile):
    wide, floats = (profile(jnp.max, np.zeros(120, dtype))["latency_us"] for dtype in (np.int64, np.float32))
    assert wide < 3 * floats
