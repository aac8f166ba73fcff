"""Ops on each element alone."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Value, canonical, computed, moved
from generator.ops import Function, bits, complex_valued, exact, filled, fp8, integer, number, op, ordered, rank, real
from generator.spelling import custom_call, spelled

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
    (lambda x: spelled("%0 = stablehlo.logistic %a : $a", lax.logistic, x), 1),
]

# Each is tame within 0.6 of the point beside it.
SPECIAL: dict[str, tuple[Function, float]] = {
    **{name: (getattr(lax, name), 0) for name in ["acos", "asin", "asinh", "atanh", "cosh", "erf", "sinh", "tan"]},
    **{name: (getattr(lax, name), 0) for name in ["bessel_i1e", "erf_inv", "square"]},
    **{name: (getattr(lax, name), 2) for name in ["acosh", "digamma", "lgamma"]},
}
MHLO_CALLS = ["acos", "acosh", "asin", "asinh", "atanh", "cosh", "erf", "sinh", "tan"]

BINARY: dict[str, Function] = {
    **{"add": lax.add, "subtract": lax.sub, "multiply": lax.mul, "divide": lax.div, "remainder": lax.rem},
    **{"maximum": lax.max, "minimum": lax.min, "power": jnp.power, "next_after": lax.nextafter},
    **{name: getattr(lax, f"bitwise_{name}") for name in ["and", "or", "xor"]},
    **{name: getattr(lax, name) for name in ["shift_left", "shift_right_logical", "shift_right_arithmetic"]},
    **{name: getattr(lax, name) for name in ["atan2", "polygamma", "zeta", "complex"]},
}


def binary(b: Builder, name: str, x: jax.Array, y: jax.Array) -> Any:
    """Now and then as CHLO's op, which broadcasts a part of `y` by itself."""
    function, dropped = BINARY[name], b.below(y.ndim + 1) if y.size else 0
    if b.chance(0.92):
        return function(x, y)
    text = f"%0 = chlo.broadcast_{name} %a, %b : $signature"
    return spelled(text, lambda x, y: function(x, jnp.broadcast_to(y, x.shape)), x, y[(0,) * dropped])


def _near(point: float, x: Value) -> jax.Array:
    return lax.clamp(x.dtype.type(-0.6), x.array * 0.4, x.dtype.type(0.6)) + point


@op(real, weight=5, keeps_type=True)
def smooth(b: Builder, x: Value) -> Value:
    function, bound = b.choose(SMOOTH)
    return computed(function(x.array), x, bound=bound)


@op(real, keeps_type=True)
def special(b: Builder, x: Value) -> Value:
    name = b.choose([*SPECIAL, "polygamma", "zeta"])
    if name not in SPECIAL:
        return computed(binary(b, name, jnp.full_like(x.array, 2), _near(2.5, x)), x, bound=1)
    function, point = SPECIAL[name]
    if b.chance(0.4) and name in MHLO_CALLS:
        return computed(custom_call(f"mhlo.{name}", function, _near(point, x)), x, bound=2.5)
    return computed(spelled(f"%0 = chlo.{name} %a : $a -> $a", function, _near(point, x)), x, bound=2.5)


@op(real, weight=6, keeps_type=True)
def arithmetic(b: Builder, x: Value) -> Value:
    x, y = b.rng.sample([x, b.partner(x)], 2)
    name = b.rng.choices(["add", "subtract", "multiply", "divide", "atan2", "power"], [3, 3, 3, 2, 0.3, 0.3])[0]
    if name == "power":
        return computed(binary(b, name, _near(1.2, x), _near(0, y)), x, y, bound=2)
    bound = {"multiply": x.bound * y.bound, "divide": x.bound, "atan2": 2}.get(name, x.bound + y.bound)
    second = abs(y.array) + 1 if name in ("divide", "atan2") else y.array
    return computed(binary(b, name, x.array, second), x, y, bound=bound)


@op(fp8, keeps_type=True)
def arithmetic_in_fp8(b: Builder, x: Value) -> Value:
    y = b.partner(x)
    return computed(binary(b, b.choose(["add", "subtract"]), x.array * 0.5, y.array * 0.5), x, y)


@op(ordered, weight=2, keeps_type=True)
def piecewise(b: Builder, x: Value) -> Value:
    y = b.partner(x)
    if b.chance(0.35):
        return moved(binary(b, b.choose(["maximum", "minimum"]), x.array, y.array), x, y)
    options: list[Function] = [lambda x: jnp.maximum(x, 0), lambda x: jnp.clip(x, 0, 1), abs, lax.neg]
    return moved(b.choose(options)(x.array), x, y)


@op(real, exact, keeps_type=True)
def rounding(b: Builder, x: Value) -> Value:
    options: list[Function] = [
        *(lax.floor, lax.ceil, lax.round, jnp.rint, lax.sign),
        lambda x: binary(b, "remainder", x, jnp.full_like(x, 0.375)),
        lambda x: lax.reduce_precision(x, 5, 3),
        # Next to zero are the subnormals, which XLA flushes.
        lambda x: binary(b, "next_after", jnp.where(abs(x) < 0.01, 1, x), -x),
    ]
    return Value(b.choose(options)(x.array), bound=x.bound + 1)


@op(real, exact, weight=0.5)
def classify(b: Builder, x: Value) -> Value:
    name, test = b.choose([("is_inf", jnp.isinf), ("is_pos_inf", jnp.isposinf), ("is_neg_inf", jnp.isneginf)])
    return Value(lax.is_finite(x.array) if b.chance(0.4) else spelled(f"%0 = chlo.{name} %a : $a -> $0", test, x.array))


def _high_half(x: jax.Array, y: jax.Array) -> jax.Array:
    """Long multiplication in half words, since XLA cannot compile every `mulhi`."""
    half, unsigned = 4 * x.dtype.itemsize, np.dtype(f"u{x.dtype.itemsize}")
    (x1, x0), (y1, y0) = (divmod(factor.astype(unsigned), 1 << half) for factor in (x, y))
    carry, middle = divmod(x1 * y0 + (x0 * y0 >> half), 1 << half)
    high = (x1 * y1 + carry + (x0 * y1 + middle >> half)).astype(x.dtype)
    return jnp.asarray(high - (x < 0) * y - (y < 0) * x)


@op(integer, weight=6, keeps_type=True)
def integer_arithmetic(b: Builder, x: Value) -> Value:
    x, y = b.rng.sample([x, b.partner(x)], 2)
    names = ["add", "subtract", "multiply"] * 3 + ["divide", "remainder", "mulhi", "power"]
    name = b.choose([*names, "shift_left", "shift_right_logical", "shift_right_arithmetic"])
    constant = jnp.full_like(y.array, b.choose([1, 3, 7, 100]))
    second = constant if b.chance(0.3) else y.array
    if name == "power":
        return Value(spelled("%0 = stablehlo.power %a, %b : $a", jnp.power, x.array, second & 7))
    if name == "mulhi":
        return Value(spelled("%0 = chlo.mulhi %a, %b : $a, $a -> $a", _high_half, x.array, second))
    return Value(binary(b, name, x.array, second))


@op(bits, weight=3, keeps_type=True)
def bitwise(b: Builder, x: Value) -> Value:
    unary: list[Function] = [lax.bitwise_not, *([lax.population_count, lax.clz, lax.sign] if integer(x) else [])]
    if b.chance(0.3):
        return Value(b.choose(unary)(x.array))
    return Value(binary(b, b.choose(["and", "or", "xor"]), x.array, b.partner(x).array))


@op(exact, ordered)
def comparison(b: Builder, x: Value) -> Value:
    direction, y = b.choose(["eq", "ne", "lt", "le", "gt", "ge"]), b.partner(x, exact=True)
    if b.chance(0.9):
        return Value(getattr(lax, direction)(x.array, y.array))
    text = f"""%0 = chlo.broadcast_compare %a, %b
        {{comparison_direction = #chlo<comparison_direction {direction.upper()}>}} : $signature"""
    return Value(spelled(text, getattr(lax, direction), x.array, y.array))


@op(lambda x: not complex_valued(x), weight=3)
def convert(b: Builder, x: Value) -> Value:
    target = b.dtype()
    to_float = jnp.issubdtype(target, jnp.inexact)
    if not x.is_float and to_float:
        largest = 1 if x.dtype == bool else float(np.iinfo(x.dtype).max)
        x = computed(x.array.astype(np.float32), x, bound=largest)
    if x.is_float and not to_float:
        if exact(x):
            return Value((x.array.astype(np.float32) * 32).astype(target))
        target = jnp.dtype(np.float32)
    # Widening loses nothing, and a conversion to fp8 is never put off.
    if exact(x) and x.is_float and target.kind != "c" and (target.itemsize > x.dtype.itemsize or target.itemsize == 1):
        return moved(x.array.astype(target), x)
    return computed(x.array.astype(target), x)


@op(exact, number, rank(0, 4), filled, weight=0.5)
def bitcast(b: Builder, x: Value) -> Value:
    """A narrower type adds a dimension, and a wider one takes the last."""
    widths = [x.dtype.itemsize, x.dtype.itemsize, 1]
    if x.rank and x.shape[-1] * x.dtype.itemsize in (2, 4) and x.shape[-1] > 1:
        widths += [x.shape[-1] * x.dtype.itemsize] * 3
    return Value(lax.bitcast_convert_type(canonical(x), np.dtype(f"{b.choose('iu')}{b.choose(widths)}")))
