"""Kernels that run within one another, and work that two engines or two cores share."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xla
from floe_command import remarks
from harness import integers, normal
from jax import ShapeDtypeStruct as Shaped
from jax import lax
from test_selection import BF16

TARGETS = "--target=trn1", "--target=trn2"


def beside(x, w, table):
    return x @ w, table.astype(BF16)


def test_a_conversion_hides_in_an_earlier_matmul(profile):
    x, table = Shaped((4096, 4096), BF16), Shaped((4096, 4096), np.float32)
    matmul, conversion = profile(jnp.matmul, x, x), profile(lambda t: t.astype(BF16), table)
    assert profile(beside, x, x, table)["latency_us"] < matmul["latency_us"] + 0.5 * conversion["latency_us"]


@pytest.mark.parametrize("target", TARGETS)
def test_a_guest_and_its_host(check_large, target):
    def step(x, w, table, seed):
        kept = jax.random.bernoulli(jax.random.key(seed), 0.9, (512, 1024))
        return *beside(x, w, table), kept

    x, w = normal(2048, 2048, dtype=BF16), normal(2048, 2048, dtype=BF16, scale=0.02)
    check_large(step, x, w, normal(2048, 2048), np.int32(5), on_engines=True, flags=[target, "--verify=static"])


def test_a_producer_within_the_matmul_that_reads_it(check_large):
    def head(x, master):
        w = lax.optimization_barrier(master.astype(BF16))
        return x @ w, w

    check_large(head, normal(2048, 1024, dtype=BF16), normal(1024, 12288, scale=0.03), flags=["--verify=static"])


def test_a_guest_does_not_overwrite_what_its_host_reads(check_large):
    def step(w, x):
        return w * 0.5, x @ w

    w, x = normal(2048, 2048, scale=0.02), normal(1024, 2048)
    text = jax.jit(step, donate_argnums=0).lower(w, x).as_text()
    check_large(text, w, x, expected=step(w, x), flags=["--verify=static"])


@pytest.mark.parametrize("amount", [16, 17, 23, 24, 31])
@pytest.mark.parametrize("dtype", [np.uint32, np.int32])
@pytest.mark.parametrize("target", TARGETS)
def test_shifts_that_scalar_can_take(check, amount, dtype, target):
    def mixed(x, y):
        return (lax.shift_right_logical(x, dtype(amount)) | (x << 3)) ^ (y >> amount)

    x, y = integers(256, 2048, dtype=dtype), integers(256, 2048, dtype=dtype)
    x.view(np.uint32)[0, :4] = 0, 2**32 - 1, 2**amount - 1, 2**amount
    check(mixed, x, y, on_engines=True, flags=[target])


def test_a_shift_whose_rows_both_engines_take_is_legal(tmp_path):
    def chain(x):
        for amount in range(16, 20):
            x = (x >> amount) ^ x
        return jnp.tanh(jnp.tanh(jnp.tanh(lax.bitcast_convert_type(x, jnp.float32))))

    model = tmp_path / "model.mlir"
    model.write_text(xla.export(chain, Shaped((1024, 4096), np.uint32)))
    said = remarks(model, "--target=trn2")
    assert "is planned at" in said and "hardware's limits" not in said


@pytest.mark.parametrize("target", TARGETS)
def test_stages_that_two_engines_share(check, target):
    def chain(x, y, a, b):
        return ((x * a - y) * b + x) * ((y + a) * b) - y * b

    check(chain, normal(512, 2000), normal(512, 2000), normal(512, 1), normal(512, 1), flags=[target])


def test_a_bias_and_a_residual_after_a_matmul(check):
    def layer(x, w, bias):
        return x + (x @ w + bias)

    x, w = normal(600, 520, dtype=BF16), normal(520, 520, dtype=BF16, scale=0.04)
    check(layer, x, w, normal(520, dtype=BF16), on_engines=True, flags=["--target=trn2"])


def test_prefetches_do_not_hold_up_a_small_model(profile):
    """Level 7 reuses addresses so soon that it cannot prefetch far."""

    def layers(x, weights):
        for q, k, up, down in weights:
            heads = [(x @ w).reshape(160, 4, 64) for w in (q, k)]
            x = x + jax.nn.dot_product_attention(heads[0], heads[1], heads[1], is_causal=True).reshape(x.shape)
            x = x + jax.nn.silu(x @ up) @ down
        return x

    x, *weights = (Shaped(shape, BF16) for shape in [(160, 256), (256, 256), (256, 256), (256, 1408), (1408, 256)])
    flags = [], ["--internal-backend-options=--smt-allocation"]
    default, seven = (profile(layers, x, [weights] * 4, flags=more)["latency_us"] for more in flags)
    assert default < 1.03 * seven
