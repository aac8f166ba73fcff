"""Loops whose state is only scaled and added to, which become scans."""

import jax.numpy as jnp
import numpy as np
import pytest
from harness import normal, uniform
from jax import ShapeDtypeStruct as Shaped
from jax import lax


def gated(reverse):
    def run(state, gains, inputs):
        return lax.scan(lambda h, row: (row[0] * h + row[1],) * 2, state, (gains, inputs), reverse=reverse)

    return run


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("trips", [33, 2100])
def test_every_state_and_the_last(check, trips, reverse):
    gains = uniform(trips, 3, 7, low=-1, high=1)
    check(gated(reverse), normal(3, 7), gains, normal(trips, 3, 7), on_engines=True)


def test_a_state_that_feeds_another(check):
    def run(rows):
        def step(states, row):
            mean = 0.9 * states[0] + 0.1 * row
            spread = (states[1] - (row - mean) ** 2) * 0.5
            return (mean, spread), spread

        return lax.scan(step, (rows[0], jnp.ones(5)), rows)

    check(run, normal(70, 5), on_engines=True)


def test_a_state_that_multiplies_itself_is_no_scan(check):
    check(lambda rows: lax.scan(lambda h, row: (h * h + row,) * 2, rows[0], rows), uniform(40, 5, low=0, high=0.2))


def test_a_state_space_layer_on_two_cores(check):
    def run(decay, steps, b, c):
        def step(h, row):
            h = jnp.exp(row[0][:, None] * decay) * h + row[0][:, None] * row[1]
            return h, (h * row[2]).sum(-1)

        return lax.scan(step, jnp.zeros(decay.shape), (steps, b, c))

    inputs = uniform(150, 4, low=-2, high=0), uniform(50, 150, low=0, high=1), normal(50, 4), normal(50, 4)
    check(run, *inputs, flags=("--target=trn2", "--internal-always-shard"), on_engines=True)


def test_the_trips_share_instructions(profile):
    rows = Shaped((1024, 64), np.float32)
    assert profile(gated(False), Shaped((64,), np.float32), rows, rows)["executed_instructions"] < 1024
