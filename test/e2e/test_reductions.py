"""Reductions, windows, scans, and the ops that rank elements."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from handwritten import program
from harness import booleans, integers, normal, uniform
from jax import lax
from ml_dtypes import bfloat16, float8_e4m3fn


def with_ties(*shape, dtype):
    """Few distinct values, with the extremes of the type among them."""
    if np.issubdtype(dtype, np.integer):
        limits = np.iinfo(dtype)
        values = [limits.min, limits.min + 1, 0, 1, 5, limits.max - 1, limits.max]
    else:
        values = [-np.inf, -3.5, -1, -0.0, 0.0, 1, 1 + 2**-20, 2.5, np.inf]
    return np.array(values, dtype)[integers(*shape, low=0, high=len(values))]


@pytest.mark.parametrize("dtype", [np.int8, np.uint32, np.float16, np.float32, np.float64])
def test_reductions(check, dtype):
    def reductions(x):
        sums = [x.sum(dims, dtype) for dims in (0, (1, 2), (0, 2), None)]
        return sums, x.max(1), x.min((0, 2)), x.prod(0, dtype)

    check(reductions, uniform(3, 5, 7, low=0.5, high=3, dtype=dtype))


def test_a_sum_of_fp8_keeps_growing(check):
    x = uniform(2, 200, low=0, high=2, dtype=float8_e4m3fn)
    check(lambda x: lax.reduce(x, np.array(0, x.dtype), lax.add, (1,)), x)


def test_boolean_reductions(check):
    check(lambda x: (x.any(0), x.all(1), lax.reduce(x, False, lax.bitwise_xor, (0, 1))), booleans(3, 2))


def test_a_variadic_reduction_with_a_branch(check):
    def combine(left, right):
        return lax.cond(left[0] > right[0], lambda: left[0], lambda: right[0]), left[1] + right[1]

    inits = np.float32(-np.inf), np.int32(0)
    check(lambda x, y: lax.reduce((x, y), inits, combine, (1,)), normal(4, 9), integers(4, 9, low=0, high=99))


def test_a_combiner_may_hold_a_loop(check):
    def divisors(x):
        return lax.reduce(x, 0, jnp.gcd, (0, 2)), lax.reduce_window(x, 0, jnp.gcd, (1, 2, 2), (1, 1, 2), "SAME")

    x = integers(2, 3, 3, low=1, high=5) * np.array([[6], [10], [15]], np.int32)
    padded = np.pad(x, [(0, 0), (0, 1), (0, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (2, 2), (1, 2))[:, :, ::2]
    check(divisors, x, expected=[np.gcd.reduce(x, (0, 2)), np.gcd.reduce(windows, (3, 4))])


def test_a_comparator_may_read_a_table(check):
    ids, keys = integers(6, 2, low=0, high=5), np.array([2, 0, 2, 1, 0], np.float32)
    body = """
        %0 = "stablehlo.sort"(%a) ({ ^bb0(%x: tensor<i32>, %y: tensor<i32>):
          %p = stablehlo.dynamic_slice %b, %x, sizes = [1] : ($b, tensor<i32>) -> tensor<1xf32>
          %q = stablehlo.dynamic_slice %b, %y, sizes = [1] : ($b, tensor<i32>) -> tensor<1xf32>
          %less = stablehlo.compare LT, %p, %q : (tensor<1xf32>, tensor<1xf32>) -> tensor<1xi1>
          %one = stablehlo.reshape %less : (tensor<1xi1>) -> tensor<i1>
          stablehlo.return %one : tensor<i1>
        }) {dimension = 0, is_stable = true} : ($a) -> $a
        return %0 : $a"""
    expected = np.take_along_axis(ids, np.argsort(keys[ids], 0, kind="stable"), 0)
    check(program(body, ids, keys), ids, keys, expected=[expected])


@pytest.mark.parametrize("dtype", [np.int8, np.int32, np.uint32, bfloat16, np.float32])
def test_argmax_finds_the_first_on_the_engines(check, dtype):
    x = with_ties(6, 5, 7, dtype=dtype)
    check(lambda x: (x.argmax(2), x.argmin(0), x.argmax()), x, on_engines=True)


def test_argmax_prefers_nan(check):
    x = np.array([[1, np.nan, 9, np.nan], [-np.inf] * 4], np.float32)
    check(lambda x: (x.argmax(1), x.argmin(1), jnp.nanargmax(x, 1)), x)


@pytest.mark.parametrize("dtype", [np.uint8, np.int32, np.uint32, np.float16, bfloat16, np.float32])
def test_top_k_is_stable_on_the_engines(check, dtype):
    check(partial(lax.top_k, k=4), with_ties(2, 3, 9, dtype=dtype), tolerance=0, on_engines=True)


@pytest.mark.parametrize(("k", "dtype"), [(70, np.float32), (300, np.float32), (3, np.float64), (0, np.float32)])
def test_top_k_of_any_size(check, k, dtype):
    check(partial(lax.top_k, k=k), normal(2, 310, dtype=dtype), tolerance=0)


def test_top_k_ranks_nans_by_their_sign(check):
    check(partial(lax.top_k, k=5), np.array([-np.nan, 0.0, np.inf, np.nan, -np.inf], np.float32), tolerance=0)


def test_the_front_of_a_sort_runs_on_the_engines(check):
    x = with_ties(9, 4, dtype=np.float32)
    body = """
        %i = stablehlo.iota dim = 0 : tensor<9x4xi32>
        %0:2 = "stablehlo.sort"(%a, %i) ({ ^bb0(%x: tensor<f32>, %y: tensor<f32>, %p: tensor<i32>, %q: tensor<i32>):
          %less = stablehlo.compare LT, %x, %y, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
          stablehlo.return %less : tensor<i1>
        }) {dimension = 0, is_stable = true} : ($a, tensor<9x4xi32>) -> ($a, tensor<9x4xi32>)
        %1 = stablehlo.slice %0#0 [0:3, 0:4] : ($a) -> tensor<3x4xf32>
        %2 = stablehlo.slice %0#1 [1:3, 0:4] : (tensor<9x4xi32>) -> tensor<2x4xi32>
        return %1, %2 : tensor<3x4xf32>, tensor<2x4xi32>"""
    check(program(body, x), x, tolerance=0, on_engines=True)


def test_sorts(check):
    def sorts(x, y):
        return jnp.sort(x, 0), jnp.argsort(x, 1, descending=True), lax.sort((y, x), num_keys=2)

    check(sorts, with_ties(6, 11, dtype=np.float32), integers(6, 11, low=0, high=3), tolerance=0)


def test_cumulative_sums_run_on_the_engines(check):
    check(lambda x: (lax.cumsum(x, 1), lax.cumsum(x, 0, reverse=True)), normal(9, 70), on_engines=True)


def test_other_cumulative_ops(check):
    def scans(x, n):
        return lax.cummax(x, 1), lax.cumprod(x, 0), lax.cumlogsumexp(x, 1), lax.cummin(n, reverse=True), lax.cumsum(n)

    check(scans, normal(5, 30), integers(40))


def test_a_general_scan(check):
    x, start = normal(3, 5), normal(3)
    body = """
        %0:2 = chlo.scan(%a) inits (%b) dimension=1 attributes {is_reverse = true} { ^bb0(%x: $b, %sum: $b):
          %next = stablehlo.add %x, %sum : $b
          stablehlo.return %sum, %next : $b, $b
        } : ($a, $b) -> ($a, $b)
        return %0#0, %0#1 : $a, $b"""
    sums = np.cumsum(x[:, ::-1], 1)[:, ::-1] + start[:, None]
    check(program(body, x, start), x, start, expected=[sums - x, sums[:, 0]])


def test_windows_with_every_attribute(check):
    def windows(x):
        settings = (2, 3), (2, 1), [(1, 2), (-1, 0)], (2, 1), (1, 2)
        return lax.reduce_window(x, 0.0, lax.add, *settings), lax.reduce_window(x, -np.inf, lax.max, *settings)

    check(windows, normal(7, 9))


@pytest.mark.parametrize(
    ("window", "strides", "padding"),
    [((2, 2), (2, 2), "VALID"), ((3, 3), (2, 2), "SAME"), ((2, 1), (3, 2), "VALID"), ((9, 8), (1, 1), "VALID")],
)
def test_pooling_and_its_gradient_run_on_the_engines(check, window, strides, padding):
    def pool(x):
        settings = (1, *window, 1), (1, *strides, 1), padding
        return lax.reduce_window(x, -np.inf, lax.max, *settings) * lax.reduce_window(x, 0.0, lax.add, *settings)

    x = integers(2, 9, 8, 5, low=-4, high=4).astype(np.float32)
    check(lambda x: (pool(x), jax.grad(lambda x: pool(x).sum())(x)), x, on_engines=True)


@pytest.mark.parametrize("combine", [lax.max, lax.min])
@pytest.mark.parametrize(
    ("window", "strides", "padding"),
    [((3, 3), (2, 2), [(1, 1), (2, 0)]), ((5, 2), (1, 3), [(2, 2), (1, 4)]), ((2, 4), (4, 3), [(3, 0), (0, 0)])],
)
def test_padding_gets_no_gradient_where_it_ties_with_infinities(check, combine, window, strides, padding):
    identity = -np.inf if combine is lax.max else np.inf

    def gradient(x):
        def pool(x):
            return lax.reduce_window(x, identity, combine, (1, *window), (1, *strides), [(0, 0), *padding])

        y, pull = jax.vjp(pool, x)
        return pull(jnp.arange(1.0, y.size + 1).reshape(y.shape))

    x = integers(3, 11, 10, low=-2, high=2).astype(np.float32)
    x[0], x[1, :6] = identity, identity
    check(gradient, x, on_engines=True, tolerance=0)


@pytest.mark.parametrize(("shape", "dtype"), [((4096,), "float32"), ((6, 5003), "bfloat16"), ((3, 2, 9000), "float32")])
def test_the_first_extreme_of_a_long_row(check, shape, dtype):
    x = normal(*shape).round().astype(dtype)
    rows = x.reshape(-1, shape[-1])
    rows[1:2, -1], rows[2:3, [-3, 2000]], rows[3:4], rows[4:5, -70:] = 9, np.nan, -np.inf, -9
    check(lambda x: (x.argmax(-1), x.argmin(-1)), x, on_engines=True)


def test_an_argmax_of_long_rows_costs_less_than_two_maxima(profile):
    logits = jax.ShapeDtypeStruct((64, 50_257), jnp.bfloat16)
    place, value = (profile(lambda x, f=f: f(x, -1), logits)["latency_us"] for f in (jnp.argmax, jnp.max))
    assert place < 2 * value


@pytest.mark.parametrize(("shape", "axis"), [((300, 70), 0), ((3, 130, 50), 1), ((9000, 2), 0)])
def test_scans_down_columns(check, shape, axis):
    x = integers(*shape, low=-9, high=9).astype(np.float32)
    check(lambda x: (lax.cumsum(x, axis), lax.cummax(x, axis, reverse=True)), x, on_engines=True, tolerance=0)


@pytest.mark.parametrize("select", ["GT, %x, %y", "LE, %x, %y", "GE, %u, %v"])
def test_select_and_scatter_with_any_regions(check, select):
    x, source, init = integers(7, 6, low=-3, high=4), integers(4, 5, low=2, high=9), np.int32(1)
    body = f"""
        %0 = "stablehlo.select_and_scatter"(%a, %b, %c) ({{ ^bb0(%x: $c, %y: $c):
          %u = stablehlo.abs %x : $c
          %v = stablehlo.abs %y : $c
          %keep = stablehlo.compare {select} : ($c, $c) -> tensor<i1>
          stablehlo.return %keep : tensor<i1>
        }}, {{ ^bb0(%x: $c, %y: $c):
          %product = stablehlo.multiply %x, %y : $c
          stablehlo.return %product : $c
        }}) {{window_dimensions = array<i64: 3, 2>, window_strides = array<i64: 2, 1>,
            padding = dense<[[1, 1], [0, 0]]> : tensor<2x2xi64>}} : ($a, $b, $c) -> $a
        return %0 : $a"""
    check(program(body, x, source, init), x, source, init)
