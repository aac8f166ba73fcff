"""The gradient of attention, which computes its scores again and skips what its mask removes."""

import jax
import jax.numpy as jnp
import ml_dtypes
import pytest
from harness import normal
from jax import ShapeDtypeStruct as Shaped

BF16 = ml_dtypes.bfloat16


def gradient(**mask):
    def run(q, k, v, cotangent):
        return jax.vjp(lambda *operands: jax.nn.dot_product_attention(*operands, **mask), q, k, v)[1](cotangent)

    return run


def with_output(q, k, v, cotangent):
    def attend(q, k, v):
        weights = jax.nn.softmax(jnp.einsum("bqhd,bkhd->bhqk", q, k).astype(jnp.float32) / 8)
        return jnp.einsum("bhqk,bkhd->bqhd", weights.astype(v.dtype), v)

    output, pull_back = jax.vjp(attend, q, k, v)
    return output, pull_back(cotangent)


@pytest.mark.parametrize(
    ("mask", "flags"),
    [
        ({"is_causal": True}, ()),
        ({"local_window_size": (200, 30)}, ("--target=trn2",)),
    ],
    ids=["causal", "window"],
)
def test_shared_keys_and_an_odd_length(check, mask, flags):
    q, k, v, cotangent = (normal(1, 1100, heads, 32, dtype=BF16) for heads in (4, 2, 2, 4))
    # The terms are rounded to bf16 and cancel: XLA's own worst element is 8% from the result in fp32.
    check(gradient(**mask), q, k, v, cotangent, tolerance=2**-3, flags=flags, on_engines=True)


@pytest.mark.parametrize("diagonal", [0, -1], ids=["keys that a few rows see", "a row that sees none"])
def test_more_keys_than_queries(check, diagonal):
    def loss(q, k, v):
        scores = jnp.where(jnp.tri(1290, 1700, diagonal, dtype=bool), jnp.einsum("hqd,hkd->hqk", q, k) / 5, -jnp.inf)
        return (jnp.einsum("hqk,hkd->hqd", jax.nn.softmax(scores), v) ** 2).sum()

    operands = (normal(2, tokens, 24) for tokens in (1290, 1700, 1700))
    check(jax.grad(loss, (0, 1, 2)), *operands, tolerance=2e-3, flags=("--target=trn2",), on_engines=True)


def test_the_scores_are_never_stored(profile):
    tokens, heads = 2048, 2
    report = profile(gradient(is_causal=True), *[Shaped((1, tokens, heads, 64), BF16)] * 4)
    assert report["hbm_write_bytes"] < heads * tokens * tokens


def test_a_long_causal_row_stops_at_its_mask(profile):
    def attend(is_causal):
        def run(q, k, v):
            scores = jnp.einsum("qd,kd->qk", q, k, preferred_element_type=jnp.float32)
            scores = jnp.where(jnp.tri(len(k), dtype=bool), scores, -jnp.inf) if is_causal else scores
            return jax.nn.softmax(scores).astype(BF16) @ v

        return profile(run, *[Shaped((16384, 128), BF16)] * 3)["latency_us"]

    assert attend(is_causal=True) < 0.7 * attend(is_causal=False)


def test_the_forward_kernel_keeps_the_statistics(profile):
    """Apart, the maximum and the sum would each compute the scores again."""
    tokens, heads, width = 2048, 2, 128
    report = profile(with_output, *[Shaped((1, tokens, heads, width), BF16)] * 4)
    assert report["matmul_flops"] - report["transpose_flops"] == 10 * 2 * heads * tokens * tokens * width


@pytest.mark.parametrize("dtype", [BF16, "float32", "float16"])
@pytest.mark.parametrize("flags", [(), ("--target=trn2",)])
def test_the_output_with_its_gradient(check, dtype, flags):
    operands = [normal(2, 400, 3, 48, dtype=dtype) for _ in range(4)]
    check(with_output, *operands, tolerance=1e-3 if dtype == "float32" else 2**-3, flags=flags, on_engines=True)


def test_heads_that_share_their_keys_cost_little_more(profile):
    def both_ways(q, k, v, cotangent):
        output, pull_back = jax.vjp(lambda *operands: jax.nn.dot_product_attention(*operands, is_causal=True), q, k, v)
        return output, pull_back(cotangent)

    def latency(key_heads):
        q, k = (Shaped((1, 2048, heads, 128), BF16) for heads in (8, key_heads))
        return profile(both_ways, q, k, k, q)["latency_us"]

    assert latency(key_heads=2) < 1.15 * latency(key_heads=8)
