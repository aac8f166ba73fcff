"""Softmaxes outside what the usual rewrites assume: rows with nothing kept, and a maximum that is not the row's own."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Value, computed
from generator.hazards.operands import FLOATS, matrix_shape, operand, short_extent, showing
from generator.ops import Function


def _fill(b: Builder, dtype: Any) -> float:
    return b.choose([-np.inf, float(jnp.finfo(dtype).min), -1e4 if dtype == np.float16 else -1e9])


def weigh(b: Builder, weights: jax.Array, source: Value) -> Value:
    """A weight is too small to be judged by itself, and so is an average of values that have no trend."""
    keys = weights.shape[-1]
    if b.chance(0.25):
        return computed(weights * min(keys / 2, 1e4), source, bound=1)
    shape = (keys, short_extent(b, weights.size // keys, keys))
    values = np.linspace(-1, 1, keys)[:, None] + b.numbers().uniform(0, 0.5, shape)
    return computed(weights @ b.given(values.astype(weights.dtype)), source, bound=2)


def mask_softmax(b: Builder, x: Value) -> Value:
    """A row with nothing kept is NaN under a fill of -inf, and uniform under any other."""
    dtype = b.choose(FLOATS)
    queries, keys = matrix_shape(b)
    if b.chance(0.4):
        queries = keys = min(max(queries, keys), math.isqrt(2 * b.recipe.elements))
    source = operand(b, x, dtype) if b.chance(0.2) else b.input((queries, keys), dtype)
    scores = source.array / source.bound
    queries, keys = scores.shape[-2:]

    positions, padding = np.arange(keys), b.choose([0, 1, 1, b.below(keys + 1)])
    is_real = positions >= padding if b.chance(0.7) else positions < keys - padding
    is_added = b.chance(0.2)
    if b.chance(0.5) and source.rank == 2:
        depth = short_extent(b, queries, keys)
        cache = b.numbers().uniform(-1, 1, (keys, depth)) * depth**-0.5
        if b.chance(0.4) and not is_added:
            cache[~is_real] = b.choose([np.nan, np.inf])
        scores = b.input((queries, depth), dtype).array @ b.given(cache.astype(dtype)).T

    real = b.given(is_real)
    if b.chance(0.4) and np.array_equal(is_real, positions < keys - padding):
        real = lax.iota(np.int32, keys) < b.given(np.array(keys - padding, np.int32))
    fill = _fill(b, dtype)
    # How much of a score survives the addition of a finite fill is a matter of rounding.
    scores = scores + jnp.where(real, 0, -np.inf).astype(dtype) if is_added else jnp.where(real, scores, fill)
    if b.chance(0.7):
        scores = jnp.where(jnp.tri(queries, keys, dtype=bool), scores, fill if b.chance(0.7) else _fill(b, dtype))
    return showing(x, weigh(b, jax.nn.softmax(scores), source))


def normalise_under_one_peak(b: Builder, x: Value) -> Value:
    """Most rows lie so far below the peak that their exponentials fit f16 only once they are normalised."""
    (queries, keys), numbers = matrix_shape(b), b.numbers()
    heights = numbers.choice([0, 10, 20, 30], (queries, 1))
    scores = Value(b.given((numbers.uniform(-1, 1, (queries, keys)) + heights).astype(np.float32)))
    peaks: list[Function] = [jnp.max, lambda array: array.max(0).max(), lambda _: 31.0]
    weights = jnp.exp(scores.array - b.choose(peaks)(scores.array))
    weights = (weights / weights.sum(-1, keepdims=True)).astype(b.choose([np.float16, np.float16, *FLOATS]))
    return showing(x, weigh(b, weights, scores))
