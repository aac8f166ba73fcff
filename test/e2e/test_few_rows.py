"""Programs whose own axes would leave most partitions idle, as a decode step's do."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import booleans, integers, normal
from jax import lax
from test_selection import BF16, BF16_MODEL

each_target = pytest.mark.parametrize("target", ["--target=trn1", "--target=trn2"])


@each_target
@pytest.mark.parametrize("mode", ["clip", "fill"])
@pytest.mark.parametrize(("pages", "rows"), [(64, 16), (20, 24), (3, 256)])
def test_pages_of_a_cache(check, target, mode, pages, rows):
    def keys(pool, table):
        return jnp.take(pool, table, axis=0, mode=mode).reshape(2, pages * rows, 4, 64)

    pool, table = normal(40, rows, 4, 64), integers(2, pages, low=-45, high=45)
    table[0, :2] = np.iinfo(np.int32).min, np.iinfo(np.int32).max
    check(keys, pool, table, on_engines=True, tolerance=0, flags=[target])


@each_target
@pytest.mark.parametrize("shape", [(4096,), (3, 5001), (32, 4099, 1)], ids=str)
def test_long_scans(check, target, shape):
    def scans(counts, x):
        axis = min(1, len(shape) - 1)
        return lax.cumsum(counts, axis), lax.cummax(x, axis), lax.cummin(x, axis), lax.cumprod(jnp.sign(x), axis)

    counts, x = integers(*shape, low=-9, high=9).astype(np.float32), normal(*shape)
    counts.flat[3000], x.flat[4000] = np.inf, np.nan
    check(scans, counts, x, on_engines=True, tolerance=0, flags=[target])


def test_one_long_scan_takes_far_less_than_a_partition_would(profile):
    one, many = (
        profile(lambda x: jnp.cumsum(x, 1), jax.ShapeDtypeStruct((rows, 32768), np.float32)) for rows in (1, 128)
    )
    assert one["latency_us"] < many["latency_us"] / 6


def group_norm(x, gain):
    groups = x.reshape(x.shape[0], 16, -1)
    centred = groups - groups.mean(-1, keepdims=True)
    return (centred * lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5)).reshape(x.shape) * gain[:, None]


def softmax_of_lengths(scores, lengths):
    return jax.nn.softmax(jnp.where(jnp.arange(scores.shape[-1]) < lengths[:, None, None], scores, -jnp.inf))


@each_target
def test_two_short_axes_share_the_partitions(check, target):
    check(group_norm, normal(7, 48, 900), normal(48), on_engines=True, flags=[target])
    check(softmax_of_lengths, normal(9, 14, 2100), integers(9, low=1, high=2100), on_engines=True, flags=[target])


@each_target
@pytest.mark.parametrize("dtype", [np.float32, BF16, np.int8])
@pytest.mark.parametrize("length", [512, 515])
def test_masks_of_whole_rows(check, target, dtype, length):
    def masked(keep, x):
        bits = (jnp.where(keep[:, None], *sides) for sides in ((x, 0), (0, x), (x, -np.zeros((), dtype))))
        return [lax.bitcast_convert_type(it, f"uint{8 * x.dtype.itemsize}") for it in bits]

    x = (normal(150, length) * 20).astype(dtype)
    if dtype != np.int8:
        x[:, 3], x[:, 4] = -np.inf, -0.0
    check(masked, booleans(150), x, on_engines=True, flags=[target])


@pytest.mark.parametrize("dtype", [np.float32, BF16, np.int32])
def test_a_choice_between_constants_keeps_their_bits(check, dtype):
    floats = [(1, 0), (0.1, 0.3), (-0.0, 0.0), (0.0, -0.0), (0, -1e30), (3e38, -3e38), (0, -np.inf), (1e-8, 1)]
    pairs = [(7, -2), (2**24 + 1, 0), (2**31 - 1, -(2**31)), (2**30, 1)] if dtype == np.int32 else floats

    def choices(keep):
        chosen = (jnp.where(keep, *np.array(pair).astype(dtype)) for pair in pairs)
        results = (result for it in chosen for result in (it, -it, it * 3))
        return [lax.bitcast_convert_type(it, f"uint{8 * it.dtype.itemsize}") for it in results]

    check(choices, booleans(70, 300), on_engines=True)


@each_target
@pytest.mark.parametrize(("rows", "columns"), [(8, 40_000), (17, 20_004), (32, 9001)])
def test_logits_of_few_rows(check, target, rows, columns):
    def head(x, w):
        return jnp.tanh(jnp.dot(x, w, preferred_element_type=np.float32))

    x, w = normal(rows, 64, dtype=BF16), normal(64, columns, dtype=BF16, scale=0.1)
    check(head, x, w, tolerance=BF16_MODEL, on_engines=True, flags=[target])
