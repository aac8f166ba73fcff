"""Infinities and NaNs, which must reach the results that depend on them and no others.

No weight here is zero, so there is no result that one may fail to reach.
"""

from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np

from generator import control, elementwise, masks, movement, products, reductions
from generator.builder import Builder, Shape, Value, computed
from generator.hazards.operands import FLOATS, matrix_shape, operand, showing
from generator.ops import Apply

NON_FINITE = [np.nan, np.inf, -np.inf]


def _specks(b: Builder, shape: Shape, among: list[float]) -> np.ndarray:
    """Zeros, but for a few elements, or a few rows or columns."""
    numbers, along = b.numbers(), b.below(2 * len(shape))
    specks = np.zeros([1 if axis == along else extent for axis, extent in enumerate(shape)])
    count = b.choose([1, 1, 2, 5])
    specks.flat[numbers.integers(0, specks.size, count)] = numbers.choice(among, count)
    return specks


def _spoiled(b: Builder, x: Value, among: list[float]) -> Value:
    specks = _specks(b, x.shape, among)
    if b.chance(0.5):
        return Value(b.given((b.numbers().uniform(-1, 1, x.shape) + specks).astype(x.dtype)))
    given = b.given(specks.astype(x.dtype))
    return replace(x, array=x.array + given if b.chance(0.5) else jnp.where(given == 0, x.array, given))


def _show(b: Builder, x: Value, result: Value) -> Value:
    """The program goes on with `x`, or with what is finite of the result."""
    if b.chance(0.5):
        return showing(x, result)
    return showing(replace(result, array=jnp.where(jnp.isfinite(result.array), result.array, 0)), result)


def _weighted_sum(b: Builder, x: Value) -> Value:
    axis = b.below(x.rank)
    weights = b.weights(x, tuple(extent if n == axis else 1 for n, extent in enumerate(x.shape)), x.shape[axis])
    return computed((x.array * weights).sum(axis), x, bound=3)


def _as_images(b: Builder, x: Value) -> Value:
    return products.convolution(b, replace(x, array=x.array[None]) if x.rank == 2 else x)


MOVES: list[Apply] = [movement.transpose, movement.transpose, movement.reverse, movement.roll, movement.pad]
# An infinity keeps its sign through these, or takes that of an input. That of a computed factor could be luck.
LINEAR: list[Apply] = [
    *[products.matmul_by_weights] * 6,
    *[_as_images, _weighted_sum, movement.transpose] * 2,
    *[movement.gather, movement.scatter, reductions.reduce, reductions.cumulative, reductions.pool],
]
# A NaN stays one, whatever it meets.
NONLINEAR: list[Apply] = [elementwise.smooth, elementwise.arithmetic, masks.select, reductions.normalise]


def carry_non_finite(b: Builder, x: Value) -> Value:
    has_infinities = b.chance(0.5)
    value = _spoiled(b, operand(b, x, b.choose(FLOATS)), NON_FINITE if has_infinities else [np.nan])
    if b.chance(0.3):
        value = b.choose(MOVES if has_infinities else MOVES + NONLINEAR)(b, value)
    blocks = [products.attend, control.layers] if value.rank <= 3 and not has_infinities else []
    return _show(b, x, b.choose(LINEAR + blocks)(b, value))


def scatter_non_finite(b: Builder, x: Value) -> Value:
    """Some updates are dropped, and may then hold anything."""
    dtype, numbers = b.choose(FLOATS), b.numbers()
    dest = operand(b, x, dtype) if b.chance(0.7) else b.input(matrix_shape(b)[:1], dtype)
    axis = b.choose([0, 0, b.below(dest.rank)])
    places = dest.shape[axis]
    count = max(1, min(b.extent(), 2 * places))
    shape = (*dest.shape[:axis], count, *dest.shape[axis + 1 :])
    indices = np.where(numbers.random(count) < 0.2, places + 1, numbers.integers(0, places, count))

    updates = numbers.uniform(-0.5, 0.5, shape)
    if b.chance(0.7):
        updates += _specks(b, shape, NON_FINITE)
    if b.chance(0.6):
        np.moveaxis(updates, axis, 0)[indices >= places] = b.choose(NON_FINITE)
    ids = b.given(indices.astype(np.int32))
    if b.chance(0.3) and axis == 0:
        array = jax.ops.segment_sum(b.given(updates.astype(dtype)), ids, places)
    else:
        added = -np.inf if b.chance(0.2) else b.given(updates.astype(dtype))
        array = dest.array.at[(*[slice(None)] * axis, ids)].add(added, mode="drop")
    return _show(b, x, computed(array, dest, bound=dest.bound + 2))
