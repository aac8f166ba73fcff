"""Layers that the compiler takes apart or puts together in a way of its own, at sizes where it does."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Value, computed, moved
from generator.hazards.operands import FLOATS, matrix_shape, short_extent, showing, whole_numbers
from generator.ops import Function


def run_recurrence(b: Builder, x: Value) -> Value:
    """More trips than are joined into one, and often a few left over. Whole numbers keep every trip exact."""
    trips, width = b.choose([2, 5, 31, 33, 64, 67, 100]), max(1, min(b.extent(128), 200))
    dtype, states = b.choose([np.float32, np.int32]), b.choose([1, 3, 16])
    rows, mixer = whole_numbers(b, (trips, width), dtype, 3), whole_numbers(b, (trips, states), dtype, 2)
    start = whole_numbers(b, (width, states), dtype, 3)

    def step(state: jax.Array, now: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        following = jnp.clip(now[0][:, None] * now[1] - state, -9, 9)
        return following, following @ now[1]

    if b.chance(0.6):
        return showing(x, *map(Value, lax.scan(step, start, (rows, mixer), reverse=b.chance(0.4))))

    # A row may lie past the end, or be one that an earlier trip wrote.
    first, offset, reads_back = b.below(3), b.choose([0, 0, 1, -1]), b.chance(0.3)
    along = b.below(2)
    given = jnp.moveaxis(rows, 0, along)

    def trip(number: jax.Array, table: jax.Array) -> jax.Array:
        row = lax.dynamic_slice_in_dim(
            table if reads_back else given, number + offset, 1, along, allow_negative_indices=False
        )
        return lax.dynamic_update_slice_in_dim(table, row + 1, number, along, allow_negative_indices=False)

    return showing(x, Value(lax.fori_loop(first, trips + b.below(2), trip, given * 2)))


def route_to_experts(b: Builder, x: Value) -> Value:
    """Groups may be empty, leave rows over, reach past the last row, or have a negative size."""
    rows, groups, numbers = b.choose([3, 700, 1100, 1100]), b.choose([3, 20, 33]), b.numbers()
    # Smaller matrices are all multiplied by every row.
    depth, columns, dtype = b.choose([130, 250]), b.choose([3, 9]), b.choose([*FLOATS, np.int32])
    tokens, weights = whole_numbers(b, (rows, depth), dtype, 1), whole_numbers(b, (groups, depth, columns), dtype, 1)
    chosen = numbers.integers(0, b.choose([1, groups, groups, groups + 1]), rows)
    if b.chance(0.5):
        sizes = jnp.bincount(b.given(chosen.astype(np.int32)), length=groups).astype(np.int32)
    else:
        extra = numbers.integers(b.choose([0, 0, -2]), b.choose([1, 3]), groups)
        sizes = b.given((np.bincount(chosen, minlength=groups)[:groups] + extra).astype(np.int32))
    return showing(x, Value(lax.ragged_dot(tokens, weights, sizes)))


def dequantise(b: Builder, x: Value) -> Value:
    dtype, numbers, (depth, columns) = b.choose(FLOATS), b.numbers(), matrix_shape(b)
    ways: list[Function] = [
        lambda: b.given(numbers.integers(-128, 128, (depth, columns), np.int8)).astype(dtype) / 128,
        lambda: (b.given(numbers.integers(0, 256, (depth, columns), np.uint8)).astype(dtype) - 128) / 128,
        lambda: b.given(numbers.uniform(-1, 1, (depth, columns)).astype(jnp.float8_e4m3fn)).astype(dtype),
        lambda: (_unpacked(b.given(numbers.integers(0, 256, (depth, columns), np.uint8))).astype(dtype) - 8) / 8,
    ]
    weights = b.choose(ways)()
    along = b.choose([(1, weights.shape[1])] * 3 + [(depth, 1), (1, 1)])
    scaled = weights * b.given((numbers.uniform(0.5, 1, along) * depth**-0.5).astype(dtype))
    rows = b.input((short_extent(b, *weights.shape), depth), dtype)
    return computed(rows.array @ scaled if b.chance(0.6) else (scaled.T @ rows.array.T).T, rows, bound=3)


def _unpacked(pairs: jax.Array) -> jax.Array:
    return jnp.stack([pairs & 15, pairs >> 4], -1).reshape(pairs.shape[0], -1)


def interleave(b: Builder, x: Value) -> Value:
    rows, run = b.choose([512, 520, 1031]), b.choose([1, 1, 2, 3, 16])
    sources = [b.input((rows, run), b.choose([x.dtype, np.float32]) if x.is_float else x.dtype)]
    sources += [b.partner(sources[0], exact=True) for _ in range(b.choose([1, 1, 2, 3]))]
    joins: list[Function] = [jnp.stack, jnp.concatenate]
    joined = b.choose(joins)([source.array for source in sources], b.choose([1, -1]))
    return moved(b.choose([joined, joined, joined.T, joined.reshape(-1), joined[:, ::-1]]), *sources)


def slide_window(b: Builder, x: Value) -> Value:
    """Depthwise filters, few channels, patches and large pools, on images that are worth the trouble."""
    dtype, side, window = b.choose(FLOATS), b.choose([12, 16, 23, 32]), b.choose([2, 3, 4, 5, 7])
    channels, stride = b.choose([1, 3, 4, 20, 130]), b.choose([1, 1, 2, window])
    batch = max(1, min(b.choose([1, 2, 5]), b.room(channels * side * side)))
    images, padding = b.input((batch, channels, side, side), dtype), b.choose(["SAME", "VALID"])
    if b.chance(0.25):
        start, fold = b.choose([(-np.inf, lax.max), (np.inf, lax.min)])
        sizes = (1, 1, window + 4, window + 3), (1, 1, stride, 1)
        return moved(lax.reduce_window(images.array, np.array(start, dtype), fold, *sizes, padding), images)
    groups = channels if b.chance(0.5) else 1
    shape = (channels if groups > 1 else b.choose([8, 40]), channels // groups, window, window)
    filters = b.weights(images, shape, math.prod(shape[1:]))
    result = lax.conv_general_dilated(images.array, filters, (stride, stride), padding, feature_group_count=groups)
    return computed(result.transpose(0, 2, 3, 1) if b.chance(0.3) else result, images, bound=3)


def stream_short_rows(b: Builder, x: Value) -> Value:
    """A cache whose rows are short, so that each partition takes several, as both factors of an attention."""
    dtype, width, length = b.choose(FLOATS), b.choose([16, 64, 128]), b.choose([512, 1024, 1536, 4096])
    queries = b.input((b.choose([1, 4, 130]), width), dtype)
    keys, values = b.weights(queries, (length, width), width), b.input((length, width), dtype)
    scores = queries.array @ keys.T
    if b.chance(0.3):
        return computed(scores, queries, bound=3)
    return computed(jax.nn.softmax(scores * 4) @ values.array, queries, values, bound=2)
