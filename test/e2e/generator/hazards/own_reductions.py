"""Values that meet their own maximum or minimum.

Which element is the largest may depend on rounding. But a value has one value, so some element is.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator import elementwise, movement, reductions
from generator.builder import Builder, Value, computed
from generator.hazards.operands import (
    FLOATS,
    HALVES,
    matrix_shape,
    operand,
    part_of,
    short_extent,
    showing,
    whole_numbers,
)
from generator.ops import Apply, Function

Consumer = Callable[[Builder, Value, int], Value]


def _chain(b: Builder, x: Value, dtype: Any) -> Value:
    source = operand(b, x, np.float32 if b.chance(0.15) else dtype)
    array = source.array / source.bound if source.bound > 2 else source.array
    links: list[Function] = [
        lambda array: array * 0.3,
        lambda array: array * b.input(part_of(b, array.shape), array.dtype, scale=0.6).array,
        lambda array: array + b.input(part_of(b, array.shape), array.dtype, scale=0.4).array,
        lambda array: array / (abs(b.input((), array.dtype).array) + 1),
        lax.tanh,
        jax.nn.silu,
    ]
    for _ in range(1 + b.below(3)):
        array = b.choose(links)(array)
    return computed(array.astype(dtype), source, bound=4)


def _scaled(b: Builder, x: Value, dtype: Any) -> Value:
    """It is cheap, so each kernel that needs it computes it again. A row that overflows SBUF takes several kernels."""
    rows = b.choose([1, 2, 3])
    shape = (rows, 2 * b.room(rows) - b.choose([0, 0, 1])) if b.chance(0.4) else matrix_shape(b)
    # The extremes of many uniform numbers are the ends of their range, whose products seldom need rounding.
    source = Value(b.given(b.numbers().normal(0, 0.35, shape).astype(dtype)))
    factor = 0.3 if b.chance(0.7) else b.input((), dtype).array
    return computed(source.array * factor, source, bound=2.5)


def _product(b: Builder, x: Value, dtype: Any) -> Value:
    rows, columns = matrix_shape(b)
    lhs = b.input((rows, short_extent(b, rows, columns)), dtype)
    array = lhs.array @ b.weights(lhs, (lhs.shape[1], columns), lhs.shape[1])
    if b.chance(0.6):
        array += b.input(part_of(b, array.shape), dtype).array
    return computed(jax.nn.relu(array) if b.chance(0.15) else array, lhs, bound=4)


def _extreme(b: Builder) -> Function:
    options: list[Function] = [jnp.max, jnp.max, jnp.min]
    return b.choose(options)


def _is_attained(b: Builder, t: Value, axis: int) -> Value:
    axes = axis if b.chance(0.8) else None
    hits = t.array == _extreme(b)(t.array, axes, keepdims=True)
    return Value(hits.any(axes) if b.chance(0.5) else hits.sum(axes, np.int32) >= 1)


def _is_not_exceeded(b: Builder, t: Value, axis: int) -> Value:
    return Value(t.array > t.array.max(axis, keepdims=True))


def _distance_from_least(b: Builder, t: Value, axis: int) -> Value:
    axes = axis if b.chance(0.7) else None
    distance = t.array - t.array.min(axes, keepdims=True)
    return Value(distance.min(axes) if b.chance(0.5) else jnp.isnan(jnp.sqrt(distance)))


def _gradient_of_extreme(b: Builder, t: Value, axis: int) -> Value:
    """Ties share the gradient. JAX counts them in the tensor's own type, so its sum is only roughly 1."""
    extreme = _extreme(b)
    found, pull_back = jax.vjp(lambda array: extreme(array, axis), t.array)
    gradient = pull_back(jnp.ones_like(found))[0]
    return Value(jnp.isnan(gradient) if b.chance(0.5) else gradient.astype(np.float32).sum(axis) > 0.5)


def _pool(b: Builder, t: Value) -> Function:
    window = [min(extent, b.choose([1, 2, 2, 3])) for extent in t.shape]
    strides = window if b.chance(0.6) else [1 + b.below(size) for size in window]
    padding = b.choose(["SAME", "VALID"])
    return lambda array: lax.reduce_window(array, np.array(-np.inf, t.dtype), lax.max, window, strides, padding)


def _gradient_of_pool(b: Builder, t: Value, axis: int) -> Value:
    """Each window hands its one to some element."""
    pooled, pull_back = jax.vjp(_pool(b, t), t.array)
    return Value(pull_back(jnp.ones_like(pooled))[0].astype(np.int32).sum(dtype=np.int32))


def _cold_softmax(b: Builder, t: Value, axis: int) -> Value:
    coldness = 1e3 if t.dtype == np.float16 else b.choose([1e4, 1e5])
    scores = t.array * coldness if b.chance(0.5) else t.array / b.given(np.array(1 / coldness, t.dtype))
    if b.chance(0.25):
        return computed(jax.nn.logsumexp(scores, axis) / coldness, t)
    weights = jax.nn.softmax(scores, axis)
    if b.chance(0.6):
        return computed(weights.sum(axis), t)
    # The rows that are weighed are all the same, so it does not matter which one wins.
    row = b.numbers().uniform(-1, 1, min(8, b.room(t.shape[axis])))
    values = b.given(np.tile(row, (t.shape[axis], 1)).astype(t.dtype))
    return computed(jnp.tensordot(weights, values, (axis, 0)), t)


def _is_found_by_position(b: Builder, t: Value, axis: int) -> Value:
    position = jnp.expand_dims(lax.argmax(t.array, axis, np.int32), axis)
    found = jnp.take_along_axis(t.array, position, axis, mode="clip")
    return Value(found == t.array.max(axis, keepdims=True))


def _is_the_same_by_another_road(b: Builder, t: Value, axis: int) -> Value:
    """Each of these consumers is likely to take the value from memory, rounded."""
    roads: list[Function] = [
        lambda array: lax.optimization_barrier(array).max(axis),
        lambda array: jnp.flip(array, axis).max(axis),
        lambda array: lax.cummax(array, axis).max(axis),
        lambda array: array.T.max(t.rank - 1 - axis).T,
    ]
    return Value(b.choose(roads)(t.array) == t.array.max(axis))


CONSUMERS: list[Consumer] = [
    *[_is_attained, _distance_from_least, _gradient_of_extreme, _gradient_of_pool, _cold_softmax] * 2,
    *[_distance_from_least] * 2,
    _is_not_exceeded,
    _is_found_by_position,
    _is_the_same_by_another_road,
]


def meet_own_reduction(b: Builder, x: Value) -> Value:
    t = b.choose([_chain, _scaled, _scaled, _product])(b, x, b.choose([*HALVES, *HALVES, jnp.float32]))
    axes = [*range(t.rank), int(np.argmax(t.shape))]
    shown = [b.choose(CONSUMERS)(b, t, b.choose(axes)) for _ in range(b.choose([1, 1, 1, 2, 3]))]
    # A value that is returned is rounded for all, so most often the program goes on without it.
    return showing(t if b.chance(0.2) and max(t.shape) <= max(b.recipe.extents) else x, *shown)


def _share_gradient_of_extreme(b: Builder, t: Value) -> Value:
    """In f32, so that the count of ties is exact."""
    extreme, axis = _extreme(b), b.below(t.rank)
    found, pull_back = jax.vjp(lambda array: extreme(array.astype(np.float32), axis), t.array)
    return computed(pull_back(jnp.ones_like(found))[0], t, bound=1)


def _route_gradient_of_pool(b: Builder, t: Value) -> Value:
    pooled, pull_back = jax.vjp(_pool(b, t), t.array)
    return Value(pull_back(whole_numbers(b, pooled.shape, t.dtype, 2))[0])


TIE_BREAKERS: list[Apply] = [
    *[_share_gradient_of_extreme, _route_gradient_of_pool, reductions.position_of_extreme] * 2,
    elementwise.rounding,
    movement.sort,
    movement.top_k,
]


def break_ties(b: Builder, x: Value) -> Value:
    """The tensor holds a few multiples of a half, which nothing rounds, so its ties are the same for every compile."""
    (rows, columns), dtype = matrix_shape(b), b.choose(FLOATS)
    if b.chance(0.4):
        depth = min(6, short_extent(b, rows, columns))
        whole = whole_numbers(b, (rows, depth), dtype, 1) @ whole_numbers(b, (depth, columns), dtype, 1)
    else:
        whole = whole_numbers(b, (rows, columns), dtype, 3) + whole_numbers(b, part_of(b, (rows, columns)), dtype, 3)
    t = Value(whole * 0.5, bound=3)
    return showing(t if b.chance(0.3) else x, b.choose(TIE_BREAKERS)(b, t))
