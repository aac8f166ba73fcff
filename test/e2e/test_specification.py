"""The newer parts of StableHLO. What the pinned JAX neither prints nor runs is written by hand."""

from fractions import Fraction

import jax
import numpy as np
import pytest
import xla
from floe_command import floe
from handwritten import program
from harness import integers, normal, uniform
from ml_dtypes import bfloat16, finfo

FMA = "%0 = stablehlo.fma %a, %b, %c : $a\nreturn %0 : $a"


def rounded_once(a, b, c):
    """`a * b + c` for three finite numbers of one type."""
    exact, limits = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c)), finfo(a.dtype)
    exponent = abs(exact.numerator).bit_length() - exact.denominator.bit_length()
    exponent -= abs(exact) < Fraction(2) ** exponent
    unit = Fraction(2) ** (max(exponent, limits.minexp) - limits.nmant)
    return float(round(exact / unit) * unit)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32, np.float64])
def test_fma_rounds_once(check, dtype):
    limits = finfo(dtype)
    a, b, c = (normal(4, 100, dtype=dtype) for _ in range(3))
    # The product's own error.
    c[1] = -a[1] * b[1]
    # Products that are ties, which a tiny addend decides.
    a[2], b[2] = 1 + float(limits.eps) * (2 * integers(100, low=0, high=16) + 1), 1.5
    c[2] = np.sign(c[2]) * limits.tiny
    # Products whose errors underflow.
    a[3], b[3], c[3] = uniform(100, low=4, high=8) * np.float64(limits.tiny), b[3] + 8, abs(c[3]) * limits.tiny
    # A product that overflows.
    a[0, 0], b[0, 0], c[0, 0] = limits.max, 1.5, -limits.max
    expected = np.reshape(list(map(rounded_once, a.flat, b.flat, c.flat)), a.shape).astype(dtype)
    check(program(FMA, a, b, c), a, b, c, expected=[expected], tolerance=0, on_engines=dtype != np.float64)


def test_fma_at_zeros_and_infinities(check):
    edges = np.array([0, -0.0, 2, -3e38, np.inf, -np.inf, np.nan], np.float32)
    a, b, c = (np.ascontiguousarray(grid) for grid in np.meshgrid(edges, edges, edges))
    with np.errstate(all="ignore"):
        expected = (a.astype(np.float64) * b + c).astype(np.float32)
    check(program(FMA, a, b, c), a, b, c, expected=[expected], tolerance=0)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32, np.float64])
def test_exp2_and_log2_are_exact_at_powers_of_two(check, dtype):
    limits = finfo(dtype)
    exponents = np.array([*range(limits.minexp - limits.nmant, limits.maxexp), -np.inf, np.inf, np.nan])
    x, y = exponents.astype(dtype), np.exp2(exponents).astype(dtype)
    body = "%0 = stablehlo.exp2 %a : $a\n%1 = stablehlo.log2 %b : $b\nreturn %0, %1 : $a, $b"
    check(program(body, x, y), x, y, expected=[y, x], tolerance=0, on_engines=dtype != np.float64)


@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_exp2_and_log2(check, dtype):
    x = normal(200, dtype=dtype, scale=3)
    body = "%0 = stablehlo.exp2 %a : $a\n%1 = stablehlo.log2 %a : $a\nreturn %0, %1 : $a, $a"
    with np.errstate(invalid="ignore"):
        check(program(body, x), x, expected=[np.exp2(x), np.log2(x)], tolerance=1e-6)


def test_the_weak_order(check):
    values = np.array([-np.inf, -1, -0.0, 0, np.inf, np.nan, -np.nan], np.float32)
    ranks = np.array([0, 1, 2, 2, 3, 4, 4])
    x, y = (np.ascontiguousarray(grid) for grid in np.meshgrid(values, values))
    body = """
        %0 = stablehlo.compare LT, %a, %b, WEAKORDER : ($a, $b) -> tensor<7x7xi1>
        %1 = stablehlo.compare EQ, %a, %b, WEAKORDER : ($a, $b) -> tensor<7x7xi1>
        return %0, %1 : tensor<7x7xi1>, tensor<7x7xi1>"""
    check(program(body, x, y), x, y, expected=[ranks < ranks[:, None], ranks == ranks[:, None]])


def test_newer_syntax_on_one_device(check):
    x, root = normal(4), np.zeros(1, np.int32)
    body = """
        %0 = "stablehlo.collective_reduce"(%a, %b) ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>):
          stablehlo.return %x : tensor<f32>
        }) {replica_groups = dense<0> : tensor<1x1xi64>, has_dynamic_root} : ($a, $b) -> $a
        %1 = "stablehlo.collective_broadcast"(%0) {replica_groups = #stablehlo.replica_group_mesh_axes<
          mesh = #stablehlo.mesh<axes = [#stablehlo.mesh_axis<name = "x", size = 1>]>,
          axes = [#stablehlo.axis_ref<name = "x">]>} : ($a) -> $a
        %2 = stablehlo.composite "my.negate" %1 ({ ^bb0(%x: tensor<f32>):
          stablehlo.return %x : tensor<f32>
        }) {decomposition = @negate} : ($a) -> $a
        %3, %4 = chlo.top_k(%2, k = 2, is_stable = false) : $a -> (tensor<2xf32>, tensor<2xi32>)
        return %3 : tensor<2xf32>"""
    negate = "func.func private @negate(%x: $a) -> $a {\n%0 = stablehlo.negate %x : $a\nreturn %0 : $a\n}"
    check(program(body, x, root, beside=negate), x, root, expected=[-np.sort(x)[:2]])


def test_normal_numbers_run_on_the_engines(check):
    check(lambda key: jax.random.normal(jax.random.wrap_key_data(key), (20, 30)), np.uint32([1, 2]), on_engines=True)


@pytest.mark.parametrize("dtype", [np.float16, bfloat16, np.float32])
def test_exact_gelu_is_one_activation(tmp_path, dtype):
    model = tmp_path / "model.mlir"
    model.write_text(xla.export(lambda x: jax.nn.gelu(x, approximate=False), normal(8, 16, dtype=dtype)))
    assert "gelu" in floe("compile", model, "--emit=walrus")
