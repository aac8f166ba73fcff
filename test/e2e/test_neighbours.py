"""What a matmul takes in from the ops beside it: pairs in its epilogue, gains after its transposes, tiles in SBUF."""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import Road, normal
from jax import ShapeDtypeStruct as Shaped

BF16 = jnp.bfloat16
TARGETS = pytest.mark.parametrize("flags", [(), ("--target=trn2",)], ids=["trn1", "trn2"])
# XLA rounds to bf16 between the steps, and Floe need not.
SEVERAL_ROUNDINGS = 2**-4


@pytest.fixture
def check(check):
    """These are about fusion and selection, which the reference executor knows nothing of."""
    return replace(check, roads=[Road.SIMULATOR])


def by_halves(x, cos, sin):
    a, b = jnp.split(x, 2, -1)
    return jnp.concatenate([a * cos - b * sin, a * sin + b * cos], -1)


def by_neighbours(x, cos, sin):
    a, b = x[..., ::2], x[..., 1::2]
    return jnp.stack([a * cos - b * sin, a * sin + b * cos], -1).reshape(x.shape)


def rotated(rotation):
    def program(x, weights, cos, sin):
        heads = (x @ weights).reshape(len(x), -1, 2 * cos.shape[-1])
        return rotation(heads, cos[:, None], sin[:, None])

    return program


@TARGETS
@pytest.mark.parametrize("rotation", [by_halves, by_neighbours])
@pytest.mark.parametrize(("tokens", "heads", "half"), [(1024, 8, 64), (333, 5, 20)])
def test_a_rotary_embedding_of_a_product(check, rotation, tokens, heads, half, flags):
    x, weights = normal(tokens, 512, dtype=BF16), normal(512, heads * 2 * half, dtype=BF16)
    angles = normal(tokens, half)
    cos, sin = np.cos(angles).astype(BF16), np.sin(angles).astype(BF16)
    check(rotated(rotation), x, weights, cos, sin, tolerance=SEVERAL_ROUNDINGS, flags=flags, on_engines=True)


def test_the_product_under_a_rotary_embedding_is_never_stored(profile):
    x, weights, table = Shaped((4096, 2048), BF16), Shaped((2048, 4096), BF16), Shaped((4096, 64), BF16)
    assert profile(rotated(by_halves), x, weights, table, table)["hbm_write_bytes"] < 1.1 * 2 * 4096 * 4096


@TARGETS
def test_a_gate_from_the_same_product(check, flags):
    def program(x, weights):
        gate, up = jnp.split(x @ weights, 2, -1)
        return jax.nn.silu(gate) * up

    x, weights = normal(700, 384, dtype=BF16), normal(384, 2000, dtype=BF16, scale=0.05)
    check(program, x, weights, tolerance=SEVERAL_ROUNDINGS, flags=flags, on_engines=True)


@TARGETS
@pytest.mark.parametrize(("tokens", "width"), [(1024, 768), (1100, 200)])
@pytest.mark.parametrize("affine", [lambda x, g, b: x * g + b, lambda x, g, b: g * (b + x), lambda x, g, _: x * g])
def test_a_gain_and_a_bias_before_a_product(check, affine, tokens, width, flags):
    def program(x, gain, bias, weights):
        wide = x.astype(np.float32)
        normed = (wide - wide.mean(-1, keepdims=True)) * jax.lax.rsqrt(wide.var(-1, keepdims=True) + 1e-5)
        return jax.nn.gelu(affine(normed.astype(BF16), gain, bias) @ weights)

    x, gain, bias = (normal(*shape, dtype=BF16) for shape in [(tokens, width), (width,), (width,)])
    weights = normal(width, 3072, dtype=BF16, scale=0.01)
    check(program, x, gain, bias, weights, tolerance=SEVERAL_ROUNDINGS, flags=flags, on_engines=True)


@TARGETS
def test_a_chain_of_products_of_few_rows(check, flags):
    def program(x, *layers):
        for weights in layers:
            x = jnp.tanh(x @ weights)
        return x

    layers = [normal(*shape, dtype=BF16, scale=0.03) for shape in [(512, 2048), (2048, 256), (256, 1024)]]
    check(program, normal(16, 512, dtype=BF16), *layers, tolerance=SEVERAL_ROUNDINGS, flags=flags, on_engines=True)


@TARGETS
def test_a_random_draw_behind_a_product(check, flags):
    def program(x, weights, key):
        return jax.lax.top_k(x @ weights, 20)[0] + jax.random.uniform(jax.random.wrap_key_data(key), (len(x), 20))

    check(program, normal(4, 64), normal(64, 9000), np.array([7, 11], np.uint32), flags=flags, on_engines=True)


def test_a_long_combiner_behind_a_product(check):
    def combine(a, b):
        greatest = jnp.maximum(a[0], b[0])
        for step in range(40):
            greatest = jnp.maximum(greatest, jnp.minimum(a[0], b[0]) - step)
        return greatest, a[1] + b[1]

    def program(x, weights, z):
        product = x @ weights
        return product, jax.lax.reduce((z, product[:, :8]), (-np.float32(np.inf), np.float32(0)), combine, (1,))

    check(program, normal(4, 64), normal(64, 9000), normal(4, 8), tolerance=1e-4)
