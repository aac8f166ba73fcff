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
