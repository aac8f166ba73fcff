"""Programs that are large enough to be spread over both cores of trn2."""

import floe_command
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xla
from harness import Road, integers, normal
from jax import ShapeDtypeStruct as Shaped
from jax import lax

TRN2 = ("--target", "trn2")
SETTINGS = {
    "unrolled": (),
    "layers": ("--layer-unroll-factor", "1"),
    "loops": ("--internal-backend-options=--loops-in-backend",),
}


def assert_both_cores_work(check):
    if Road.SIMULATOR in check.roads:
        cores = floe_command.profile(check.directory / "model.floe")["engines_by_core"]
        first, second = (core["dma"]["busy_us"] for core in cores)
        assert second > first / 10


@pytest.mark.parametrize("setting", SETTINGS)
def test_layers_that_mix_rows_and_columns(check, setting):
    def layers(x, weights):
        for w in weights:
            x = jax.nn.softmax(jnp.tanh(x @ w).T) * 100
        return x

    weights = [normal(640, 640, scale=0.04) for _ in range(3)]
    check(layers, normal(640, 640), weights, flags=[*TRN2, *SETTINGS[setting]], tolerance=1e-4)
    assert_both_cores_work(check)


def test_control_agrees(check):
    def shrink(x):
        x = lax.while_loop(lambda y: jnp.abs(y).max() > 1, lambda y: y.T * 0.5, x)
        return lax.cond(x[0, 0] > 0, jnp.exp, jnp.tanh, x)

    check(shrink, normal(1100, 1100), flags=TRN2)
    assert_both_cores_work(check)


def barriers(check):
    return floe_command.floe("disasm", check.directory / "model.floe").count("core_barrier")


def test_kernels_that_are_split_alike_need_no_barrier(check):
    def mlp(x, first, second, third):
        return jax.nn.softmax(jnp.tanh(jnp.tanh(x @ first) @ second) @ third)

    check(mlp, normal(2048, 300), *(normal(300, 300, scale=0.06) for _ in range(3)), flags=TRN2, tolerance=1e-4)
    assert_both_cores_work(check)
    assert Road.SIMULATOR not in check.roads or barriers(check) == 0


def test_each_core_loads_a_weight_that_it_uses_twice_once(check):
    x, w = normal(1024, 512), normal(512, 512, scale=0.04)
    check(lambda x, w: jnp.tanh(x @ w) @ w, x, w, flags=TRN2)
    assert_both_cores_work(check)
    if Road.SIMULATOR in check.roads:
        assert floe_command.profile(check.directory / "model.floe")["hbm_read_bytes"] == x.nbytes + 2 * w.nbytes


def test_a_long_sum_is_halved(check):
    check(lambda x, g: jnp.tanh(x.T @ g), normal(20000, 100, scale=0.01), normal(20000, 90), flags=TRN2)
    if Road.SIMULATOR in check.roads:
        # Any other split has both cores read all of one operand.
        assert floe_command.profile(check.directory / "model.floe")["hbm_read_bytes"] < 1.1 * 20000 * 190 * 4
    assert_both_cores_work(check)


@pytest.mark.parametrize("reverse", [False, True])
def test_the_rows_of_a_scan_are_shared(check, reverse):
    check(lambda x: lax.cummax(x, 1, reverse), normal(500, 1500), flags=TRN2, tolerance=0)
    assert_both_cores_work(check)


@pytest.mark.parametrize("dtype", [jnp.int8, jnp.bfloat16])
def test_rows_that_end_inside_a_word(check, dtype):
    x = normal(301, 257, scale=30).astype(dtype)
    check(lambda x: (jnp.maximum(x, x[0]), x.T), x, flags=[*TRN2, "--internal-always-shard"], tolerance=0)
    assert_both_cores_work(check)
    assert Road.SIMULATOR not in check.roads or barriers(check) == 0


def test_one_causal_head(check):
    def attention(q, k, v):
        visible = jnp.arange(len(q))[:, None] >= jnp.arange(len(k))
        return jax.nn.softmax(jnp.where(visible, q @ k.T / 8, -jnp.inf)) @ v

    check(attention, *(normal(1536, 64) for _ in range(3)), flags=TRN2, tolerance=1e-4)
    assert_both_cores_work(check)


def test_a_large_copy_is_shared(check):
    check(lambda cache, row: (cache.at[7].set(row), cache), normal(600, 500), normal(500), flags=TRN2)
    assert_both_cores_work(check)


def test_padding_keeps_the_cores_apart(check):
    x = normal(8, 60, 61, dtype=jnp.bfloat16)
    check(lambda x: jnp.pad(jnp.abs(x), [(0, 0), (0, 1), (1, 1)]), x, flags=[*TRN2, "--internal-always-shard"])
    assert_both_cores_work(check)


def at_row(table, rows, place):
    return lax.dynamic_update_slice(table, rows, (place, *[0] * (table.ndim - 1)))


def at_position(cache, rows, place):
    return lax.dynamic_update_slice(cache, rows, (0, place, 0))


ROWS = np.int32([7, -1, 300, 7, 299, -400, *range(250)])
# The function, the shapes of the table and of the update, and where that goes.
UPDATES = {
    "a slice of a stack": (at_row, (3, 256, 512), (1, 256, 512), np.int32(1)),
    "a slice past the end": (at_row, (300, 1024), (200, 1024), np.int32(250)),
    "a batch of caches": (at_position, (4, 512, 256), (4, 200, 256), np.int32(99)),
    "a position for each cache": (
        lambda cache, rows, places: cache.at[jnp.arange(6), places].set(rows),
        (6, 9, 4100),
        (6, 4100),
        np.int32([8, 0, 9, 3, -1, 8]),
    ),
    "rows that are set": (
        lambda t, rows, at: t.at[at].set(rows),
        (600, 1024),
        (256, 1024),
        3 * np.arange(256, dtype=np.int32),
    ),
    "rows that are added": (lambda t, rows, at: t.at[at].add(rows), (300, 1024), (256, 1024), ROWS),
    "rows that are raised": (lambda t, rows, at: t.at[at].max(rows), (300, 70), (256, 70), ROWS),
}


@pytest.mark.parametrize("dtype", [np.float32, jnp.bfloat16])
@pytest.mark.parametrize("case", UPDATES)
def test_both_cores_store_where_data_says(check, case, dtype):
    update, table, rows, places = UPDATES[case]
    table, rows = (np.round(normal(*shape, scale=4)).astype(dtype) for shape in (table, rows))
    text = xla.export(update, table, rows, places, donate=[0])
    check(text, table, rows, places, flags=[*TRN2, "--internal-always-shard"], tolerance=0)
    assert_both_cores_work(check)


@pytest.mark.parametrize("case", UPDATES)
def test_rows_of_an_odd_length_are_still_updated(check, case):
    update, table, rows, places = UPDATES[case]
    table, rows = (integers(*shape[:-1], 37, low=-9, high=9, dtype=np.int8) for shape in (table, rows))
    check(update, table, rows, places, flags=[*TRN2, "--internal-always-shard"])


@pytest.mark.parametrize(
    ("update", "table", "rows", "places"),
    [
        (at_row, (4, 2048, 2048), (1, 2048, 2048), ()),
        (at_row, (8192, 4096), (2048, 4096), ()),
        (at_position, (4, 4096, 1024), (4, 1024, 1024), ()),
        (lambda t, rows, at: t.at[at].set(rows, unique_indices=True), (4096, 8192), (1024, 8192), (1024,)),
    ],
)
def test_a_large_update_is_quicker_on_two_cores(profile, update, table, rows, places):
    shapes = Shaped(table, np.float32), Shaped(rows, np.float32), Shaped(places, np.int32)
    text = xla.export(update, *shapes, donate=[0])
    one, two = (profile(text, flags=[*TRN2, f"--lnc={cores}"])["latency_us"] for cores in (1, 2))
    assert two < 0.8 * one
