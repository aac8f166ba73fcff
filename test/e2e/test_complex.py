"""Complex numbers. The tests of moves, products and linear algebra cover them too."""

import jax.numpy as jnp
import numpy as np
import pytest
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


@pytest.mark.parametrize(
    "op",
    ["stablehlo.sqrt", "stablehlo.log", *(f"chlo.a{name}{h}" for name in ("sin", "cos", "tan") for h in ("", "h"))],
)
def test_functions_from_the_least_float_to_infinity(check, op):
    sizes = np.array([0, 1e-45, 1e-20, 0.5, 1.5, 1e20, 3.4e38, np.inf], np.float32)
    pairs = np.stack(np.meshgrid(*[np.concatenate([sizes, -sizes])] * 2), -1)
    z = pairs.view(np.complex64)
    with np.errstate(divide="ignore"):
        truth = FUNCTIONS[op](z.astype(np.complex128)).astype(np.complex64)
    check_each_part(check, op, z, truth)


@pytest.mark.parametrize("op", ["stablehlo.exponential", "chlo.sinh", "chlo.cosh", "chlo.square"])
def test_a_finite_part_does_not_overflow(check, op):
    z = np.array([89 + 1.5j, 100 + 1e-10j, -120 + 1e-30j, 200, 3e38 + 3e38j * (op == "chlo.square")], np.complex64)
    with np.errstate(over="ignore", invalid="ignore"):
        truth = FUNCTIONS[op](z.astype(np.complex128)).astype(np.complex64)
    check_each_part(check, op, z, truth)


def check_each_part(check, op, z, truth):
    """Compares ratios, since the parts differ by many orders of magnitude."""
    parts = np.stack([truth.real, truth.imag])
    is_normal = np.isfinite(parts) & (abs(parts) > 1e-37) & (abs(parts) < 1e37)
    scales = np.where(is_normal, 1 / np.where(is_normal, parts, 1), 1).astype(np.float32)
    body = f"""
        %0 = {op} %a : $a{" -> $a" * op.startswith("chlo")}
        %1 = stablehlo.real %0 : ($a) -> $b
        %2 = stablehlo.imag %0 : ($a) -> $b
        %3 = stablehlo.multiply %1, %b : $b
        %4 = stablehlo.multiply %2, %c : $b
        return %3, %4 : $b, $b"""
    check(program(body, z, *scales), z, *scales, expected=list(parts * scales), tolerance=1e-6)
