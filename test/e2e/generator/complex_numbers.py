"""Ops that make complex numbers, compute with them and take them apart. Moves, sums and products take them too."""

import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Value, computed, moved
from generator.elementwise import binary
from generator.ops import Function, complex_valued, filled, op, rank
from generator.spelling import spelled


def single(x: Value) -> bool:
    return x.dtype == np.float32


def short_rows(x: Value) -> bool:
    return x.shape[-1] < 64


@op(single, weight=0.2)
def pair_up(b: Builder, x: Value) -> Value:
    y = b.partner(x)
    return computed(binary(b, "complex", x.array, y.array), x, y, bound=x.bound + y.bound)


@op(complex_valued, weight=4)
def take_apart(b: Builder, x: Value) -> Value:
    return computed(abs(x.array), x) if b.chance(0.3) else moved(b.choose([lax.real, lax.imag])(x.array), x)


@op(complex_valued, weight=5, keeps_type=True)
def complex_arithmetic(b: Builder, x: Value) -> Value:
    name, y = b.choose(["add", "subtract", "multiply", "divide"]), b.partner(x)
    bound = {"multiply": x.bound * y.bound, "divide": x.bound}.get(name, x.bound + y.bound)
    return computed(
        binary(b, name, x.array, y.array / y.bound + 2.5 if name == "divide" else y.array), x, y, bound=bound
    )


@op(complex_valued, weight=4, keeps_type=True)
def complex_function(b: Builder, x: Value) -> Value:
    """The argument stays near 0 or 2, away from poles and branch cuts."""
    near_zero: list[Function] = [lax.exp, lax.expm1, lax.log1p, lax.sin, lax.cos, lax.tan, lax.tanh, lax.neg, lax.conj]
    near_zero.append(lambda z: spelled("%0 = chlo.conj %a : $a -> $a", lax.conj, z))
    near_two: list[Function] = [lax.log, lax.sqrt, lax.rsqrt, lax.sign, lambda z: lax.pow(z, 0.25 * z)]
    function = b.choose(near_zero + near_two)
    return computed(function(x.array * (0.4 / x.bound) + 2 * (function in near_two)), x, bound=2)


@op(rank(1), filled, lambda x: single(x) or complex_valued(x), short_rows, weight=0.5)
def fourier_transform(b: Builder, x: Value) -> Value:
    transforms: list[Function] = [jnp.fft.fft, jnp.fft.ifft]
    transforms.append(jnp.fft.rfft if single(x) else lambda z, norm: jnp.fft.irfft(z, 2 * x.shape[-1] - 1, norm=norm))
    transform = b.choose(transforms)
    return computed(transform(x.array, norm="forward" if transform in (jnp.fft.fft, jnp.fft.rfft) else "backward"), x)
