"""Layers of serving and training code that have a lowering of their own: right, and not far from their bound."""

import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest
from harness import integers, normal, uniform
from jax import ShapeDtypeStruct as Shaped
from jax import lax

BF16 = ml_dtypes.bfloat16


def recurrence(reverse):
    def run(state, weights, rows):
        return lax.scan(lambda state, row: (jnp.tanh(state @ weights + row),) * 2, state, rows, reverse=reverse)

    return run


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("trips", [3, 64, 71])
def test_trips_that_are_joined(check, trips, reverse):
    check(recurrence(reverse), normal(4, 20), normal(20, 20, scale=0.1), normal(trips, 4, 20), on_engines=True)


def test_a_recurrence_loads_its_weights_once_for_many_trips(profile):
    weights = Shaped((512, 512), np.float32)
    report = profile(recurrence(False), Shaped((8, 512), np.float32), weights, Shaped((64, 8, 512), np.float32))
    assert report["hbm_read_bytes"] < 16 * 512 * 512 * 4
    assert not report["data_dependent"]


def test_a_trip_that_reads_the_row_of_the_one_before(check):
    check(lambda x: lax.fori_loop(1, 70, lambda n, x: x.at[n].add(x[n - 1]), x), integers(70, 5), on_engines=True)


SIZES = {
    "uneven": [500, 0, 1, 299, 0, 300],
    "one group": [0, 0, 1100, 0, 0, 0],
    "rows left over": [3, 3, 3, 0, 3, 800],
    "past the last row": [600, 0, 400, 400, 0, 9],
    "negative": [500, -100, 300, 0, 0, 100],
}


@pytest.mark.parametrize("name", SIZES)
def test_a_ragged_product(check, name):
    check(lax.ragged_dot, normal(1100, 1024), normal(6, 1024, 2), np.array(SIZES[name], np.int32), on_engines=True)


def test_a_ragged_product_as_the_op(check):
    arguments = normal(1100, 1024), normal(6, 1024, 2), np.array(SIZES["uneven"], np.int32)
    text = """
    func.func @main(%x: tensor<1100x1024xf32>, %w: tensor<6x1024x2xf32>, %n: tensor<6xi32>) -> tensor<1100x2xf32> {
      %y = "chlo.ragged_dot"(%x, %w, %n) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
        lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1],
        lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>}
        : (tensor<1100x1024xf32>, tensor<6x1024x2xf32>, tensor<6xi32>) -> tensor<1100x2xf32>
      return %y : tensor<1100x2xf32>
    }"""
    check(text, *arguments, expected=[lax.ragged_dot(*arguments)], on_engines=True)


def test_sizes_that_could_be_negative_cost_little(profile):
    arguments = Shaped((2048, 1024), BF16), Shaped((8, 1024, 512), BF16), Shaped((8,), np.int32)
    unknown = profile(lax.ragged_dot, *arguments)
    natural = profile(lambda x, weights, sizes: lax.ragged_dot(x, weights, sizes.clip(0, 2048)), *arguments)
    assert unknown["matmul_flops"] < 4 * 2 * 2048 * 1024 * 512
    assert unknown["latency_us"] < 1.25 * natural["latency_us"]


def test_a_ragged_product_without_dge_needs_no_scalar_program(check):
    arguments = normal(1100, 1024), normal(6, 1024, 2), np.array(SIZES["uneven"], np.int32)
    check(lax.ragged_dot, *arguments, flags=["-O0"], on_engines=True)


def test_a_decode_step_reads_only_the_experts_that_it_uses(profile):
    def route(x, weights, chosen):
        return lax.ragged_dot(x, weights, jnp.bincount(chosen, length=32))

    report = profile(route, Shaped((4, 512), BF16), Shaped((32, 512, 1024), BF16), Shaped((4,), np.int32))
    assert 4 * 2**20 <= report["hbm_read_bytes"] < 5 * 2**20


def by_column(x, weights, scales):
    return x @ (weights.astype(x.dtype) * scales)


def by_group(x, packed, scales):
    nibbles = jnp.stack([packed & 15, packed >> 4], -1).reshape(len(scales), -1, scales.shape[1])
    return x @ ((nibbles.astype(x.dtype) - 8) * scales[:, None]).reshape(x.shape[1], -1)


@pytest.mark.parametrize("dtype", [np.int8, ml_dtypes.float8_e4m3fn])
def test_weights_with_a_scale_for_each_column(check, dtype):
    weights = integers(200, 300, low=-128, high=128).astype(np.float32).astype(dtype)
    check(by_column, normal(5, 200), weights, uniform(300, low=0.001, high=0.1), on_engines=True)


def test_packed_nibbles_never_reach_hbm_unpacked(check, profile):
    arguments = normal(5, 256), integers(256, 512, dtype=np.uint8), uniform(2, 1024, low=0.01, high=0.1)
    check(by_group, *arguments, on_engines=True)
    # The result, and at most the sums of its two groups.
    assert profile(by_group, *arguments)["hbm_write_bytes"] <= 3 * 5 * 1024 * 4


def test_the_scales_of_wide_weights_stay_where_they_are(check):
    """They may be what keeps the sums finite."""
    check(by_column, np.full((2, 40), 1e20, np.float32), np.full((40, 40), 1e20, np.float32), np.full(40, 1e-9, "f"))


def test_scales_that_overflow_only_together(check):
    def product(a, b, scales):
        return (a.astype(np.float32) * scales[:, None]) @ (b.astype(np.float32) * scales)

    check(product, np.zeros((16, 16), np.int8), np.ones((16, 16), np.int8), np.full(16, 1e20, np.float32))
    tiny, ones, huge = np.full((16, 16), 1e-10, "f"), np.ones((16, 16), np.int8), np.full(16, 1e37, "f")
    check(lambda x, weights, scales: by_column(x * 200, weights, scales), tiny, ones, huge)


def test_two_constant_scales_that_together_keep_the_sums_finite(check):
    check(lambda a, b: (a / 256) @ (b / 256), *[np.full((16, 16), 1e20, np.float32)] * 2)


@pytest.mark.parametrize("pieces", [2, 3])
def test_interleaving_keeps_every_bit(check, pieces):
    def interleave(words):
        floats = lax.bitcast_convert_type(words, np.float32)
        return lax.bitcast_convert_type(jnp.stack(list(floats), -1), np.uint32)

    check(interleave, integers(pieces, 700, dtype=np.uint32) | 0x7F800001, on_engines=True)


@pytest.mark.parametrize("flags", [(), ("--target=trn2",)], ids=str)
def test_a_depthwise_filter_keeps_a_nan_in_its_channel(check, flags):
    def depthwise(x, w):
        return lax.conv_general_dilated(x, w, (1, 1), "SAME", feature_group_count=130)

    images = normal(2, 130, 14, 14)
    images[1, 7, 3, 3] = np.nan
    check(depthwise, images, normal(130, 1, 5, 5), on_engines=True, flags=flags)


def test_patches_fill_the_rows_of_tensor(check, profile):
    def embed(images, filters):
        return lax.conv(images, filters, (8, 8), "VALID")

    arguments = normal(8, 3, 96, 96), normal(256, 3, 8, 8)
    check(embed, *arguments, on_engines=True)
    report = profile(embed, *arguments)
    assert report["engines"]["tensor"]["busy_us"] < 3 * report["matmul_peak_us"]


def test_a_large_pool(check):
    def pool(x):
        return lax.reduce_window(x, -np.inf, lax.max, (1, 9, 13), (1, 2, 1), "SAME")

    check(pool, normal(5, 20, 21), on_engines=True, tolerance=0)


def test_a_cache_of_short_rows_is_read_in_long_runs(check, profile):
    def attend(query, keys, values):
        return jax.nn.softmax(jnp.einsum("hgd,hsd->hgs", query, keys)) @ values

    arguments = normal(8, 4, 64, scale=0.2), normal(8, 2048, 64), normal(8, 2048, 64)
    check(attend, *arguments, on_engines=True)
    report = profile(attend, *arguments)
    assert report["engines"]["dma"]["busy_us"] < 1.5 * report["roofline"]["hbm_us"]


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8"])
def test_a_transpose_on_tensor(check, dtype):
    x = (normal(3, 150, 200) * 50).astype(dtype)
    check(lambda x: (x.swapaxes(1, 2), x.transpose(2, 0, 1) + 1), x, on_engines=True, tolerance=0)
