"""Quotients that must be correctly rounded."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Given, Shape, Value, computed
from generator.hazards.operands import FLOATS, matrix_shape, part_of, rearrangement, shape_beside, showing
from generator.ops import Function

# The largest quotient and divisor whose product, and its half, each type holds exactly.
LIMITS = {"float32": (200, 1000), "float16": (16, 127), "bfloat16": (4, 63)}


def _whole_quotient(b: Builder, shape: Shape, dtype: np.dtype[Any]) -> tuple[jax.Array, np.ndarray]:
    """The division, and the multiples of a half that it gives."""
    numbers, (most, largest_divisor) = b.numbers(), LIMITS[dtype.name]
    step = b.choose([1, 1, 0.5])
    quotients = numbers.integers(-most, most + 1, shape) * step
    divisors = numbers.integers(1, largest_divisor + 1, part_of(b, shape))

    def given(array: np.ndarray) -> jax.Array:
        return b.given(array.astype(np.int32)).astype(dtype) if as_integers else b.given(array.astype(dtype))

    as_integers = b.chance(0.3) and step == 1
    divisor = given(divisors)
    if b.chance(0.15) and divisors.size == 1:
        divisor = jnp.asarray(divisors, dtype)
    dividend = given(quotients) * divisor if b.chance(0.2) else given(quotients * divisors)
    return dividend / divisor, quotients


def _share_of_peak(b: Builder, shape: Shape, dtype: np.dtype[Any]) -> tuple[jax.Array, np.ndarray]:
    """As a quantiser divides by the largest magnitude. Here each row holds only that, and its half, and zero."""
    numbers = b.numbers()
    quotients = numbers.integers(-2, 3, shape) / 2
    quotients[..., 0] = 1
    peaks = numbers.uniform(0.5, 50, (*shape[:-1], 1)).astype(dtype).astype(float)
    array = b.given((quotients * peaks).astype(dtype))
    return array / abs(array).max(-1, keepdims=True), quotients


def observe_whole_quotient(b: Builder, x: Value) -> Value:
    shape, dtype = shape_beside(b, x), jnp.dtype(b.choose([jnp.float32, *FLOATS]))
    quotient, expected = (_share_of_peak if b.chance(0.25) and shape else _whole_quotient)(b, shape, dtype)

    def observe() -> Value:
        # None of these rounds.
        arithmetic: list[Function] = [
            *[lambda q: q] * 3,
            lambda q: q.astype(np.float32) * 255,
            lambda q: q * 2 + 1,
            lambda q: -abs(q),
        ]
        further, move = b.choose(arithmetic), rearrangement(b)
        seen = move(further(quotient))
        if b.chance(0.3):
            compare = b.choose([jnp.equal, jnp.less, jnp.greater_equal, jnp.less_equal])
            return Value(compare(seen, move(further(b.given(expected.astype(dtype))))))
        observers: list[Function] = [lax.floor, lax.ceil, lax.round, jnp.rint, *[lambda q: q.astype(np.int32)] * 2]
        return Value(b.choose(observers)(seen))

    shown = [observe() for _ in range(b.choose([1, 1, 2]))]
    largest = max(1.0, float(np.abs(expected).max()))
    return showing(computed(quotient, Value(quotient), bound=largest) if b.chance(0.4) else x, *shown)


def divide_alone(b: Builder, x: Value) -> Value:
    """Nothing is subnormal, since XLA flushes those."""
    shape, dtype, numbers = matrix_shape(b), jnp.dtype(b.choose(FLOATS)), b.numbers()
    reach = 6 if dtype == np.float16 else b.choose([3, 50])
    # The reciprocal of a divisor at the top of the range is subnormal.
    centre = jnp.finfo(dtype).maxexp - reach - 1 if b.chance(0.2) else 0
    specials = [0, np.inf, -np.inf, np.nan] if b.chance(0.3) else [1]

    def draw() -> jax.Array:
        values = numbers.choice([-1, 1], shape) * 2 ** (centre + numbers.uniform(-reach, reach + 0.9, shape))
        values = np.where(numbers.random(shape) < 0.05, numbers.choice(specials, shape), values)
        if centre:
            values[values == 1] = 2.0**centre
        return b.argument(Given(values.astype(dtype)))

    return Value(lax.div(draw(), draw()))
