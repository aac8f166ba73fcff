"""Small whole models, at sizes that fill no tile evenly."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from harness import integers, normal
from jax import lax

# Each layer adds its rounding to that of the layers before it.
DEEP = {np.float32: 2e-4, jnp.bfloat16: 6e-2}


def weight(*shape, dtype=np.float32):
    return normal(*shape, dtype=dtype, scale=np.prod(shape[:-1]) ** -0.5)


def standardise(x):
    wide = x.astype(np.float32)
    centred = wide - wide.mean(-1, keepdims=True)
    return (centred * lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5)).astype(x.dtype)


def attention(q, k, v, visible):
    scores = jnp.einsum("qhd,khd->hqk", q, k, preferred_element_type=np.float32) * q.shape[-1] ** -0.5
    return jnp.einsum("hqk,khd->qhd", jax.nn.softmax(jnp.where(visible, scores, -1e30)).astype(v.dtype), v)


def block(weights, x):
    q, k, v = (part.reshape(len(x), 3, -1) for part in jnp.split(standardise(x) @ weights["qkv"], 3, -1))
    x = x + attention(q, k, v, jnp.tri(len(x), dtype=bool)).reshape(x.shape) @ weights["out"]
    return x + jax.nn.gelu(standardise(x) @ weights["up"]) @ weights["down"]


def block_weights(width, dtype=np.float32):
    shapes = {"qkv": (width, 3 * width), "out": (width, width), "up": (width, 140), "down": (140, width)}
    return {name: weight(*shape, dtype=dtype) for name, shape in shapes.items()}


@pytest.mark.parametrize("dtype", DEEP)
def test_transformer_block(check, dtype):
    check(block, block_weights(72, dtype), normal(133, 72, dtype=dtype), tolerance=DEEP[dtype], on_engines=True)


def test_decoding_step_with_a_cache(check):
    def step(keys, values, qkv, position):
        keys, values = keys.at[position].set(qkv[1]), lax.dynamic_update_index_in_dim(values, qkv[2], position, 0)
        return attention(qkv[:1], keys, values, jnp.arange(len(keys)) <= position), keys, values

    check(step, normal(150, 3, 20), normal(150, 3, 20), normal(3, 3, 20), np.int32(131), tolerance=DEEP[np.float32])


def test_gradient_step_of_a_language_model(check):
    def loss(parameters, tokens):
        embedding, weights = parameters
        logits = block(weights, embedding[tokens[:-1]]) @ embedding.T
        return -jnp.take_along_axis(jax.nn.log_softmax(logits), tokens[1:, None], -1).mean()

    def step(parameters, tokens):
        value, gradients = jax.value_and_grad(loss)(parameters, tokens)
        # The gradients are results too, since a small step would hide their errors in the parameters.
        return value, gradients, jax.tree.map(lambda old, gradient: old - 0.1 * gradient, parameters, gradients)

    parameters = normal(131, 24, scale=0.3), block_weights(24)
    check(step, parameters, integers(38, low=0, high=131), tolerance=DEEP[np.float32])


def convnet(kernels, head, images):
    def convolve(x, kernel, stride):
        return lax.conv_general_dilated(x, kernel, (stride, stride), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))

    x = jax.nn.relu(convolve(images, kernels[0], 2))
    x = lax.reduce_window(x, -np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
    x = jax.nn.relu(x + convolve(x, kernels[1], 1))
    return convolve(x, kernels[2], 2).mean((1, 2)) @ head


def test_convnet(check):
    kernels = [weight(5, 5, 3, 12), weight(3, 3, 12, 12), weight(1, 1, 12, 130)]
    check(convnet, kernels, weight(130, 7), normal(2, 27, 23, 3), tolerance=DEEP[np.float32], on_engines=True)


def test_recurrent_network(check):
    def run(w_gates, w_state, sequence):
        def cell(state, x):
            keep, read = jnp.split(jax.nn.sigmoid(jnp.concatenate([x, state], -1) @ w_gates), 2, -1)
            state = keep * state + (1 - keep) * jnp.tanh(x + (read * state) @ w_state)
            return state, state.sum(-1)

        return lax.scan(cell, jnp.zeros_like(sequence[0]), sequence)

    check(run, weight(40, 40), weight(20, 20), normal(9, 3, 20), tolerance=DEEP[np.float32])


@pytest.mark.parametrize(("limit", "choice"), [(0.0, -1), (30.0, 1), (3000.0, 5)])
def test_loops_and_branches_that_depend_on_data(check, limit, choice):
    def run(matrix, x, limit, choice):
        def grow(state):
            count, x = state
            return count + 1, lax.cond(count % 2 == 0, lambda x: 2 * x + 1, lambda x: x + jnp.abs(matrix) @ x, x)

        count, x = lax.while_loop(lambda state: state[1].max() < limit, grow, (0, jnp.abs(x)))
        return count, lax.switch(choice, [jnp.sqrt, jnp.negative, jnp.cumsum], x)

    check(run, weight(37, 37), normal(37), np.float32(limit), np.int32(choice), tolerance=DEEP[np.float32])


def test_sampling(check):
    def sample(logits, seed):
        best, tokens = lax.top_k(logits, 20)
        nucleus = jnp.where(jnp.cumsum(jax.nn.softmax(best), -1) < 0.8, best, -np.inf)
        picks = jax.random.categorical(jax.random.key(seed), nucleus)
        return jnp.take_along_axis(tokens, picks[:, None], -1), logits.argmin(-1), jnp.argsort(logits)

    check(sample, normal(5, 300), np.int32(7))
