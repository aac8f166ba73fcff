"""Programs that are fast only if each tensor crosses HBM once, and each engine gets its share."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import integers, normal, uniform
from test_selection import BF16, BF16_MODEL, attention


def adam(weights, mean, square, gradient):
    mean, square = 0.9 * mean + 0.1 * gradient, 0.95 * square + 0.05 * gradient * gradient
    return weights - 0.3 * mean / (jnp.sqrt(square) + 1e-8), mean, square


@pytest.mark.parametrize(("target", "donated"), [("--target=trn1", (0, 1, 2)), ("--target=trn2", ())])
def test_an_optimiser_reads_and_writes_each_tensor_once(check, profile, target, donated):
    shape = 520, 1030
    arguments = normal(*shape), normal(*shape), uniform(*shape, low=0, high=1), normal(*shape)
    step = jax.jit(adam, donate_argnums=donated).lower(*arguments).as_text()
    check(step, *arguments, expected=adam(*arguments), on_engines=True, flags=[target])
    figures, size = profile(step, flags=[target]), arguments[0].nbytes
    assert figures["hbm_read_bytes"] < 4.05 * size and figures["hbm_write_bytes"] < 3.05 * size


def test_a_value_that_is_saved_beside_a_matmul(check):
    def layer(x, w):
        before = x @ w
        return before, jax.nn.gelu(before)

    check(layer, normal(600, 40), normal(40, 1100, scale=0.2), on_engines=True)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
@pytest.mark.parametrize("length", [64, 67])
def test_bitwise_operators_on_narrow_integers(check, dtype, length):
    def bits(x, y):
        return x & 15, x >> 4, (x >> 3) & 0x75, x << 3, (x | 0x41) ^ 0x2A, x ^ y, x[:, 1:] & y[:, :-1]

    check(bits, integers(9, length, dtype=dtype), integers(9, length, dtype=dtype), on_engines=True)


@pytest.mark.parametrize("keys", [8192 + 1, 8192 + 3, 10_007])
def test_streamed_attention_at_any_length(check, keys):
    q, k, v = (normal(length, 1, 16, dtype=BF16) for length in (130, keys, keys))
    check(attention, q, k, v, tolerance=BF16_MODEL, on_engines=True)


def test_a_few_more_keys_take_little_more_time(profile):
    def latency(keys):
        q, k = (jax.ShapeDtypeStruct((length, 1, 128), BF16) for length in (128, keys))
        return profile(attention, q, k, k)["latency_us"]

    assert latency(32_771) < 1.15 * latency(32_768)


@pytest.mark.parametrize("weights_first", [False, True])
def test_few_rows_by_weights_with_a_scale_for_each_group(check, weights_first):
    def layer(x, weights, scales):
        scaled = (weights.astype(np.float32) * scales[:, None]).reshape(192, 70)
        return scaled.T @ x.T if weights_first else x @ scaled

    check(layer, normal(3, 192), integers(3, 64, 70, dtype=np.int8), normal(3, 70, scale=0.01), on_engines=True)
