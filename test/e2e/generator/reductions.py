"""Ops that combine many elements. Sums of floats are scaled, so that they stay near 1."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import LARGEST_BOUND, Builder, Value, computed, moved
from generator.ops import bits, exact, integer, number, op, rank, real

# The reference executor multiplies one element at a time.
MULTIPLICATIONS_PER_ELEMENT = 64


def _axes(b: Builder, x: Value) -> tuple[int, ...]:
    return tuple({b.below(x.rank), *(b.some_axes(x.rank) if b.chance(0.3) else [])})


def _sum(add: Callable[[jax.Array], jax.Array], x: Value, terms: int) -> Value:
    """A running total in 16 bits soon stops growing, and how soon depends on the order."""
    if integer(x):
        return Value(add(x.array))
    return computed((add(x.array.astype(jnp.promote_types(x.dtype, np.float32))) / terms).astype(x.dtype), x)


def _new_extent(b: Builder, kept: int, contracted: int) -> int:
    return b.extent(max(kept, contracted, kept * contracted // MULTIPLICATIONS_PER_ELEMENT))


def _weights(b: Builder, x: Value, shape: tuple[int, ...], contracted: int) -> jax.Array:
    return b.input(shape, x.dtype, scale=contracted**-0.5 / x.bound).array


@op(rank(1), number, weight=3)
def reduce(b: Builder, x: Value) -> Value:
    axes, keep = _axes(b, x), b.chance(0.3)
    if b.chance(0.4):
        return moved((jnp.max if b.chance(0.5) else jnp.min)(x.array, axes, keepdims=keep), x)
    terms = math.prod(x.shape[axis] for axis in axes)
    return _sum(lambda array: jnp.sum(array, axes, array.dtype, keepdims=keep), x, terms)


@op(rank(1), bits)
def reduce_bits(b: Builder, x: Value) -> Value:
    return Value(b.choose([lax.reduce_and, lax.reduce_or, lax.reduce_xor])(x.array, _axes(b, x)))


@op(rank(1), exact, number)
def position_of_extreme(b: Builder, x: Value) -> Value:
    return Value(b.choose([lax.argmax, lax.argmin])(x.array, b.below(x.rank), np.int32))


@op(rank(1), real, weight=3, keeps_type=True)
def normalise(b: Builder, x: Value) -> Value:
    axis, array = b.choose([-1, -1, b.below(x.rank)]), x.array
    if b.chance(0.5):
        return computed(jax.nn.softmax(array, axis), x, bound=1)
    if b.chance(0.5):
        array = array - array.mean(axis, keepdims=True)
    return computed(array * lax.rsqrt((array * array).mean(axis, keepdims=True) + 1), x, bound=LARGEST_BOUND)


@op(rank(1), number, keeps_type=True)
def cumulative(b: Builder, x: Value) -> Value:
    axis, backwards = b.below(x.rank), b.chance(0.3)
    if b.chance(0.3):
        return moved(b.choose([lax.cummax, lax.cummin])(x.array, axis, backwards), x)
    return _sum(lambda array: lax.cumsum(array, axis, backwards), x, x.shape[axis])


@op(rank(1), real)
def pool(b: Builder, x: Value) -> Value:
    window = [min(extent, b.choose([1, 1, 2, 3])) for extent in x.shape]
    strides, padding = [1 + b.below(size) for size in window], b.choose(["SAME", "VALID"])

    def slide(array: jax.Array, identity: float, combine: Any) -> Any:
        return lax.reduce_window(array, np.array(identity, array.dtype), combine, window, strides, padding)

    if b.chance(0.5):
        return moved(slide(x.array, -np.inf, lax.max), x)
    return _sum(lambda array: slide(array, 0, lax.add), x, math.prod(window))


@op(rank(2, 4), exact, lambda x: x.dtype == np.float32, weight=0.5, keeps_type=True)
def gradient_of_max_pool(b: Builder, x: Value) -> Value:
    window = [min(extent, b.choose([1, 2, 3])) for extent in x.shape]
    strides = [1 + b.below(size) for size in window]
    pooled, pull_back = jax.vjp(lambda a: lax.reduce_window(a, -np.inf, lax.max, window, strides, "SAME"), x.array)
    return computed(pull_back(b.input(pooled.shape, x.dtype).array)[0], x, bound=2 * math.prod(window))


@op(rank(1, 4), number, weight=5)
def matmul_by_weights(b: Builder, x: Value) -> Value:
    roles = [b.choose(["free", "free", "free", "batch", "contracted"]) for _ in x.shape]
    roles[b.choose([-1, b.below(x.rank)])] = "contracted"
    shared = [axis for axis, role in enumerate(roles) if role != "free"]
    contracted = math.prod(extent for extent, role in zip(x.shape, roles, strict=True) if role == "contracted")
    kept, weights_so_far = x.array.size // contracted, math.prod(x.shape[axis] for axis in shared)
    extents = (*x.shape, min(_new_extent(b, kept, contracted), max(1, b.recipe.elements // weights_so_far)))

    labels = b.rng.sample([*shared, x.rank], len(shared) + 1)
    weights = _weights(b, x, tuple(extents[label] for label in labels), contracted)
    results = [*(axis for axis, role in enumerate(roles) if role != "contracted"), x.rank]
    operands = b.rng.sample([(x.array, list(range(x.rank))), (weights, labels)], 2)
    wider = np.float32 if real(x) and x.dtype.itemsize == 2 and b.chance(0.3) else x.dtype
    return computed(jnp.einsum(*operands[0], *operands[1], results, preferred_element_type=wider), x, bound=3)


@op(rank(2, 3), real, weight=2, keeps_type=True)
def attend(b: Builder, x: Value) -> Value:
    """Both operands of each product are computed."""
    length = _new_extent(b, x.array.size // x.shape[-1], x.shape[-1])
    keys, values = x.array[..., :length, :], b.partner(x)
    scores = jnp.einsum("...qd,...kd->...qk", x.array, keys) / (x.shape[-1] * x.bound)
    if b.chance(0.5):
        scores = jnp.where(
            jnp.tri(scores.shape[-2], scores.shape[-1], dtype=bool), scores, -1e4 if x.dtype == np.float16 else -1e30
        )
    return computed(jax.nn.softmax(scores) @ values.array[..., :length, :], x, values)


@op(rank(3, 4), real, weight=3)
def convolution(b: Builder, x: Value) -> Value:
    spatial = "HW"[: x.rank - 2]
    image, kernel = b.choose([(f"N{spatial}C", f"{spatial}IO"), (f"NC{spatial}", f"OI{spatial}")])
    channels = x.shape[image.index("C")]
    groups = b.choose([1, 1, 1, channels, math.gcd(channels, 2)])
    sizes = {name: b.choose([1, 2, 3, 3]) for name in spatial} | {"I": channels // groups}
    contracted = math.prod(sizes.values())
    sizes["O"] = groups * max(1, _new_extent(b, x.array.size // channels, contracted) // groups)
    result = lax.conv_general_dilated(
        x.array,
        _weights(b, x, tuple(sizes[name] for name in kernel), contracted),
        window_strides=[b.choose([1, 1, 2]) for _ in spatial],
        padding=[(sizes[name] - 1, sizes[name] - 1 + b.below(2)) for name in spatial],
        lhs_dilation=[b.choose([1, 1, 1, 1, 2]) for _ in spatial],
        rhs_dilation=[b.choose([1, 1, 1, 2]) for _ in spatial],
        dimension_numbers=(image, kernel, image),
        feature_group_count=groups,
    )
    return computed(result, x, bound=3)


@op(rank(1), lambda x: x.dtype == np.float32 and x.shape[-1] < 64, weight=0.3)
def spectrum(b: Builder, x: Value) -> Value:
    transformed = b.choose([jnp.fft.fft, jnp.fft.rfft])(x.array)
    return computed(b.choose([jnp.real, jnp.imag, jnp.abs])(transformed) / x.shape[-1], x)
