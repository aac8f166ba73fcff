"""Programs that are large enough to be spread over both cores of trn2."""

import floe_command
import jax
import jax.numpy as jnp
import pytest
from harness import Road, normal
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
