"""What the hazards start from, and how they end."""

import math
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp

from generator.builder import Builder, Shape, Value, computed
from generator.ops import Function, filled, real
from generator.recipe import Size

HALVES = [jnp.bfloat16, jnp.bfloat16, jnp.float16]
FLOATS = [jnp.float32, jnp.float32, *HALVES]


def matrix_shape(b: Builder) -> tuple[int, int]:
    """Often that of the recipe's middle extents, which may reach past a tile in both directions."""
    middle = [max(1, extent) for extent in b.recipe.extents[1:3]]
    extents = middle if b.chance(0.5) and len(middle) == 2 else [max(1, b.extent()), max(1, b.extent())]
    if b.recipe.size is not Size.SMALL and b.chance(0.7):
        extents[1] = b.room(extents[0])
    rows, columns = b.rng.sample([extents[0], min(extents[1], 2 * b.room(extents[0]))], 2)
    return rows, columns


def operand(b: Builder, x: Value, dtype: Any) -> Value:
    """A tensor of two dimensions or more, and of this type: `x` if it will do, or else an input."""
    if b.chance(0.6) and real(x) and filled(x) and 2 <= x.rank <= 4:
        return x if x.dtype == dtype else computed(x.array.astype(dtype), x)
    return b.input(matrix_shape(b), dtype)


def shape_beside(b: Builder, x: Value) -> Shape:
    return x.shape if b.chance(0.3) and filled(x) and x.rank <= 4 else matrix_shape(b)


def part_of(b: Builder, shape: Shape) -> Shape:
    """A shape that broadcasts to this one."""
    return shape if b.chance(0.4) else tuple(b.choose([1, extent]) for extent in shape)


def short_extent(b: Builder, *beside: int) -> int:
    """The third extent of a product. The reference executor multiplies one element at a time."""
    return max(1, b.extent(max(*beside, math.prod(beside) // 32)))


def rearrangement(b: Builder) -> Function:
    """Data movement, which hides nothing from an op that looks at its result."""
    options: list[Function] = [jnp.transpose, jnp.ravel, lambda x: jnp.stack([x, x])]
    return b.choose([*[_unchanged] * 3, *options])


def _unchanged(x: jax.Array) -> jax.Array:
    return x


def whole_numbers(b: Builder, shape: Shape, dtype: Any, limit: int) -> jax.Array:
    return b.given(b.numbers().integers(-limit, limit + 1, shape).astype(dtype))


def showing(value: Value, *outputs: Value) -> Value:
    return replace(value, shown=outputs)
