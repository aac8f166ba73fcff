"""Sorts and top-k, of rows from a few elements to more than are worth comparing in pairs."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Shape, Value
from generator.hazards.operands import FLOATS, matrix_shape, showing
from generator.ops import Function

KEY_TYPES = [*FLOATS, np.int32, np.uint32, np.int16, np.uint8]


def _keys(b: Builder, shape: Shape, dtype: Any, *, with_nans: bool) -> jax.Array:
    """Either few values, so that nearly all tie, or the type's whole range."""
    numbers = b.numbers()
    if b.chance(0.3):
        return b.given(numbers.integers(0, b.choose([2, 9, 200]), shape).astype(dtype))
    if np.issubdtype(dtype, np.integer):
        return b.given(numbers.integers(0, 1 << 32, shape).astype(dtype))
    edges = numbers.choice([np.inf, -np.inf, 0.0, *[-0.0, np.nan] * with_nans], shape)
    is_edge = numbers.random(shape) < b.choose([0, 0.01, 0.5])
    return b.given(
        np.where(is_edge, edges, numbers.uniform(0.01, 9, shape) * numbers.choice([-1, 1], shape)).astype(dtype)
    )


def _shape(b: Builder) -> Shape:
    length = min(b.choose([700, 1024, 2049, 5000, 9001]), b.recipe.elements)
    return b.choose([matrix_shape(b), matrix_shape(b), (1, length), (min(3, b.room(length)), length)])


def sort_rows(b: Builder, x: Value) -> Value:
    shape, axis, descending = _shape(b), b.choose([1, 1, 0]), b.chance(0.4)
    keys, others = (_keys(b, shape, b.choose(KEY_TYPES), with_nans=True) for _ in range(2))
    ways: list[Function] = [
        lambda: [jnp.sort(keys, axis, descending=descending)],
        lambda: [jnp.argsort(keys, axis, descending=descending)],
        lambda: lax.sort([keys, others], axis, num_keys=b.choose([1, 2])),
        lambda: [jnp.lexsort([others, keys], axis)],
    ]
    return showing(x, *map(Value, b.choose(ways)()))


def take_largest(b: Builder, x: Value) -> Value:
    shape = _shape(b)
    keys = _keys(b, shape, b.choose(KEY_TYPES), with_nans=False)
    count = min(shape[1], b.choose([1, 2, 5, 8, 9, 40, 64, 300, 1 + b.below(shape[1])]))
    if b.chance(0.15) and keys.dtype in FLOATS:
        approximate: Function = b.choose([lax.approx_max_k, lax.approx_min_k])
        return showing(x, Value(approximate(keys, count)[0]))
    return showing(x, *map(Value, lax.top_k(keys, count)))
