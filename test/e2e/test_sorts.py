"""Sorts and top-k on the engines: stable, in total order, at every length."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import booleans, integers, normal
from jax import lax


def with_ties_and_extremes(*shape, dtype=np.float32):
    extremes = np.array([np.inf, -np.inf, np.nan, 0.0, -0.0, 1.0])[integers(*shape, low=0, high=6)]
    return np.where(booleans(*shape), extremes, normal(*shape)).astype(dtype)


@pytest.mark.parametrize("shape", [(1,), (3, 7), (130, 33), (1, 700), (2, 5001)], ids=str)
def test_argsort(check, shape):
    x = with_ties_and_extremes(*shape)
    check(lambda x: (jnp.argsort(x), jnp.sort(x, descending=True)), x, on_engines=True, tolerance=0)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "uint32", "bfloat16", "float16"])
def test_keys_of_each_type(check, dtype):
    x = with_ties_and_extremes(150, 5, dtype=dtype) if "float" in dtype else integers(150, 5).astype(dtype)
    check(lambda x: jnp.argsort(x, axis=0), x, on_engines=True)


def test_several_keys(check):
    check(lambda *keys: jnp.lexsort(keys), normal(900), integers(900, low=0, high=4), booleans(900), on_engines=True)


@pytest.mark.parametrize(("length", "count"), [(50, 1), (50, 50), (999, 3), (999, 300), (20_001, 40), (20_001, 129)])
@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int32"])
def test_top_k_takes_the_first_of_equals(check, dtype, length, count):
    x = (normal(2, length) * 30).round().astype(dtype) + np.zeros((), dtype)
    check(lambda x: lax.top_k(x, count), x, on_engines=True, tolerance=0)


def test_approx_max_k(check):
    check(lambda x: lax.approx_max_k(x, 20)[0], normal(3, 4000), on_engines=True, tolerance=0)


def test_one_row_keeps_the_partitions_as_busy_as_many(profile):
    one, many = (profile(jnp.sort, jax.ShapeDtypeStruct((rows, 8192), np.float32))["latency_us"] for rows in (1, 128))
    assert one < many / 8


def test_floats_that_are_kept_as_bytes(check):
    x = np.arange(256, dtype=np.uint8).view(jnp.float8_e4m3fn)[integers(3, 300, low=0, high=256)]
    check(lambda x: (jnp.argsort(x), lax.top_k(jnp.nan_to_num(x), 40)), x, on_engines=True, tolerance=0)


@pytest.mark.parametrize("length", [64, 500, 1000])
def test_one_more_of_the_top_costs_little_more(profile, length):
    x = jax.ShapeDtypeStruct((512, length), np.float32)
    four, five = (profile(lambda x, k=k: lax.top_k(x, k), x)["latency_us"] for k in (4, 5))
    assert five < 1.6 * four


def ranks_of_the_sorted(x, axis):
    """It sees the sorted values only through comparisons, as top-p sampling does."""
    ranked = jnp.sort(x, axis)
    return [ranked < bound for bound in (-np.inf, -1, 0, 0.5, 1, np.inf)], jnp.isnan(ranked), (ranked * 64).astype(int)


@pytest.mark.parametrize(("shape", "axis", "dtype"), [((3, 1100), 1, "float32"), ((1024, 2), 0, "bfloat16")], ids=str)
def test_a_sort_of_values_alone(check, shape, axis, dtype):
    check(lambda x: ranks_of_the_sorted(x, axis), with_ties_and_extremes(*shape, dtype=dtype), on_engines=True)


def test_a_division_tells_the_sorted_zeros_apart(check):
    check(lambda x: 1 / jnp.sort(x) > 0, with_ties_and_extremes(1024))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_top_k_of_scaled_logits(check, dtype):
    x = np.where(booleans(2, 4096), normal(2, 4096), 1 + integers(2, 4096, low=0, high=9) * 2.0**-23).astype(dtype)
    x[0, 77], x[1, 5] = np.nan, np.inf
    expected = lax.top_k(x.astype(np.float32) / np.float32(0.7), 12)
    check(lambda x: lax.top_k(x.astype(np.float32) / 0.7, 12), x, expected=expected, on_engines=True, tolerance=0)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16", "float8_e5m2"])
def test_top_k_of_long_rows_is_in_total_order(check, dtype):
    x = normal(4, 9000).astype(dtype)
    x[0] = with_ties_and_extremes(9000, dtype=dtype)
    x[1] = -abs(x[1])
    x[2] = np.where(integers(9000, low=0, high=2000) == 0, 0.0, -0.0)
    x[3, ::2] = -np.float32(np.nan)
    order = np.array(lax.top_k(jnp.asarray(x, np.float32), 9)[1])
    expected = np.take_along_axis(x, order, 1), order
    check(lambda x: lax.top_k(x, 9), x, expected=expected, on_engines=True, tolerance=0)


@pytest.mark.parametrize("length", [2896, 2897])
def test_the_longest_row_that_is_ranked_by_counting(check, length):
    check(jnp.argsort, with_ties_and_extremes(length), on_engines=True)


def by_expert(choices, weights, experts):
    order = jnp.argsort(jnp.clip(choices, 0, experts - 1))
    return order, jnp.argsort(order), lax.sort((choices % experts, weights), num_keys=1)


@pytest.mark.parametrize("target", ["--target=trn1", "--target=trn2"])
@pytest.mark.parametrize(("length", "experts"), [(1024, 1), (3001, 8), (5000, 256), (1500, 257)])
def test_keys_that_take_few_values(check, target, length, experts):
    arguments = integers(length, low=-3, high=experts + 3), with_ties_and_extremes(length)
    check(lambda *it: by_expert(*it, experts), *arguments, on_engines=True, tolerance=0, flags=[target])


def test_few_values_sort_sooner_than_any(profile):
    keys = jax.ShapeDtypeStruct((8192,), np.int32)
    few, any_value = (profile(f, keys)["latency_us"] for f in (lambda x: jnp.argsort(x & 7), jnp.argsort))
    assert few < 0.7 * any_value
