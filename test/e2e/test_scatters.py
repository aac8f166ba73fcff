"""Scatters whose updates may meet, in time and code that follow the updates."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import integers, normal
from jax import ShapeDtypeStruct as Shaped


@pytest.mark.parametrize("method", ["add", "min", "max", "multiply"])
@pytest.mark.parametrize("dtype", ["float32", "int32"])
@pytest.mark.parametrize("rows", [40, 3000])
def test_updates_that_meet(check, rows, dtype, method):
    ids = np.concatenate([integers(300, low=-2, high=rows + 2), integers(400, low=0, high=5)])
    table, updates = (integers(count, 3, low=-1, high=2).astype(dtype) for count in (rows, 700))
    check(lambda table, ids, x: getattr(table.at[ids], method)(x), table, ids, updates, on_engines=True, tolerance=0)


def test_counts_and_sums_of_segments(check):
    def gather_up(ids, x):
        return jnp.bincount(ids, length=2000), jax.ops.segment_sum(x, ids, 2000), jax.ops.segment_max(x, ids, 7)

    check(gather_up, integers(5000, low=0, high=2100), normal(5000), on_engines=True)


def test_an_infinity_stays_in_its_row_of_a_long_table(check):
    updates = normal(200, 8)
    updates[[3, 50, 51], [0, 1, 1]] = np.nan, np.inf, -np.inf
    ids = integers(200, low=0, high=60)
    check(lambda table, ids, x: table.at[ids].add(x), normal(3000, 8), ids, updates, on_engines=True)


def sum_segments(profile, updates, segments):
    arguments = Shaped((updates, 16), np.float32), Shaped((updates,), np.int32)
    return profile(lambda x, ids: jax.ops.segment_sum(x, ids, segments), *arguments)


def test_work_grows_with_the_updates_and_not_with_the_table(profile):
    small, large = sum_segments(profile, 2048, 2048), sum_segments(profile, 8192, 8192)
    # Work for each update and each segment would grow 16 times.
    assert large["stored_instructions"] < 6 * small["stored_instructions"]
    assert large["latency_us"] < 5 * small["latency_us"]
    assert sum_segments(profile, 2048, 65536)["matmul_flops"] == small["matmul_flops"]


def test_extremes_of_unsigned_words(check):
    def extremes(x, ids):
        return jax.ops.segment_max(x, ids, 1000), jax.ops.segment_min(x, ids, 9)

    check(extremes, integers(2000, dtype=np.uint32), integers(2000, low=0, high=1000), on_engines=True)


def test_a_negative_zero_that_no_update_meets(check):
    check(
        lambda table, ids, x: 1 / table.at[ids].add(x),
        -np.zeros((6, 4), np.float32),
        np.zeros(9, np.int32),
        normal(9, 4),
    )


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "int8", "int64"])
@pytest.mark.parametrize("rows", [9, 600])
def test_one_element_of_each_row_of_a_constant(check, rows, dtype):
    def one_hot(labels, values):
        return jnp.full((rows, 80), 3, dtype).at[jnp.arange(rows), labels].set(values)

    values = (normal(rows) * 30).astype(dtype)
    check(one_hot, integers(rows, low=-90, high=90), values, on_engines=True, tolerance=0)
