"""Programs for which selection uses what only trn2 has."""

import floe_command
import jax.numpy as jnp
import numpy as np
import pytest
from harness import Road, integers, normal
from jax import lax

ONE_CORE = ("--target", "trn2", "--lnc", "1")


def assert_uses(check, word):
    if Road.SIMULATOR in check.roads:
        assert word in floe_command.floe("disasm", check.directory / "model.floe")


@pytest.mark.parametrize("subscripts", ["mk,kn->mn", "km,nk->mn"])
def test_double_rows_and_a_ragged_rest(check, subscripts):
    sizes = {"m": 150, "k": 700, "n": 530}
    sides = subscripts.split("->")[0].split(",")
    operands = [normal(*(sizes[axis] for axis in side), dtype=jnp.float8_e5m2) for side in sides]
    check(lambda a, b: jnp.einsum(subscripts, a, b, preferred_element_type=jnp.float32), *operands, flags=ONE_CORE)
    assert_uses(check, "double_row")


def test_double_rows_in_a_convolution(check):
    def convolve(x, w):
        numbers = ("NHWC", "HWIO", "NHWC")
        return lax.conv_general_dilated(x, w, (1, 1), "SAME", None, None, numbers, preferred_element_type=jnp.float32)

    x, w = normal(2, 9, 9, 256, dtype=jnp.float8_e5m2), normal(3, 3, 256, 40, dtype=jnp.float8_e5m2)
    check(convolve, x, w, flags=ONE_CORE)
    assert_uses(check, "double_row")


def test_operands_turned_by_transfers(check):
    check(jnp.matmul, normal(1030, 700), normal(700, 300), flags=ONE_CORE)
    assert_uses(check, "dma_transpose")


RANGES = {
    "lengths": lambda at, low, high: at < high,
    "starts": lambda at, low, high: low <= at,
    "windows": lambda at, low, high: (at > low) & (high >= at),
}


@pytest.mark.parametrize("kept", RANGES)
@pytest.mark.parametrize(("dtype", "fill"), [(np.float32, np.finfo(np.float32).min), (jnp.bfloat16, -np.inf)])
def test_masks_by_bounds(check, kept, dtype, fill):
    def mask(x, low, high):
        return jnp.where(RANGES[kept](jnp.arange(x.shape[1]), low[:, None], high[:, None]), x, fill)

    low, high = integers(250, low=-100, high=2500), integers(250, low=2000, high=5200)
    low[:2], high[2:4] = (-(2**31), 2**31 - 1), (-(2**31), 2**31 - 1)
    check(mask, normal(250, 5000, dtype=dtype), low, high, tolerance=0, flags=ONE_CORE)
    assert_uses(check, "range_select")


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
def test_scatter_add_in_the_transfer(check, dtype):
    # The last few are out of bounds, and are dropped.
    at = (np.arange(150, dtype=np.int32) * 7)[::-1].copy()
    table, rows = normal(1000, 70, dtype=dtype), normal(150, 70, dtype=dtype)
    check(lambda table, at, rows: table.at[at].add(rows, unique_indices=True), table, at, rows, flags=ONE_CORE)
    assert_uses(check, "dma_compute")
