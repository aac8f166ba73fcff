"""Ops that move elements: to places known at compile time, and to places that depend on data."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from handwritten import program
from harness import booleans, integers, normal
from jax import lax
from ml_dtypes import bfloat16


@pytest.mark.parametrize("dtype", [np.bool_, np.int8, bfloat16, np.float32, np.float64, np.complex64])
def test_static_moves(check, dtype):
    def moves(x):
        return (
            x.transpose(2, 0, 1),
            x.reshape(7, 15)[1::2, 3:14:5],
            lax.rev(x, (0, 2)),
            lax.broadcast_in_dim(x[:, :1], (2, 3, 4, 7), (1, 2, 3)),
            jnp.concatenate([x, x[:, :0], x[:, 1:3]], 1),
            lax.pad(x, x[0, 0, 0], [(1, 2, 0), (-1, 1, 2), (0, -3, 0)]),
        )

    x = booleans(3, 5, 7) if dtype == np.bool_ else normal(3, 5, 7, dtype=dtype, scale=20)
    check(moves, x, tolerance=0)


def test_iotas(check):
    dtypes = np.uint8, np.int32, bfloat16, np.float32, np.complex64
    check(lambda: [lax.broadcasted_iota(dtype, (3, 130), dim) for dtype in dtypes for dim in (0, 1)], tolerance=0)


def test_empty_tensors_and_scalars(check):
    def edges(x, s):
        padded = lax.pad(x, s, [(1, 1, 1), (0, 0, 0)])
        return x + s, x.sum(0), x.T @ x, padded, jnp.sort(x, 0), s * s, s.reshape(1, 1), x.max(0, initial=-1.0)

    check(edges, normal(0, 3), normal())


@pytest.mark.parametrize("start", [-7, 2, 100])
def test_dynamic_slices_clamp_their_starts(check, start):
    def slices(x, update, i):
        wrap = {"allow_negative_indices": False}
        return lax.dynamic_slice(x, (i, 1), (2, 3), **wrap), lax.dynamic_update_slice(x, update, (i, i), **wrap)

    check(slices, normal(6, 8), normal(2, 3), np.int32(start), tolerance=0)


def test_a_cache_update_runs_on_the_engines(check):
    def remember(cache, row, position):
        return lax.dynamic_update_slice_in_dim(cache, row, position, 0)

    cache, row = normal(40, 2, 16, dtype=bfloat16), normal(1, 2, 16, dtype=bfloat16)
    check(remember, cache, row, np.int32(17), tolerance=0, on_engines=True)


def test_an_embedding_and_its_gradient_run_on_the_engines(check):
    def both(table, ids, gradient):
        rows, pull_back = jax.vjp(lambda table: table[ids], table)
        return rows, pull_back(gradient)

    check(both, normal(50, 24), integers(3, 9, low=0, high=50), normal(3, 9, 24), on_engines=True)


@pytest.mark.parametrize("index_type", [np.uint8, np.int32, np.int64])
def test_gathers(check, index_type):
    def gathers(x, indices):
        boxes = lax.GatherDimensionNumbers((0, 3), (1,), (2, 1))
        batched = lax.GatherDimensionNumbers((2,), (2,), (2,), (0,), (0,))
        return (
            lax.gather(x, indices, boxes, (2, 1, 3), mode="clip"),
            lax.gather(x, indices[..., :1], batched, (1, 4, 1), mode="clip"),
        )

    check(gathers, normal(3, 5, 7), integers(3, 4, 2, low=-3, high=10).astype(index_type), tolerance=0)


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.complex64])
def test_scatters_drop_what_does_not_fit(check, dtype):
    def scatters(x, indices, updates):
        boxes = lax.ScatterDimensionNumbers((1,), (0,), (0, 1))
        batched = lax.ScatterDimensionNumbers((), (1,), (1,), (0,), (0,))
        combined = [op(x, indices, updates, boxes, mode="drop") for op in (lax.scatter_add, lax.scatter_mul)]
        return combined, lax.scatter(x, indices[:5, :1], updates[:5, 0], batched, mode="drop")

    indices = integers(12, 2, low=-1, high=6)
    check(scatters, normal(5, 6, dtype=dtype, scale=2), indices, normal(12, 3, dtype=dtype, scale=2))


def test_a_scatter_whose_inputs_depend_on_each_other(check):
    best, owners, places = normal(4), np.full(4, -1, np.int32), np.array([1, 3, 1, 9, 1, 0], np.int32)
    bids, bidders = normal(6), np.arange(6, dtype=np.int32)
    body = """
        %0:2 = "stablehlo.scatter"(%a, %b, %c, %d, %e) ({
        ^bb0(%best: tensor<f32>, %owner: tensor<i32>, %bid: tensor<f32>, %bidder: tensor<i32>):
          %wins = stablehlo.compare GT, %bid, %best : (tensor<f32>, tensor<f32>) -> tensor<i1>
          %v = stablehlo.maximum %best, %bid : tensor<f32>
          %w = stablehlo.select %wins, %bidder, %owner : tensor<i1>, tensor<i32>
          stablehlo.return %v, %w : tensor<f32>, tensor<i32>
        }) {scatter_dimension_numbers = #stablehlo.scatter<inserted_window_dims = [0],
            scatter_dims_to_operand_dims = [0], index_vector_dim = 1>} : ($a, $b, $c, $d, $e) -> ($a, $b)
        return %0#0, %0#1 : $a, $b"""
    inputs = best, owners, places, bids, bidders
    check(program(body, *inputs), *inputs)


def test_sizes_as_data(check):
    x, s, lists = normal(4, 6), normal(), [[2, 12], [1, 0], [4, 6], [2, 3], [-1, 2], [1, 1], [1, 0]]
    shape, starts, limits, strides, low, high, interior = (np.array(values, np.int32) for values in lists)
    ids, box = np.array([3, 0, 9], np.int32), np.array([1, 6], np.int32)
    body = """
        %0 = stablehlo.dynamic_reshape %a, %c : ($a, $c) -> tensor<2x12xf32>
        %1 = stablehlo.dynamic_broadcast_in_dim %b, %c, dims = [] : ($b, $c) -> tensor<2x12xf32>
        %2 = stablehlo.dynamic_iota %c, dim = 1 : ($c) -> tensor<2x12xf32>
        %3 = stablehlo.real_dynamic_slice %a, %d, %e, %f : ($a, $d, $e, $f) -> tensor<2x2xf32>
        %4 = stablehlo.dynamic_pad %a, %b, %g, %h, %i : ($a, $b, $g, $h, $i) -> tensor<7x9xf32>
        %5 = "stablehlo.dynamic_gather"(%a, %j, %k) {dimension_numbers = #stablehlo.gather<offset_dims = [1],
            collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>} : ($a, $j, $k) -> tensor<3x6xf32>
        %6 = stablehlo.get_dimension_size %a, dim = 1 : ($a) -> tensor<i32>
        %7 = stablehlo.set_dimension_size %a, %6, dim = 1 : ($a, tensor<i32>) -> $a
        return %0, %1, %2, %3, %4, %5, %6, %7 : tensor<2x12xf32>, tensor<2x12xf32>, tensor<2x12xf32>, tensor<2x2xf32>,
            tensor<7x9xf32>, tensor<3x6xf32>, tensor<i32>, $a"""
    counted = np.tile(np.arange(12, dtype=np.float32), (2, 1))
    padded = lax.pad(x, s, list(zip(low, high, interior, strict=True)))
    expected = x.reshape(2, 12), np.full((2, 12), s), counted, x[1::2, ::3], padded, x[[3, 0, 3]], np.int32(6), x
    inputs = x, s, shape, starts, limits, strides, low, high, interior, ids, box
    check(program(body, *inputs), *inputs, expected=expected, tolerance=0)


def test_deprecated_moves(check):
    x, ids = normal(2, 3, 5), integers(2, 4, low=0, high=5)
    body = """
        %0 = stablehlo.broadcast %b, sizes = [3] : ($b) -> tensor<3x2x4xi32>
        %1 = "stablehlo.torch_index_select"(%a, %b) {dim = 2, batch_dims = 1} : ($a, $b) -> tensor<2x3x4xf32>
        return %0, %1 : tensor<3x2x4xi32>, tensor<2x3x4xf32>"""
    expected = np.broadcast_to(ids, (3, 2, 4)), np.take_along_axis(x, ids[:, None], 2)
    check(program(body, x, ids), x, ids, expected=expected, tolerance=0)


def test_resource_blobs(check):
    body = """
        %0 = stablehlo.constant dense_resource<numbers> : tensor<2xi16>
        %1 = stablehlo.constant dense_resource<flags> : tensor<3xi1>
        return %0, %1 : tensor<2xi16>, tensor<3xi1>"""
    blobs = '{-# dialect_resources: {builtin: {numbers: "0x020000000100FEFF", flags: "0x01000000010001"}} #-}'
    check(program(body) + blobs, expected=[np.array([1, -2], np.int16), np.array([True, False, True])])


@pytest.mark.parametrize("target", ["--target=trn1", "--target=trn2"])
def test_a_gather_on_one_side_of_a_choice_without_dge(check, target):
    body = """
        %zeros = stablehlo.constant dense<0> : $b
        %high = stablehlo.negate %b : $b
        %0 = stablehlo.dynamic_pad %a, %c, %b, %high, %zeros : ($a, $c, $b, $b, $b) -> $a
        return %0 : $a"""
    x, low, fill = normal(1, 513, dtype=np.complex64), np.array([0, 3], np.int32), np.complex64(2j)
    padded = np.concatenate([np.full((1, 3), fill), x[:, :-3]], 1)
    check(program(body, x, low, fill), x, low, fill, expected=[padded], flags=["-O0", target, "--lnc=1"])
