"""What a profile counts without any data."""

import floe_command
import jax.numpy as jnp
import numpy as np
import pytest
import xla
from jax import lax

X = np.zeros((128, 128), np.float32)


@pytest.fixture
def profile(tmp_path):
    def of(function, *arguments, flags=(), limit=()):
        (tmp_path / "model.mlir").write_text(xla.export(function, *arguments))
        return floe_command.profile(floe_command.compile_model(tmp_path / "model.mlir", *flags), *limit)

    return of


def products(report):
    return (report["matmul_flops"] - report["transpose_flops"]) / (2 * 128**3)


@pytest.mark.parametrize("flags", [(), ("-O0",), ("--target", "trn2", "--internal-always-shard")], ids=str)
def test_every_trip_of_a_scan(profile, flags):
    def layers(x, weights):
        return lax.scan(lambda x, w: (jnp.tanh(x @ w), x[0]), x, weights)

    report = profile(layers, X, np.stack([X] * 7), flags=flags)
    assert (products(report), report["data_dependent"]) == (7, False)


def test_a_loop_on_data_inside_a_counted_one(profile):
    def settle(x):
        return lax.while_loop(lambda y: y.sum() > 1, lambda y: y @ x, x)

    report = profile(lambda x: lax.fori_loop(0, 5, lambda _, y: settle(y), x), X)
    assert (products(report), report["data_dependent"]) == (5, True)


def test_a_counter_that_data_changes(profile):
    def skipping(x):
        return lax.while_loop(lambda s: s[0] < 9, lambda s: (s[0] + 1 + (s[1][0, 0] > 0), s[1] @ x), (0, x))

    assert profile(skipping, X)["data_dependent"]


def test_a_loop_too_long_to_follow_counts_once(profile):
    report = profile(lambda x: lax.fori_loop(0, 10**9, lambda _, y: y @ x, x), X, limit=["--max-instructions", "5000"])
    assert (products(report), report["data_dependent"]) == (1, True)


def test_the_roofline_leaves_out_what_is_not_read(profile):
    def sorts(x, table):
        return jnp.sort(jnp.sort(x * table[0]) + 1, axis=0) * 3

    small, large = (profile(sorts, X, np.zeros((rows, 128), np.float32))["roofline"] for rows in (1, 4096))
    assert small == large
