"""A quotient that decides something is correctly rounded: rule 3 of docs/numerics.md.

NumPy gives the expected results, since XLA flushes subnormals and multiplies by the reciprocals of constants.
"""

import jax.numpy as jnp
import numpy as np
import pytest
from harness import integers
from jax import lax

DTYPES = pytest.mark.parametrize("dtype", [np.float32, np.float16, jnp.bfloat16])


def any_bits(count, dtype):
    return integers(count, dtype=np.dtype(f"u{np.dtype(dtype).itemsize}")).view(dtype)


def divided(a, b):
    with np.errstate(all="ignore"):
        return (a.astype(np.float64) / b.astype(np.float64)).astype(a.dtype)


@DTYPES
@pytest.mark.parametrize("target", ["trn1", "trn2"])
def test_a_division_alone_is_right_over_the_whole_range(check, dtype, target):
    a, b = any_bits(1 << 16, dtype), any_bits(1 << 16, dtype)
    check(jnp.divide, a, b, expected=[divided(a, b)], tolerance=0, on_engines=True, flags=["--target", target])


@DTYPES
def test_special_values_divide_as_ieee_says(check, dtype):
    limits = jnp.finfo(dtype)
    least = float(limits.smallest_subnormal)
    values = np.array([0, least, 3 * least, limits.tiny, 0.5, 1, 2, 3, limits.max, np.inf, np.nan]).astype(dtype)
    a, b = np.meshgrid(*[np.concatenate([values, -values])] * 2)
    quotients = divided(a, b)
    is_negative = np.signbit(quotients) & (quotients == quotients)

    def program(a, b):
        return a / b, jnp.signbit(a / b) & (a / b == a / b)

    check(program, a, b, expected=[quotients, is_negative], tolerance=0, on_engines=True)


@pytest.mark.parametrize(
    "decide",
    [
        lambda xp, q: xp.floor(q),
        lambda xp, q: xp.ceil(q),
        lambda xp, q: xp.round(q),
        lambda xp, q: q.astype(np.int32),
        lambda xp, q: q >= 3,
        lambda xp, q: (q.T * 16).astype(np.uint8),
        lambda xp, q: xp.ceil(xp.minimum(q, 7).max(0) * 2),
    ],
    ids=["floor", "ceil", "round", "convert", "compare", "through arithmetic", "through a maximum"],
)
@pytest.mark.parametrize("divisors", [(130, 300), (130, 1), ()], ids=["each", "by row", "one"])
def test_whole_and_half_quotients_decide(check, decide, divisors):
    b = integers(*divisors, low=1, high=5000).astype(np.float32) * 41
    a = integers(130, 300, low=0, high=16).astype(np.float32) / 2 * b
    check(lambda a, b: decide(jnp, a / b), a, b, expected=[decide(np, divided(a, b))], tolerance=0, on_engines=True)


@pytest.mark.parametrize("divisor", [7, 41, 61, 0.1, 1024])
def test_a_constant_divisor(check, divisor):
    a = np.arange(2000, dtype=np.float32) * np.float32(divisor)
    check(lambda a: jnp.floor(a / divisor), a, expected=[np.floor(a / np.float32(divisor))], tolerance=0)


def test_a_quotient_is_seen_across_a_loop_and_a_branch(check):
    def program(a, b, trips, divides):
        quotient = lax.cond(divides, lambda: a / b, lambda: a)
        return jnp.floor(lax.fori_loop(0, trips, lambda _, q: q[::-1], quotient))

    b = np.arange(1, 1001, dtype=np.float32)
    check(program, 3 * b, b, np.int32(2), np.True_, expected=[np.full_like(b, 3)], tolerance=0)
