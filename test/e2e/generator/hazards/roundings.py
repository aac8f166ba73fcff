"""Roundings and overflows that a compile may not skip."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Value
from generator.hazards.operands import (
    HALVES,
    matrix_shape,
    operand,
    part_of,
    rearrangement,
    short_extent,
    showing,
    whole_numbers,
)
from generator.ops import Function


def round_on_request(b: Builder, x: Value) -> Value:
    """One op on exact operands has one rounded result, and what follows here is exact."""
    (rows, columns), dtype = matrix_shape(b), b.choose(HALVES)
    shape, limits = (rows, columns), jnp.finfo(dtype)

    def factor(shape: tuple[int, ...], dtype: jax.typing.DTypeLike) -> jax.Array:
        return b.given(b.numbers().uniform(0.25, 2, shape).astype(dtype))

    def product() -> jax.Array:
        depth, given = short_extent(b, rows, columns), b.choose([dtype, np.float32])
        lhs, rhs = whole_numbers(b, (rows, depth), given, 60), whole_numbers(b, (depth, columns), given, 60)
        # Scaled by a power of two, the sums are still exact in f32, and stay inside f16.
        return (lhs / 64 @ rhs).astype(dtype)

    def reduce_precision(array: jax.Array) -> jax.Array:
        return lax.reduce_precision(array, limits.nexp, limits.nmant)

    insist, move = b.choose([lax.optimization_barrier, lax.optimization_barrier, reduce_precision]), rearrangement(b)
    if b.chance(0.2):
        # The value is uncertain, but not that it fits its type.
        wide = insist(move(operand(b, x, dtype).array * 0.3 + 2)).astype(np.float32)
        return showing(x, Value(lax.bitcast_convert_type(wide, np.uint32) % (1 << (23 - limits.nmant))))
    producers: list[Function] = [
        lambda: factor(shape, dtype) + 256,
        lambda: factor(shape, dtype) * factor(part_of(b, shape), dtype),
        lambda: factor(shape, np.float32).astype(dtype),
        product,
    ]
    rounded = insist(move(b.choose(producers)()))
    return showing(x, Value(rounded.astype(np.float32) * 2 - 512))


def look_for_overflow(b: Builder, x: Value) -> Value:
    """As loss scaling does. Each result lies far below the largest f16, or far above it."""
    (rows, columns), numbers = matrix_shape(b), b.numbers()
    is_large = numbers.random(part_of(b, (rows, 1))) < b.choose([0.02, 0.5])
    is_large.flat[b.below(is_large.size)] = True

    def scaled(width: int, small: float) -> jax.Array:
        return b.given((numbers.uniform(1, 1.5, (rows, width)) * np.where(is_large, 400, small)).astype(np.float16))

    def weights(*shape: int) -> jax.Array:
        return b.given(numbers.uniform(200, 300, shape).astype(np.float16))

    depth = short_extent(b, rows, columns)
    producers: list[Function] = [
        lambda: scaled(columns, 1) * weights(columns),
        lambda: scaled(columns, 1) * 200 + scaled(columns, 1),
        lambda: jnp.exp(scaled(columns, 1) / 16),
        lambda: (scaled(columns, 1).astype(np.float32) * -1024).astype(np.float16),
        lambda: (scaled(columns, 1 / columns).astype(np.float32) * 200).sum(1).astype(np.float16),
        *[lambda: scaled(depth, 1 / depth) @ weights(depth, columns)] * 2,
    ]
    unscalings: list[Function] = [lambda t: t, lambda t: t / 1024, *[lambda t: t.astype(np.float32) / 1024] * 2]
    seen = rearrangement(b)(b.choose(unscalings)(b.choose(producers)()))
    finite = jnp.isfinite(seen) if b.chance(0.75) else ~jnp.isinf(seen)
    return showing(x, Value(b.choose([finite, finite.all(-1), finite.all()])))
