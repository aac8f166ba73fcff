"""Ops that move elements, to places that are fixed or that depend on data."""

import math
from functools import partial

import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Shape, Value, canonical, computed, moved
from generator.ops import exact, filled, integer, op, ordered, rank, summable
from generator.spelling import custom_call


def _with(shape: Shape, axis: int, *extents: int) -> Shape:
    return (*shape[:axis], *extents, *shape[axis + 1 :])


def _beside(x: Value, axis: int) -> int:
    return math.prod(_with(x.shape, axis))


def _box(b: Builder, x: Value) -> Shape:
    return tuple(b.choose([extent, extent, 1, 1 + b.below(extent)]) if extent else 0 for extent in x.shape)


@op(rank(2), weight=3)
def transpose(b: Builder, x: Value) -> Value:
    return moved(x.array.transpose(b.rng.sample(range(x.rank), x.rank)), x)


@op(rank(1), weight=3)
def reshape(b: Builder, x: Value) -> Value:
    """Merges some neighbouring dimensions, and may split them again at another place."""
    first = b.below(x.rank)
    last = min(x.rank, first + 1 + b.below(3))
    size = math.prod(x.shape[first:last])
    factor = b.choose([factor for factor in range(1, min(size or 3, 512) + 1) if size % factor == 0])
    middle = b.choose([(size,), (factor, size // factor), (size // factor, factor)]) if x.rank < 5 else (size,)
    return moved(x.array.reshape(*x.shape[:first], *middle, *x.shape[last:]), x)


@op(rank(0, 3), weight=2)
def broadcast(b: Builder, x: Value) -> Value:
    axis = b.below(x.rank + 1)
    shape = (*x.shape[:axis], b.extent(x.array.size), *x.shape[axis:])
    return moved(lax.broadcast_in_dim(x.array, shape, [kept for kept in range(x.rank + 1) if kept != axis]), x)


@op(rank(1), weight=2)
def strided_slice(b: Builder, x: Value) -> Value:
    sizes = _box(b, x)
    starts = [b.below(extent - size + 1) for extent, size in zip(x.shape, sizes, strict=True)]
    strides = [b.choose([1, 1, 1, 2, 3]) for _ in sizes]
    return moved(lax.slice(x.array, starts, np.add(starts, sizes).tolist(), strides), x)


@op(rank(1), keeps_type=True)
def reverse(b: Builder, x: Value) -> Value:
    return moved(lax.rev(x.array, b.some_axes(x.rank)), x)


@op(rank(1), keeps_type=True)
def roll(b: Builder, x: Value) -> Value:
    axis = b.below(x.rank)
    return moved(jnp.roll(x.array, b.below(x.shape[axis]), axis), x)


@op(rank(1))
def concatenate(b: Builder, x: Value) -> Value:
    axis = b.below(x.rank)
    other = b.input(_with(x.shape, axis, b.extent(_beside(x, axis))), x.dtype)
    parts = b.rng.sample([x, b.choose([other, b.partner(x)])], 2)
    return moved(lax.concatenate([part.array for part in parts], axis), *parts)


@op(rank(1))
def pad(b: Builder, x: Value) -> Value:
    padding = [(0, 0, 0)] * x.rank
    for axis in {b.below(x.rank), b.below(x.rank)}:
        padding[axis] = (max(b.below(5) - 1, 1 - x.shape[axis]), b.below(4), b.choose([0, 0, 1]))
    filler = b.input((), x.dtype)
    return moved(lax.pad(x.array, filler.array if b.chance(0.5) else jnp.zeros((), x.dtype), padding), x, filler)


@op(rank(1))
def dynamic_slice(b: Builder, x: Value) -> Value:
    return moved(lax.dynamic_slice(x.array, [b.indices((), extent) for extent in x.shape], _box(b, x)), x)


@op(rank(1), keeps_type=True)
def dynamic_update(b: Builder, x: Value) -> Value:
    update = b.input(_box(b, x), x.dtype)
    starts = [b.indices((), extent) if b.chance(0.6) else np.int32(0) for extent in x.shape]
    return moved(lax.dynamic_update_slice(x.array, update.array, starts), x, update)


@op(rank(1, 4), filled, weight=1.5)
def gather(b: Builder, x: Value) -> Value:
    axis = b.below(x.rank)
    count = b.extent(_beside(x, axis))
    if b.chance(0.3):
        indices = b.indices(_with(x.shape, axis, count), x.shape[axis])
        return moved(jnp.take_along_axis(x.array, indices, axis, mode="clip"), x)
    indices = b.indices((count,), x.shape[axis])
    return moved(jnp.take(x.array, indices, axis, mode=b.choose(["clip", "fill"]), fill_value=0), x)


@op(rank(2, 4), filled, weight=0.5)
def gather_boxes(b: Builder, x: Value) -> Value:
    """Each index has two coordinates."""
    axes, sizes = b.rng.sample(range(x.rank), 2), _box(b, x)
    indices = b.indices((b.extent(math.prod(sizes)), 2), max(x.shape[axis] for axis in axes))
    numbers = lax.GatherDimensionNumbers(tuple(range(1, x.rank + 1)), (), tuple(axes))
    return moved(lax.gather(x.array, indices, numbers, sizes, mode="clip"), x)


@op(integer, rank(0, 3))
def look_up(b: Builder, x: Value) -> Value:
    """Computed indices choose the rows of a table."""
    rows = max(1, b.extent())
    table = b.input((rows, b.extent(max(rows, x.array.size))), b.dtype())
    return Value(table.array.at[x.array.astype(np.int32) % rows].get(mode="clip"))


@op(rank(1), filled, weight=1.5, keeps_type=True)
def scatter(b: Builder, x: Value) -> Value:
    kinds = ["set", *["add", "add"] * summable(x), *["max", "min"] * ordered(x), *["mul"] * integer(x)]
    axis, kind = b.below(x.rank), b.choose(kinds)
    count = min(b.extent(), x.shape[axis])
    # Which of two updates to one place is kept is not defined.
    indices = b.input((count,), np.int32, among=range(x.shape[axis] + 2), distinct=kind == "set").array
    updates = b.input(_with(x.shape, axis, count), x.dtype)
    result = getattr(x.array.at[(*[slice(None)] * axis, indices)], kind)(updates.array, mode="drop")
    return computed(result, x, bound=x.bound + 3) if kind == "add" else moved(result, x, updates)


@op(rank(1), exact, ordered, weight=0.7)
def sort(b: Builder, x: Value) -> Value:
    axis, passenger = b.below(x.rank), b.partner(x)
    keys, passengers = lax.sort([x.array, passenger.array], axis, is_stable=True)
    return b.choose([moved(keys, x), moved(passengers, passenger)])


@op(rank(1), exact, ordered, weight=0.7)
def top_k(b: Builder, x: Value) -> Value:
    k = min(x.shape[-1], b.rng.choices([1, 2, 3, 9], [4, 4, 2, 1])[0])
    greatest = partial(lax.top_k, k=k)
    if b.chance(0.3):
        target = b.choose(["AwsNeuronTopK", "TopK", "mhlo.topk"])
        return moved(b.choose(custom_call(target, greatest, canonical(x), config=k)), x)
    return moved(b.choose(greatest(canonical(x))), x)
