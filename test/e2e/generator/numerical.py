"""Batch norm, linear algebra and random bits."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import LARGEST_BOUND, Builder, Value, computed
from generator.ops import filled, integer, op, precise, rank, real
from generator.spelling import spelled

# A decomposition takes one step for each column.
LARGEST_MATRIX = 6


@op(rank(2, 4), filled, real, weight=0.7)
def batch_norm(b: Builder, x: Value) -> Value:
    """An epsilon of 1 keeps the slope small, whatever the variance."""
    axis = b.below(x.rank)
    others, settings = tuple(set(range(x.rank)) - {axis}), f"{{epsilon = 1.0 : f32, feature_index = {axis}}}"
    scale, offset, mean, root = (b.input((x.shape[axis],), x.dtype, scale=0.5).array for _ in range(4))
    wide = jnp.promote_types(x.dtype, np.float32)

    def spread(*vectors: jax.Array) -> list[jax.Array]:
        return [jnp.expand_dims(vector.astype(wide), others) for vector in vectors]

    def inference(array: jax.Array, *vectors: jax.Array) -> jax.Array:
        scale, offset, mean, variance = spread(*vectors)
        return ((array.astype(wide) - mean) * lax.rsqrt(variance + 1) * scale + offset).astype(x.dtype)

    def training(array: jax.Array, scale: jax.Array, offset: jax.Array) -> list[jax.Array]:
        moments = array.astype(wide).mean(others), array.astype(wide).var(others)
        return [inference(array, scale, offset, *moments), *(moment.astype(x.dtype) for moment in moments)]

    def grad(array: jax.Array, *rest: jax.Array) -> list[jax.Array]:
        (scale, mean, variance), gradient = spread(*rest[:3]), rest[3].astype(wide)
        normal = (array.astype(wide) - mean) * lax.rsqrt(variance + 1)
        centred = (
            gradient - gradient.mean(others, keepdims=True) - normal * (gradient * normal).mean(others, keepdims=True)
        )
        results = centred * scale * lax.rsqrt(variance + 1), (gradient * normal).sum(others), gradient.sum(others)
        return [result.astype(x.dtype) for result in results]

    kind = b.below(3)
    if kind == 0:
        text = f'%0 = "stablehlo.batch_norm_inference"(%a, %b, %c, %d, %e) {settings} : $signature'
        return computed(spelled(text, inference, x.array, scale, offset, mean, abs(root)), x, bound=LARGEST_BOUND)
    if kind == 1:
        text = f'%0 = "stablehlo.batch_norm_training"(%a, %b, %c) {settings} : $signature'
        return computed(b.choose(spelled(text, training, x.array / x.bound, scale, offset)), x, bound=2)
    text = f'%0 = "stablehlo.batch_norm_grad"(%a, %b, %c, %d, %e) {settings} : $signature'
    results = spelled(text, grad, x.array / x.bound, scale, mean, abs(root), b.input(x.shape, x.dtype).array)
    chosen = b.below(3)
    terms = x.array.size // x.shape[axis] if chosen else 1
    return computed(results[chosen] * terms**-0.5, x, bound=LARGEST_BOUND)


@op(rank(2, 3), filled, precise, weight=0.3)
def cholesky(b: Builder, x: Value) -> Value:
    """The matrix is made from its factor, which is therefore what the op means."""
    size, lower = min(*x.shape[-2:], LARGEST_MATRIX), b.chance(0.5)
    factor = jnp.tril(x.array[..., :size, :size]) / (size * x.bound) + 2 * jnp.eye(size, dtype=x.dtype)
    text = f"%0 = stablehlo.cholesky %a, lower = {str(lower).lower()} : $a"
    return computed(
        spelled(text, lambda _, factor: factor if lower else factor.mT, factor @ factor.mT, factor), x, bound=3
    )


@op(rank(2, 3), filled, precise, weight=0.3)
def triangular_solve(b: Builder, x: Value) -> Value:
    """Likewise, the right side is made from the solution."""
    left, lower, unit, transposed = (b.chance(0.5) for _ in range(4))
    solution = x.array[..., :LARGEST_MATRIX, :] if left else x.array[..., :LARGEST_MATRIX]
    size = solution.shape[-2 if left else -1]
    identity = jnp.eye(size, dtype=x.dtype)
    matrix = b.input((*x.shape[:-2], size, size), x.dtype, scale=0.5 / size).array + 2 * identity
    read = jnp.tril(matrix, -unit) if lower else jnp.triu(matrix, int(unit))
    read = (read.mT if transposed else read) + unit * identity
    flags = f"left_side = {left}, lower = {lower}, unit_diagonal = {unit}".lower()
    text = f"""%0 = "stablehlo.triangular_solve"(%a, %b) {{{flags},
        transpose_a = #stablehlo<transpose {"TRANSPOSE" if transposed else "NO_TRANSPOSE"}>}} : ($a, $b) -> $0"""
    given = read @ solution if left else solution @ read
    return computed(spelled(text, lambda _, __, solution: solution, matrix, given, solution), x)


@op(integer, lambda x: math.prod(x.shape) < 5000, weight=0.3, keeps_type=True)
def random_bits(b: Builder, x: Value) -> Value:
    state, unsigned = b.input((4,), np.uint32).array, np.dtype(f"u{x.dtype.itemsize}")
    _, drawn = lax.rng_bit_generator(state, x.shape, unsigned, b.choose(list(lax.RandomAlgorithm)))
    return Value(x.array ^ drawn.astype(x.dtype))
