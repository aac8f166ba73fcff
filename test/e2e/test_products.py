"""Matrix products and convolutions."""

from functools import partial

import jax.numpy as jnp
import numpy as np
import pytest
from handwritten import program
from harness import integers, normal
from jax import lax
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2


@pytest.mark.parametrize("dtype", [float8_e4m3fn, float8_e5m2, bfloat16, np.float16, np.float32])
def test_a_ragged_matmul_runs_on_the_engines(check, dtype):
    matmul = partial(jnp.matmul, preferred_element_type=np.float32)
    check(matmul, normal(130, 150, dtype=dtype), normal(150, 33, dtype=dtype), on_engines=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
def test_any_dimensions_pair_up(check, dtype):
    def products(x, y):
        pairs = [(((3, 0), (1, 2)), ((1,), (0,))), (((), ()), ((1,), (0,))), (((0, 1, 3), (2, 0, 1)), ((), ()))]
        return [lax.dot_general(x, y, dims) for dims in pairs]

    check(products, normal(2, 3, 4, 5, dtype=dtype), normal(3, 5, 2, dtype=dtype))


@pytest.mark.parametrize(("dtype", "result"), [(np.int8, np.int32), (np.uint8, np.uint8), (np.int32, np.int32)])
def test_integer_products_are_exact(check, dtype, result):
    check(
        partial(jnp.matmul, preferred_element_type=result), integers(5, 70, dtype=dtype), integers(70, 6, dtype=dtype)
    )


def test_deprecated_products(check):
    x, y, v = normal(2, 3, 4), normal(4, 2, 5), normal(4)
    body = """
        %0 = stablehlo.einsum %a, %b, config = "bik,kbj->jb" : ($a, $b) -> tensor<5x2xf32>
        %1 = stablehlo.unary_einsum %a, config = "abc->ca" : ($a) -> tensor<4x2xf32>
        %2 = stablehlo.dot %c, %1 : ($c, tensor<4x2xf32>) -> tensor<2xf32>
        return %0, %1, %2 : tensor<5x2xf32>, tensor<4x2xf32>, tensor<2xf32>"""
    summed = np.einsum("abc->ca", x)
    check(program(body, x, y, v), x, y, v, expected=[np.einsum("bik,kbj->jb", x, y), summed, v @ summed])


@pytest.mark.parametrize("unused", [1, np.nan])
def test_ragged_dots(check, unused):
    x, w, y, sizes = normal(9, 4), normal(3, 4, 5), normal(9, 5), np.array([2, 0, 6], np.int32)
    # An empty group, and a row that is in none.
    w[1] = x[8] = y[8] = unused
    body = """
        %0 = "chlo.ragged_dot"(%a, %b, %d) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
            lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0],
            rhs_group_dimensions = [0]>} : ($a, $b, $d) -> $c
        %1 = "chlo.ragged_dot"(%a, %c, %d) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
            lhs_contracting_dimensions = [0], rhs_contracting_dimensions = [0], lhs_ragged_dimensions = [0]>}
            : ($a, $c, $d) -> $b
        return %0, %1 : $c, $b"""
    groups = [slice(0, 2), slice(2, 2), slice(2, 8)]
    rows = np.concatenate([*(x[group] @ own for group, own in zip(groups, w, strict=True)), np.zeros((1, 5), "f")])
    expected = [rows, np.stack([x[g].T @ y[g] for g in groups])]
    check(program(body, x, w, y, sizes), x, w, y, sizes, expected=expected)


@pytest.mark.parametrize(
    ("features", "settings"),
    [
        (6, {"window_strides": (2, 1), "padding": "SAME"}),
        (6, {"window_strides": (1, 2), "padding": [(-1, 2), (3, 0)], "lhs_dilation": (2, 1), "rhs_dilation": (1, 2)}),
        (2, {"window_strides": (1, 1), "padding": "VALID", "feature_group_count": 3}),
        (1, {"window_strides": (1, 1), "padding": "SAME", "feature_group_count": 6}),
        (6, {"window_strides": (1, 1), "padding": "VALID", "batch_group_count": 2}),
    ],
)
def test_convolutions(check, features, settings):
    convolve = partial(lax.conv_general_dilated, dimension_numbers=("NHWC", "OIHW", "NCWH"), **settings)
    check(convolve, normal(4, 7, 8, 6), normal(12, features, 3, 2), on_engines=True)


def test_a_reversed_kernel_and_padding_as_data(check):
    x, w, edges = normal(1, 6, 2), normal(3, 2, 4), np.array([[2, -1]], np.int32)
    body = """
        %0 = stablehlo.convolution(%a, %b) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f],
            window = {pad = [[2, -1]], lhs_dilate = [2], reverse = [true]}
            {batch_group_count = 1, feature_group_count = 1} : ($a, $b) -> tensor<1x10x4xf32>
        %1 = "stablehlo.dynamic_conv"(%a, %b, %c) {dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>,
            lhs_dilation = array<i64: 2>, window_reversal = array<i1: true>, batch_group_count = 1,
            feature_group_count = 1} : ($a, $b, $c) -> tensor<1x10x4xf32>
        return %0, %1 : tensor<1x10x4xf32>, tensor<1x10x4xf32>"""
    truth = lax.conv_general_dilated(x, w[::-1], (1,), [(2, -1)], (2,), dimension_numbers=("NHC", "HIO", "NHC"))
    check(program(body, x, w, edges), x, w, edges, expected=[truth, truth])
