"""Selects, by masks that are data, that follow from the indices, or that compare an index with bounds that are data."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Shape, Value, computed, moved
from generator.ops import filled, op, rank, real
from generator.spelling import spelled


def hugely_negative(b: Builder, x: Value) -> float:
    """Most often what the least f32 becomes in the type of `x`, since that is all that `range_select` fills with."""
    least = float(jnp.finfo(x.dtype).min)
    if b.chance(0.6):
        return -np.inf if x.dtype.itemsize == 2 else least
    return b.choose([-np.inf, least, *([-1e4] if x.dtype == np.float16 else [-1e9, -1e30])])


def _bounds(b: Builder, shape: Shape, axis: int, among: range | None) -> jax.Array:
    """One for each row, or for each batch of rows, or one for all."""
    kept = [1 if other == axis or b.chance(0.25) else extent for other, extent in enumerate(shape)]
    return b.input(tuple(kept), np.int32, among=among).array


def within_lengths(b: Builder, shape: Shape, axis: int) -> jax.Array:
    """It keeps the first element of each row at least."""
    return lax.broadcasted_iota(np.int32, shape, axis) < _bounds(b, shape, axis, range(1, shape[axis] + 2))


def _within_any_bounds(b: Builder, shape: Shape, axis: int) -> jax.Array:
    """One bound or two, which may lie outside the row, and even beyond what an f32 holds exactly."""
    positions = lax.broadcasted_iota(np.int32, shape, axis)
    if b.chance(0.25):
        positions += b.choose([-5, 1, 128])

    def side() -> jax.Array:
        bounds = _bounds(b, shape, axis, range(-2, shape[axis] + 3) if b.chance(0.85) else None)
        compare = b.choose([jnp.less, jnp.less, jnp.less_equal, jnp.greater, jnp.greater_equal, jnp.equal])
        return compare(positions, bounds) if b.chance(0.8) else compare(bounds, positions)

    return side() if b.chance(0.6) else b.choose([jnp.logical_and] * 3 + [jnp.logical_or])(side(), side())


@op(weight=2, keeps_type=True)
def select(b: Builder, x: Value) -> Value:
    if x.rank and b.chance(0.4):
        rows, columns = (lax.broadcasted_iota(np.int32, x.shape, b.below(x.rank)) for _ in range(2))
        mask = rows + b.below(3) >= b.choose([1, 2]) * columns
    else:
        mask = b.partner(Value(lax.full(x.shape, False))).array
    y = b.partner(x)
    if b.chance(0.05):
        return moved(
            spelled("%0 = chlo.broadcast_select %a, %b, %c : $signature", lax.select, mask, x.array, y.array), x, y
        )
    return moved(lax.select(mask, x.array, y.array), x, y)


@op(rank(1), weight=2.5, keeps_type=True)
def mask_by_bounds(b: Builder, x: Value) -> Value:
    mask = _within_any_bounds(b, x.shape, b.choose([x.rank - 1, x.rank - 1, b.below(x.rank)]))
    is_huge = b.chance(0.7) and real(x)
    filler = jnp.asarray(hugely_negative(b, x) if is_huge else b.choose([0, 0, 1]), x.dtype)
    masked = jnp.where(mask, x.array, filler) if b.chance(0.85) else jnp.where(mask, filler, x.array)
    return moved(jnp.maximum(masked, -2) if is_huge and not b.recipe.extremes else masked, x)


@op(rank(1), filled, real, weight=1.5)
def reduce_under_a_mask(b: Builder, x: Value) -> Value:
    axis = b.choose([x.rank - 1, x.rank - 1, b.below(x.rank)])
    if b.chance(0.6):
        masked = jnp.where(within_lengths(b, x.shape, axis), x.array, hugely_negative(b, x))
        return computed(jax.nn.softmax(masked, axis), x, bound=1)
    masked = jnp.where(_within_any_bounds(b, x.shape, axis), x.array, hugely_negative(b, x))
    return moved(jnp.maximum(masked.max(axis), -2), x)
