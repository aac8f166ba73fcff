"""Ops on each element alone."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Value, canonical, computed, moved
from generator.ops import bits, exact, integer, number, op, real

Function = Callable[..., Any]

# Each has a slope of about 1 at most, and comes with a bound on its result.
SMOOTH: list[tuple[Function, float]] = [
    *((function, 1) for function in (lax.tanh, lax.logistic, lax.sin, lax.cos, lax.erf)),
    *((function, 2) for function in (lax.erfc, lax.atan, lax.asinh)),
    *((function, 4) for function in (jax.nn.gelu, jax.nn.silu, jax.nn.softplus)),
    (lambda x: lax.exp(-abs(x)), 1),
    (lambda x: lax.expm1(-abs(x)), 1),
    (lambda x: lax.log(abs(x) + 1), 2),
    (lambda x: lax.log1p(abs(x)), 2),
    (lambda x: lax.sqrt(abs(x) + 0.5), 2),
    (lambda x: lax.rsqrt(x * x + 1), 1),
    (lambda x: lax.cbrt(abs(x) + 1), 2),
    (lambda x: lax.tan(x / 5), 1),
    (lambda x: (abs(x) + 1) ** -0.75, 1),
    (lambda x: 0.5 * x - 0.25, 2),
]


@op(real, weight=5, keeps_type=True)
def smooth(b: Builder, x: Value) -> Value:
    function, bound = b.choose(SMOOTH)
    return computed(function(x.array), x, bound=bound)


@op(real, weight=6, keeps_type=True)
def arithmetic(b: Builder, x: Value) -> Value:
    x, y = b.rng.sample([x, b.partner(x)], 2)
    options: list[tuple[Function, float]] = [
        (lax.add, x.bound + y.bound),
        (lax.sub, x.bound + y.bound),
        (lax.mul, x.bound * y.bound),
        (lambda x, y: x / (abs(y) + 1), x.bound),
        (lambda x, y: lax.atan2(x, abs(y) + 1), 2),
    ]
    function, bound = b.rng.choices(options, [3, 3, 3, 2, 0.3])[0]
    return computed(function(x.array, y.array), x, y, bound=bound)


@op(number, weight=2, keeps_type=True)
def piecewise(b: Builder, x: Value) -> Value:
    y = b.partner(x)
    options: list[Function] = [lax.max, lax.min, lambda x, _: jnp.maximum(x, 0), lambda x, _: jnp.clip(x, 0, 1)]
    options += [lambda x, _: abs(x), lambda x, _: -x]
    return moved(b.choose(options)(x.array, y.array), x, y)


@op(real, exact, keeps_type=True)
def rounding(b: Builder, x: Value) -> Value:
    options: list[Function] = [
        lax.floor,
        lax.ceil,
        lax.round,
        jnp.rint,
        lax.sign,
        lambda x: lax.rem(x, x.dtype.type(0.375)),
    ]
    options.append(lambda x: lax.reduce_precision(x, 5, 3))
    return Value(b.choose(options)(x.array), bound=x.bound + 1)


@op(integer, weight=6, keeps_type=True)
def integer_arithmetic(b: Builder, x: Value) -> Value:
    x, y = b.rng.sample([x, b.partner(x)], 2)
    options: list[Function] = [lax.add, lax.sub, lax.mul] * 3 + [lax.div, lax.rem]
    options += [lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic]
    constant = jnp.full_like(y.array, b.choose([1, 3, 7, 100]))
    return Value(b.choose(options)(x.array, constant if b.chance(0.3) else y.array))


@op(bits, weight=3, keeps_type=True)
def bitwise(b: Builder, x: Value) -> Value:
    unary: list[Function] = [lax.bitwise_not, *([lax.population_count, lax.clz, lax.sign] if integer(x) else [])]
    if b.chance(0.3):
        return Value(b.choose(unary)(x.array))
    return Value(b.choose([lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor])(x.array, b.partner(x).array))


@op(exact, number)
def comparison(b: Builder, x: Value) -> Value:
    return Value(b.choose([lax.eq, lax.ne, lax.lt, lax.le, lax.gt, lax.ge])(x.array, b.partner(x, exact=True).array))


@op(weight=2, keeps_type=True)
def select(b: Builder, x: Value) -> Value:
    if x.rank and b.chance(0.4):
        rows, columns = (lax.broadcasted_iota(np.int32, x.shape, b.below(x.rank)) for _ in range(2))
        mask = rows + b.below(3) >= b.choose([1, 2]) * columns
    else:
        mask = b.partner(Value(jnp.zeros(x.shape, bool))).array
    y = b.partner(x)
    return moved(jnp.where(mask, x.array, y.array), x, y)


@op(weight=3)
def convert(b: Builder, x: Value) -> Value:
    target = b.dtype()
    to_float = jnp.issubdtype(target, jnp.floating)
    if not x.is_float and to_float:
        largest = 1 if x.dtype == bool else float(np.iinfo(x.dtype).max)
        x = computed(x.array.astype(np.float32), x, bound=largest)
    if x.is_float and not to_float:
        if exact(x):
            return Value((x.array.astype(np.float32) * 32).astype(target))
        target = jnp.dtype(np.float32)
    return computed(x.array.astype(target), x)


@op(exact, number, weight=0.3)
def bitcast(b: Builder, x: Value) -> Value:
    return Value(lax.bitcast_convert_type(canonical(x), np.dtype(f"{b.choose('iu')}{x.dtype.itemsize}")))
