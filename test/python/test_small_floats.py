"""The floats that the chip lacks, against `ml_dtypes`, on every number of each."""

import floe
import jax
import jax.numpy as jnp
import ml_dtypes
import numpy as np
import pytest

NAMES = ["8_e3m4", "8_e4m3fnuz", "8_e4m3b11fnuz", "8_e5m2fnuz", "8_e8m0fnu", "6_e2m3fn", "6_e3m2fn", "4_e2m1fn"]

CONVERSIONS = """
func.func @main(%x: tensor<{0}x{2}>, %y: tensor<{1}xf32>) -> (tensor<{0}xf32>, tensor<{1}x{2}>) {{
  %wide = stablehlo.convert %x : (tensor<{0}x{2}>) -> tensor<{0}xf32>
  %narrow = stablehlo.convert %y : (tensor<{1}xf32>) -> tensor<{1}x{2}>
  return %wide, %narrow : tensor<{0}xf32>, tensor<{1}x{2}>
}}"""


def every(dtype):
    return np.arange(1 << ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)


def assert_same(ours, truth):
    """A zero's sign counts, and a NaN's does not."""
    assert ours.dtype == truth.dtype
    ours, truth = (np.asarray(x).astype(np.float32) for x in (ours, truth))
    np.testing.assert_array_equal(ours, truth)
    assert (np.signbit(ours) == np.signbit(truth))[~np.isnan(truth)].all()


@pytest.mark.parametrize("name", NAMES)
@np.errstate(all="ignore")
def test_conversions_round_to_nearest_even(name):
    dtype = getattr(ml_dtypes, f"float{name}")
    numbers = np.unique(every(dtype).astype(np.float32))
    numbers = numbers[np.isfinite(numbers)]
    ties = numbers[:-1] / 2 + numbers[1:] / 2
    beyond = np.array(
        [0, -0.0, 1e-44, -1e-20, np.inf, -np.inf, np.nan, *numbers[-1] * np.linspace(1, 2, 33)], np.float32
    )
    wide = np.concatenate([numbers, ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), beyond])

    convert = floe.compile(CONVERSIONS.format(len(every(dtype)), len(wide), "f" + name.replace("_", "").upper()))
    widened, narrowed = convert(every(dtype), wide)
    assert_same(widened, every(dtype).astype(np.float32))
    assert_same(narrowed, wide.astype(dtype))


@pytest.mark.parametrize("dtype", [ml_dtypes.float8_e5m2fnuz, ml_dtypes.float4_e2m1fn])
@np.errstate(all="ignore")
def test_ops_round_once(dtype):
    x = every(dtype)
    x = x[~np.isnan(x)]
    y = np.random.default_rng(0).permutation(x)

    def compute(x, y):
        return x * y + x, jnp.sort(y), jnp.nextafter(x, y), jnp.where(x < y, x, dtype(1.5))[::-1], y.max()

    truth = x * y + x, np.sort(y.astype(np.float32), kind="stable").astype(dtype), np.nextafter(x, y)
    truth += np.where(x < y, x, dtype(1.5))[::-1], y.max()
    jax.tree.map(assert_same, floe.jit(compute)(x, y), truth)
