"""One pre-norm transformer block in JAX: causal attention, then a gated MLP."""

import jax
import jax.numpy as jnp
import numpy as np

TOKENS, WIDTH, HEADS, HIDDEN = 256, 256, 2, 768


def rms_norm(x: jax.Array) -> jax.Array:
    return x * jax.lax.rsqrt(jnp.mean(x * x, axis=-1, keepdims=True) + 1e-6)


def attend(x: jax.Array, w_qkv: jax.Array) -> jax.Array:
    q, k, v = (part.reshape(TOKENS, HEADS, -1) for part in jnp.split(x @ w_qkv, 3, axis=-1))
    scores = jnp.einsum("qhd,khd->hqk", q, k) * q.shape[-1] ** -0.5
    weights = jax.nn.softmax(jnp.where(jnp.tri(TOKENS, dtype=bool), scores, -1e30))
    return jnp.einsum("hqk,khd->qhd", weights, v).reshape(TOKENS, WIDTH)


def block(x: jax.Array, w_qkv: jax.Array, w_out: jax.Array, w_up: jax.Array, w_down: jax.Array) -> jax.Array:
    x = x + attend(rms_norm(x), w_qkv) @ w_out
    gate, up = jnp.split(rms_norm(x) @ w_up, 2, axis=-1)
    return x + (jax.nn.silu(gate) * up) @ w_down


def inputs() -> list[np.ndarray]:
    """Random arguments for `block`, the same every time. The weights are scaled to keep values near 1."""
    normal = np.random.default_rng(0).standard_normal
    weights = [(WIDTH, 3 * WIDTH), (WIDTH, WIDTH), (WIDTH, 2 * HIDDEN), (HIDDEN, WIDTH)]
    return [normal((TOKENS, WIDTH), np.float32), *(normal(shape, np.float32) * shape[0] ** -0.5 for shape in weights)]
