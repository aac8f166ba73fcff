"""Complex numbers. The tests of moves, products and linear algebra cover them too."""

import jax.numpy as jnp
import numpy as np
from handwritten import program
from harness import integers, normal
from jax import lax

FUNCTIONS = {
    "stablehlo.exponential": np.exp,
    "stablehlo.exponential_minus_one": np.expm1,
    "stablehlo.log": np.log,
    "stablehlo.log_plus_one": np.log1p,
    "stablehlo.logistic": lambda z: 1 / (1 + np.exp(-z)),
    "stablehlo.sqrt": np.sqrt,
    "stablehlo.rsqrt": lambda z: 1 / np.sqrt(z),
    "stablehlo.cbrt": lambda z: np.exp(np.log(z) / 3),
    "stablehlo.sine": np.sin,
    "stablehlo.cosine": np.cos,
    "stablehlo.tan": np.tan,
    "stablehlo.tanh": np.tanh,
    "chlo.conj": np.conj,
    "chlo.square": np.square,
    **{
        f"chlo.{name}": getattr(np, name)
        for name in ["sinh", "cosh", "asin", "acos", "atan", "asinh", "acosh", "atanh"]
    },
}


def numbers(*shape, scale=1.0):
    return normal(*shape, dtype=np.complex64, scale=scale)


def test_arithmetic(check):
    def arithmetic(z, w):
        parts = z.real, z.imag, abs(z), lax.complex(z.imag, w.real), z.conj(), z.real.astype(np.complex64)
        return z + w, z - w, z * w, z / w, -z, lax.sign(z), z**w, z * 2j, z == w, z != w, lax.max(z, w), parts

    z, w = numbers(40), numbers(40)
    w[:5] = z[:5]
    check(arithmetic, z, w)


def test_division_and_magnitude_do_not_overflow(check):
    z = np.array([3e30 + 4e30j, 1e-30 - 2e-30j, 5j], np.complex64)
    check(lambda z: (z / (z * (1 - 2j)), abs(z) / z.imag), z)


def test_functions_match_numpy(check):
    # The last four lie on branch cuts, where the sign of the zero chooses the side.
    cuts = [complex(real, zero) for real in (-3, 2) for zero in (0.0, -0.0)]
    z = np.concatenate([numbers(40, scale=2), numbers(8, scale=1e-3), cuts]).astype(np.complex64)
    wide = z.astype(np.complex128)
    expected = [function(wide).astype(np.complex64) for function in FUNCTIONS.values()]
    body = "".join(f"%{n} = {op} %a : $a{' -> $a' * op.startswith('chlo')}\n" for n, op in enumerate(FUNCTIONS))
    results = ", ".join(f"%{n}" for n in range(len(FUNCTIONS)))
    check(program(f"{body}return {results} : {', '.join(['$a'] * len(FUNCTIONS))}", z), z, expected=expected)


def test_reductions_sorts_and_loops(check):
    def structured(z, ids):
        looped = lax.fori_loop(0, 3, lambda _, w: w * z[0] + 1j, z[1])
        chosen = lax.cond(ids[0] > 1, lambda: z[2], lambda: z[3].conj())
        return z.sum(0), z.prod(1), lax.cumsum(z, 1), jnp.sort(z, 1), z[ids], looped, chosen

    check(structured, numbers(4, 6), integers(5, low=0, high=4))
