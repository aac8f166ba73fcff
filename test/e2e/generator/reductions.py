"""Ops that combine many elements. Sums of floats are scaled, so that they stay near 1."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import LARGEST_BOUND, Builder, Value, computed, moved
from generator.ops import bits, complex_valued, exact, filled, integer, op, ordered, rank, real, summable
from generator.spelling import custom_call


def _axes(b: Builder, x: Value) -> tuple[int, ...]:
    return tuple({b.below(x.rank), *(b.some_axes(x.rank) if b.chance(0.3) else [])})


def _sum(add: Callable[[jax.Array], jax.Array], x: Value, terms: int) -> Value:
    """A running total in 16 bits soon stops growing, and how soon depends on the order."""
    if integer(x):
        return Value(add(x.array))
    return computed((add(x.array.astype(jnp.promote_types(x.dtype, np.float32))) / max(1, terms)).astype(x.dtype), x)


@op(rank(1), summable, weight=3)
def reduce(b: Builder, x: Value) -> Value:
    axes, keep = _axes(b, x), b.chance(0.3)
    if b.chance(0.4) and not complex_valued(x):
        extreme = jnp.max if b.chance(0.5) else jnp.min
        return moved(extreme(x.array, axes, keepdims=keep, initial=None if filled(x) else 1), x)
    if b.chance(0.15) and integer(x):
        return Value(lax.reduce_prod(x.array | 1, axes))
    terms = math.prod(x.shape[axis] for axis in axes)
    return _sum(lambda array: jnp.sum(array, axes, array.dtype, keepdims=keep), x, terms)


@op(rank(1), bits)
def reduce_bits(b: Builder, x: Value) -> Value:
    return Value(b.choose([lax.reduce_and, lax.reduce_or, lax.reduce_xor])(x.array, _axes(b, x)))


@op(rank(1), filled, exact, ordered)
def position_of_extreme(b: Builder, x: Value) -> Value:
    target, find = b.choose([("AwsNeuronArgMax", lax.argmax), ("AwsNeuronArgMin", lax.argmin)])
    axis = b.below(x.rank)
    position = partial(find, axis=axis, index_dtype=np.int32)
    return Value(custom_call(target, position, x.array, config=axis) if b.chance(0.2) else position(x.array))


@op(rank(1), real, weight=3, keeps_type=True)
def normalise(b: Builder, x: Value) -> Value:
    axis, array = b.choose([-1, -1, b.below(x.rank)]), x.array
    if b.chance(0.5):
        return computed(jax.nn.softmax(array, axis), x, bound=1)
    if b.chance(0.5):
        array = array - array.mean(axis, keepdims=True)
    return computed(array * lax.rsqrt((array * array).mean(axis, keepdims=True) + 1), x, bound=LARGEST_BOUND)


@op(rank(1), summable, keeps_type=True)
def cumulative(b: Builder, x: Value) -> Value:
    axis, backwards = b.below(x.rank), b.chance(0.3)
    if b.chance(0.3) and not complex_valued(x):
        return moved(b.choose([lax.cummax, lax.cummin])(x.array, axis, backwards), x)
    return _sum(lambda array: lax.cumsum(array, axis, backwards), x, x.shape[axis])


@op(rank(1), filled, real)
def pool(b: Builder, x: Value) -> Value:
    window = [min(extent, b.choose([1, 1, 2, 3])) for extent in x.shape]
    strides, padding = [1 + b.below(size) for size in window], b.choose(["SAME", "VALID"])

    # A window with gaps could hold nothing but padding.
    dilation = [
        b.choose([1, 1, 2]) if padding == "VALID" and extent >= 2 * size else 1
        for extent, size in zip(x.shape, window, strict=True)
    ]

    def slide(array: jax.Array, identity: float, combine: Any) -> Any:
        return lax.reduce_window(
            array, np.array(identity, array.dtype), combine, window, strides, padding, None, dilation
        )

    if b.chance(0.5):
        return moved(slide(x.array, -np.inf, lax.max), x)
    return _sum(lambda array: slide(array, 0, lax.add), x, math.prod(window))


@op(rank(2, 4), filled, exact, lambda x: x.dtype == np.float32, weight=0.5, keeps_type=True)
def gradient_of_max_pool(b: Builder, x: Value) -> Value:
    window = [min(extent, b.choose([1, 2, 3])) for extent in x.shape]
    strides = [1 + b.below(size) for size in window]
    pooled, pull_back = jax.vjp(lambda a: lax.reduce_window(a, -np.inf, lax.max, window, strides, "SAME"), x.array)
    return computed(pull_back(b.input(pooled.shape, x.dtype).array)[0], x, bound=2 * math.prod(window))
