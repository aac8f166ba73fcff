"""What a profile counts without any data."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

X = np.zeros((128, 128), np.float32)


def products(report):
    return (report["matmul_flops"] - report["transpose_flops"]) / (2 * 128**3)


def layers(x, weights):
    return lax.scan(lambda x, w: (jnp.tanh(x @ w), None), x, weights)


@pytest.mark.parametrize("flags", [(), ("-O0",), ("--target", "trn2", "--internal-always-shard")], ids=str)
def test_every_trip_of_a_scan(profile, flags):
    report = profile(layers, np.concatenate([X] * 32), np.stack([X] * 7), flags=flags)
    assert (products(report), report["data_dependent"]) == (32 * 7, False)


def test_every_trip_of_a_scan_whose_trips_are_joined(profile):
    report = profile(layers, X, np.stack([X] * 71))
    assert (products(report), report["data_dependent"]) == (71, False)


@pytest.mark.parametrize("counter", [np.int64, np.uint64, np.int8])
def test_every_trip_at_any_counter_type(profile, counter):
    def repeat(x, _):
        return lax.fori_loop(counter(0), counter(100), lambda _, y: y @ x, x)

    report = profile(repeat, X, np.int64(0))
    assert (products(report), report["data_dependent"]) == (100, False)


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
    # That one trip is 64 of the source's.
    assert (products(report), report["data_dependent"]) == (64, True)


def test_the_roofline_leaves_out_what_is_not_read(profile):
    def sorts(x, table):
        return jnp.sort(jnp.sort(x * table[0]) + 1, axis=0) * 3

    small, large = (profile(sorts, X, np.zeros((rows, 128), np.float32))["roofline"] for rows in (1, 4096))
    assert small == large


def test_the_roofline_leaves_out_products_that_the_source_lacks(profile):
    report = profile(lambda table, ids, rows: table.at[ids].add(rows), X, np.zeros(128, np.int32), X)
    assert report["matmul_flops"] > 0
    assert report["roofline"]["matmul_us"] == 0


def test_the_roofline_counts_each_gathered_row(profile):
    table = np.zeros((4096, 128), np.float32)
    few, many = (profile(lambda table, ids: table[ids].sum(0), table, np.zeros(n, np.int32)) for n in (256, 1024))
    assert many["roofline"]["hbm_us"] / few["roofline"]["hbm_us"] == pytest.approx(4, rel=0.02)


def test_an_op_of_an_inlined_function_is_named_after_its_call(profile):
    def layer(x):
        with jax.named_scope("sampler"):
            return jnp.sort(x)

    assert any(op["op"].startswith("jit(layer)/sampler/") for op in profile(layer, X)["ops"])
