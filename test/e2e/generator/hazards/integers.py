"""Integer work that the engines have no instruction for. Every result must be exact."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Shape, Value
from generator.hazards.operands import matrix_shape, short_extent, showing
from generator.ops import Function

WORDS: list[Any] = [np.int32, np.int32, np.uint32, np.uint32, np.int16, np.uint16, np.int8, np.uint8]
# More would only slow the reference executor.
MOST_WIDE_ROWS, MOST_WIDE_COLUMNS = 140, 300


def _numbers(b: Builder, shape: Shape, dtype: Any) -> np.ndarray:
    """Of every length, and many beside a power of two, where carries and roundings go wrong."""
    numbers, bits = b.numbers(), np.iinfo(dtype).bits
    lengths = numbers.integers(0, bits + 1, shape, np.uint64)
    anywhere = numbers.integers(0, 1 << 64, shape, np.uint64) >> (np.uint64(64) - lengths)
    beside = np.add(np.uint64(1) << lengths, numbers.integers(-2, 2, shape).astype(np.uint64))
    magnitudes = np.where(numbers.random(shape) < 0.5, anywhere, beside)
    return np.asarray(np.where(numbers.random(shape) < 0.3, np.invert(magnitudes), magnitudes).astype(dtype))


def _operand(b: Builder, shape: Shape, dtype: Any) -> jax.Array:
    """One that the compiler knows nothing of, or knows the range of, or knows whole."""
    ways: list[Function] = [
        *[lambda: b.given(_numbers(b, shape, dtype))] * 3,
        lambda: b.given(_numbers(b, shape[-1:], dtype)),
        lambda: b.given(_numbers(b, shape, b.choose(WORDS))).astype(dtype),
        lambda: b.given(_numbers(b, shape, dtype)) & _numbers(b, (), dtype),
        lambda: jnp.clip(b.given(_numbers(b, shape, dtype)), *np.sort(_numbers(b, (2,), dtype))),
        lambda: lax.broadcasted_iota(dtype, shape, b.below(len(shape))),
        *[lambda: _numbers(b, (), dtype)] * 2,
    ]
    return jnp.broadcast_to(b.choose(ways)(), shape)


def divide(b: Builder, x: Value) -> Value:
    shape, dtype = matrix_shape(b), b.choose(WORDS)
    dividend, divisor = _operand(b, shape, dtype), _operand(b, shape, dtype)
    if b.chance(0.3):
        dividend = divisor * _operand(b, shape, dtype) - b.choose([0, 1])
    operations: list[Function] = [lax.div, lax.rem, jnp.floor_divide, jnp.mod]
    return showing(x, *(Value(operation(dividend, divisor)) for operation in b.rng.sample(operations, 2)))


def twiddle_bits(b: Builder, x: Value) -> Value:
    shape, dtype = matrix_shape(b), b.choose(WORDS)
    array = _operand(b, shape, dtype)
    for _ in range(2 + b.below(3)):
        other, bits = _operand(b, shape, dtype), np.iinfo(dtype).bits
        amount = other & (bits - 1) if b.chance(0.3) else jnp.full_like(array, b.below(bits))
        shifts = [lax.shift_right_logical, lax.shift_right_logical, lax.shift_left, lax.shift_right_arithmetic]
        array = b.choose([array ^ other, array | other, array & other, ~array, array + other])
        array = b.choose(shifts)(array, amount) if b.chance(0.6) else array
    return showing(x, Value(array.astype(b.choose([dtype, dtype, np.int32, np.float32]))))


def _wide_step(b: Builder, array: jax.Array) -> jax.Array:
    other, axis = _operand(b, array.shape, array.dtype), b.below(2)
    amount = other % 70 if b.chance(0.5) else jnp.full_like(array, b.choose([1, 31, 32, 33, 63, 64, b.below(64)]))
    compare = b.choose([lax.lt, lax.le, lax.eq, lax.gt])
    plain = [lax.add, lax.sub, lax.mul, lax.min, lax.max, lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor]
    shifts = [lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic]
    folds: list[Function] = [jnp.sum, jnp.max, jnp.min]
    along_rows: list[Function] = [jnp.cumsum, jnp.sort]
    ways: list[Function] = [
        *[lambda: b.choose(plain)(array, other)] * 6,
        *[lambda: b.choose(shifts)(array, amount)] * 2,
        lambda: b.choose([lax.div, lax.rem])(array, other),
        lambda: b.choose([jnp.negative, jnp.abs, jnp.sign, jnp.invert])(array),
        lambda: jnp.where(compare(array, other), array, other + 1),
        lambda: array.astype(b.choose([np.int64, np.uint64, bool, *WORDS])).astype(b.choose([np.int64, np.uint64])),
        lambda: jnp.pad(array.T, 1, constant_values=7)[:-2, 2:],
        lambda: b.choose(folds)(array, axis, keepdims=True) + other,
        lambda: b.choose(along_rows)(array, axis),
        lambda: jnp.take_along_axis(array, other.astype(np.int64), axis, mode="clip"),
        lambda: lax.fori_loop(0, b.below(4), lambda trip, total: total * 3 + trip.astype(total.dtype), array),
        lambda: lax.scan(lambda total, row: (total + row, total), array[0], array[:6])[1],
    ]
    result: jax.Array = b.choose(ways)()
    return result


def work_in_64_bits(b: Builder, x: Value) -> Value:
    rows, columns = matrix_shape(b)
    shape = min(rows, MOST_WIDE_ROWS), min(columns, MOST_WIDE_COLUMNS)
    array = _operand(b, shape, b.choose([np.int64, np.int64, np.uint64]))
    for _ in range(1 + b.below(4)):
        array = _wide_step(b, array)
    endings: list[Function] = [
        *[lambda: array] * 4,
        lambda: array.astype(b.choose([np.int32, np.float32])),
        lambda: jax.nn.one_hot(array[0], 5),
        lambda: jnp.argmax(array, 1),
        lambda: lax.dynamic_slice_in_dim(b.input((9, 4), np.float32).array, array[0, 0], 2),
        lambda: b.input((9,), np.float32).array.at[array[:, 0]].get(mode="fill", fill_value=0),
    ]
    return showing(x, Value(b.choose(endings)()))


def multiply_matrices(b: Builder, x: Value) -> Value:
    """Half of the time every product is as large as it can be, so that a sum in fp32 would soon round."""
    dtype, (rows, depth) = b.choose([np.int8, np.int8, np.uint8, *WORDS]), matrix_shape(b)
    limits, is_extreme = np.iinfo(dtype), b.chance(0.5)

    def factor(*shape: int) -> jax.Array:
        extremes = b.numbers().integers(limits.max - 2, limits.max, shape, dtype, endpoint=True)
        return b.given(extremes if is_extreme else _numbers(b, shape, dtype))

    columns, result = short_extent(b, rows, depth), b.choose([dtype, np.int32 if limits.min else np.uint32])
    if b.chance(0.2):
        images, filters = factor(1, min(depth, 40), min(rows, 12), 9), factor(min(columns, 9), min(depth, 40), 1, 3)
        return showing(x, Value(lax.conv(images, filters, (1, 1), "SAME", preferred_element_type=result)))
    left, right = factor(rows, depth), factor(depth, columns)
    if b.chance(0.3):
        zero_point = b.choose([0, 3, 128])
        return showing(x, Value((left.astype(np.int32) - zero_point) @ right.astype(np.int32)))
    return showing(x, Value(jnp.matmul(left, right, preferred_element_type=result)))


def draw_bits(b: Builder, x: Value) -> Value:
    key, shape = jax.random.wrap_key_data(b.given(_numbers(b, (2,), np.uint32))), matrix_shape(b)
    key = b.choose([key, jax.random.split(key, 3)[1], jax.random.fold_in(key, 5)])
    ways: list[Function] = [
        lambda: jax.random.bits(key, shape, b.choose([np.uint32, np.uint16, np.uint8])),
        lambda: jax.random.bernoulli(key, np.float32(0.9), shape),
        lambda: jax.random.randint(key, shape, -5, b.choose([3, 1000, 1 << 30]), np.int32),
    ]
    return showing(x, Value(b.choose(ways)()))


def use_nibbles(b: Builder, x: Value) -> Value:
    dtype, shape = b.choose([jnp.int4, jnp.uint4]), matrix_shape(b)
    array = b.given(_numbers(b, shape, np.int8).astype(dtype))
    if b.chance(0.5):
        array = _operand(b, shape, b.choose(WORDS)).astype(dtype)
    array = b.choose([array, array.T, array[::2], jnp.concatenate([array, array], b.below(2))])
    return showing(x, Value(array.astype(b.choose([dtype, np.int32, np.uint8, jnp.bfloat16]))))
