"""Elementwise ops and conversions, in every element type."""

import jax.numpy as jnp
import numpy as np
import pytest
from handwritten import program
from harness import booleans, integers, normal, uniform
from jax import lax
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2
from scipy import special

FLOATS = [np.float16, bfloat16, np.float32, np.float64]
FP8 = [float8_e4m3fn, float8_e5m2]
INTEGERS = [np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64]
EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -0.5, 1.5, 2.5, -2.5, np.inf, -np.inf, np.nan]
COMPARISONS = [lax.eq, lax.ne, lax.lt, lax.le, lax.gt, lax.ge]


def each(*functions):
    return lambda *arguments: [function(*arguments) for function in functions]


def all_pairs(values, dtype):
    return [np.ascontiguousarray(grid) for grid in np.meshgrid(*[np.array(values, dtype)] * 2)]


@pytest.mark.parametrize("dtype", FLOATS + FP8)
def test_float_arithmetic(check, dtype):
    x, y = (np.concatenate([normal(5, 12, dtype=dtype, scale=3), edges]) for edges in all_pairs(EDGES, dtype))
    check(each(lax.add, lax.sub, lax.mul, lax.div, lax.rem, lax.max, lax.min, *COMPARISONS), x, y)


@pytest.mark.parametrize("dtype", FLOATS)
def test_exact_float_functions(check, dtype):
    x = np.concatenate([normal(40, dtype=dtype, scale=5), np.array(EDGES, dtype)])
    rounding = each(lax.floor, lax.ceil, lax.round, jnp.rint)
    others = each(lax.abs, lax.neg, lax.sign, lax.is_finite, lambda x: lax.reduce_precision(x, 3, 2))
    check(
        lambda x: (rounding(x), others(x), lax.nextafter(x[:40], x[39::-1]), lax.clamp(x[0], x, x[1] + 3)),
        x,
        tolerance=0,
    )


@pytest.mark.parametrize("dtype", FLOATS)
def test_transcendental_functions(check, dtype):
    anywhere = each(lax.exp, lax.expm1, lax.sin, lax.cos, lax.tanh, lax.logistic, lax.cbrt, lax.erf, lax.erfc)
    hyperbolic = each(lax.sinh, lax.cosh, lax.asinh, lax.atan, lax.square)
    positive = each(lax.log, lax.log1p, lax.sqrt, lax.rsqrt, lambda p: lax.acosh(p + 2))
    small = each(lax.asin, lax.acos, lax.atanh, lax.tan, lax.erf_inv)

    def functions(x, p, s):
        return anywhere(x), hyperbolic(x), positive(p), small(s), lax.pow(p, s), lax.atan2(x, s)

    p, s = uniform(60, low=0.01, high=50, dtype=dtype), uniform(60, low=-0.95, high=0.95, dtype=dtype)
    check(functions, normal(60, dtype=dtype, scale=2), p, s)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 1e-5), (np.float64, 1e-12)])
def test_special_functions(check, dtype, tolerance):
    x = np.concatenate([normal(60, scale=4), uniform(30, low=0, high=60), [1, 2, 1e-6, 1e4]]).astype(dtype)
    q, order = uniform(94, low=0.2, high=30, dtype=dtype), integers(94, low=0, high=4).astype(dtype)
    ours = each(lax.lgamma, lax.digamma, lax.bessel_i1e)
    wide, base, n = (array.astype(np.float64) for array in (x, q, order))
    truth = special.gammaln(wide), special.psi(wide), special.i1e(wide), special.polygamma(n, base)
    expected = [array.astype(dtype) for array in (*truth, special.zeta(n + 1.5, base))]

    def functions(x, q, order):
        return ours(x), lax.polygamma(order, q), lax.zeta(order + 1.5, q)

    check(functions, x, q, order, expected=expected, tolerance=tolerance)


def test_special_functions_at_their_poles(check):
    x = np.array([0, -1, -2, np.inf, np.nan, 1, 3], np.float32)
    check(lambda x: (lax.lgamma(x), lax.digamma(x[1:]), lax.zeta(x[5:] + 1, x[:2]), lax.zeta(x[5], x[6])), x)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_arithmetic(check, dtype):
    limits = np.iinfo(dtype)
    edges = [0, 1, 2, 7, limits.bits - 1, limits.bits, limits.max, limits.min, -1 if limits.min else limits.max - 1]
    x, y = (np.concatenate([integers(6, 9, dtype=dtype), grid]) for grid in all_pairs(edges, dtype))
    arithmetic = each(lax.add, lax.sub, lax.mul, lax.div, lax.rem, lax.max, lax.min, lax.mulhi, *COMPARISONS)
    shifts = each(lax.shift_left, lax.shift_right_logical, lax.shift_right_arithmetic)
    bitwise = each(lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor)
    unary = each(lax.neg, jnp.abs, lax.sign, lax.bitwise_not, lax.population_count, lax.clz)
    check(lambda x, y: (arithmetic(x, y), shifts(x, y), bitwise(x, y), unary(x)), x, y)


def test_integer_power(check):
    x, y = all_pairs([-3, -1, 0, 1, 2, 7, 31], np.int32)
    check(program("%0 = stablehlo.power %a, %b : $a\nreturn %0 : $a", x, y), x, y)


def test_boolean_ops(check):
    logic = each(lax.bitwise_and, lax.bitwise_or, lax.bitwise_xor, lax.max, lax.min, *COMPARISONS)
    check(lambda x, y: (logic(x, y), ~x, lax.select(x, y, ~y)), booleans(40), booleans(40))


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, np.uint16, np.int32, np.uint64, *FP8, *FLOATS])
def test_conversions(check, dtype):
    x = (booleans(50) if dtype == np.bool_ else uniform(50, low=0, high=120)).astype(dtype)
    x = x * np.resize([1, -1], 50).astype(dtype) if dtype not in (np.bool_, np.uint16, np.uint64) else x
    targets = [np.bool_, *INTEGERS[: 8 if x.itemsize == 8 else 6], *FP8, *FLOATS[: 4 if x.itemsize == 8 else 3]]
    check(lambda x: [x.astype(target) for target in targets], x, tolerance=0)


def test_e4m3fn_converts_exactly_on_the_engines(check):
    every = np.arange(256, dtype=np.uint8).view(float8_e4m3fn)
    values = every[:127].astype(np.float32)
    ties = np.concatenate([(values[1:] + values[:-1]) / 2, np.array([464, np.inf, np.nan], np.float32)])
    near = np.stack([sign * np.nextafter(ties, toward) for sign in (1, -1) for toward in (-ties, ties, ties * 2)])
    check(
        lambda x, y: (x.astype(np.float32), y.astype(float8_e4m3fn), x[::-1]), every, near, tolerance=0, on_engines=True
    )


def test_a_float_saturates_as_an_integer(check):
    x = np.array([np.nan, np.inf, -np.inf, 3e9, -3e9, 300.7, -0.9, 2**31, 2**24 + 2], np.float32)
    check(lambda x: [x.astype(target) for target in INTEGERS[:6]], x)


def test_bitcasts_between_widths(check):
    def casts(x):
        narrow = lax.bitcast_convert_type(x, np.uint8)
        return narrow, lax.bitcast_convert_type(x, np.int32), lax.bitcast_convert_type(narrow[..., :2], np.int16)

    check(casts, normal(3, 5))


def test_the_total_order(check):
    x, y = all_pairs([*EDGES, -np.nan], np.float32)
    body = """
        %0 = stablehlo.compare LT, %a, %b, TOTALORDER : ($a, $b) -> tensor<13x13xi1>
        %1 = stablehlo.compare EQ, %a, %b, TOTALORDER : ($a, $b) -> tensor<13x13xi1>
        return %0, %1 : tensor<13x13xi1>, tensor<13x13xi1>"""
    check(program(body, x, y), x, y)


def test_chlo_broadcasts_and_tests(check):
    x, y, z = normal(2, 3), np.array([np.inf, -np.inf], np.float32), normal(1, 3)
    body = """
        %0 = chlo.broadcast_add %a, %b {broadcast_dimensions = array<i64: 0>} : ($a, $b) -> $a
        %1 = chlo.broadcast_compare %a, %c {comparison_direction = #chlo<comparison_direction GT>}
            : ($a, $c) -> tensor<2x3xi1>
        %one = "chlo.constant_like"(%c) {value = 1.0 : f32} : ($c) -> $c
        %2 = chlo.broadcast_select %1, %a, %one : (tensor<2x3xi1>, $a, $c) -> $a
        %two = chlo.constant dense<2.0> : tensor<f32>
        %3 = chlo.broadcast_next_after %a, %two : ($a, tensor<f32>) -> $a
        %4 = chlo.is_inf %b : $b -> tensor<2xi1>
        %5 = chlo.is_neg_inf %b : $b -> tensor<2xi1>
        %6 = chlo.is_pos_inf %b : $b -> tensor<2xi1>
        return %0, %2, %3, %4, %5, %6 : $a, $a, $a, tensor<2xi1>, tensor<2xi1>, tensor<2xi1>"""
    expected = x + y[:, None], np.where(x > z, x, 1), np.nextafter(x, np.float32(2)), np.isinf(y), y < 0, y > 0
    check(program(body, x, y, z), x, y, z, expected=expected, tolerance=0)


def test_map(check):
    x, y, z = normal(3, 4), integers(3, 4, low=0, high=9), normal()
    body = """
        %0 = "stablehlo.map"(%a, %b) ({ ^bb0(%x: tensor<f32>, %y: tensor<i32>):
          %half = stablehlo.constant dense<0.5> : tensor<f32>
          %f = stablehlo.convert %y : (tensor<i32>) -> tensor<f32>
          %r = stablehlo.clamp %half, %x, %f : tensor<f32>
          %s = stablehlo.add %r, %c : tensor<f32>
          stablehlo.return %s : tensor<f32>
        }) {dimensions = array<i64: 0, 1>} : ($a, $b) -> $a
        return %0 : $a"""
    check(program(body, x, y, z), x, y, z, expected=[np.minimum(np.maximum(x, 0.5), y).astype(np.float32) + z])


@pytest.mark.parametrize("dtype", FLOATS)
def test_acosh_below_its_domain(check, dtype):
    x = -np.geomspace(0.1, 6e4, 200).astype(dtype)
    check(lax.acosh, x, expected=[np.full_like(x, np.nan)])


def test_functions_far_out_and_at_negative_zero(check):
    x, q, zero = np.float32([-1e37, -1e-45]), np.float32(1e30), np.float32(-0.0)
    expected = np.float32([np.inf, 103.27893]), np.float32(2e-15), np.True_
    check(
        lambda x, q, zero: (lax.lgamma(x), lax.zeta(1.5, q), jnp.signbit(lax.log1p(zero))),
        x,
        q,
        zero,
        expected=expected,
    )
