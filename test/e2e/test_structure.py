"""Control flow, calls, tuples, composites and shardings."""

import jax
import numpy as np
import pytest
from handwritten import program
from harness import normal
from jax import lax
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec


@pytest.mark.parametrize("index", [-1, 0, 1, 7])
def test_an_index_out_of_range_takes_the_last_branch(check, index):
    x, i = normal(5), np.array(index, np.int32)
    body = """
        %0 = "stablehlo.case"(%b) ({
          stablehlo.return %a : $a
        }, {
          %zero = stablehlo.constant dense<0> : $b
          %positive = stablehlo.compare GT, %b, %zero : ($b, $b) -> tensor<i1>
          %1 = "stablehlo.if"(%positive) ({
            %2 = stablehlo.negate %a : $a
            stablehlo.return %2 : $a
          }, {
            %2 = stablehlo.add %a, %a : $a
            stablehlo.return %2 : $a
          }) : (tensor<i1>) -> $a
          stablehlo.return %1 : $a
        }) : ($b) -> $a
        return %0 : $a"""
    check(program(body, x, i), x, i)


def test_nested_loops_and_calls(check):
    @jax.jit
    def shrink(x):
        return lax.while_loop(lambda x: abs(x).max() > 1, lambda x: x * 0.5, x)

    def swap(carried, row):
        return (shrink(carried[1] + row), lax.optimization_barrier(carried[0])), carried[0].sum()

    check(lambda rows: lax.scan(swap, (rows[0], rows[1]), rows), normal(4, 6, scale=5))


def test_tuples_and_tokens_are_flattened(check):
    x, n = normal(3), np.array(2, np.int32)
    text = """
        !x = tensor<3xf32>
        !n = tensor<i32>
        !state = tuple<!n, tuple<!stablehlo.token, !x>>
        func.func @main(%state: tuple<!x, !n>) -> tuple<tuple<>, !state> {
          %x = stablehlo.get_tuple_element %state[0] : (tuple<!x, !n>) -> !x
          %n = stablehlo.get_tuple_element %state[1] : (tuple<!x, !n>) -> !n
          %token = stablehlo.create_token : !stablehlo.token
          %first = func.call @pack(%n, %token, %x) : (!n, !stablehlo.token, !x) -> !state
          %last = stablehlo.while(%s = %first) : !state cond {
            %left = stablehlo.get_tuple_element %s[0] : (!state) -> !n
            %more = stablehlo.convert %left : (!n) -> tensor<i1>
            stablehlo.return %more : tensor<i1>
          } do {
            %left = stablehlo.get_tuple_element %s[0] : (!state) -> !n
            %pair = stablehlo.get_tuple_element %s[1] : (!state) -> tuple<!stablehlo.token, !x>
            %y = stablehlo.get_tuple_element %pair[1] : (tuple<!stablehlo.token, !x>) -> !x
            %one = stablehlo.constant dense<1> : !n
            %fewer = stablehlo.subtract %left, %one : !n
            %sum = stablehlo.add %y, %x : !x
            %after = stablehlo.after_all %token : !stablehlo.token
            %next = func.call @pack(%fewer, %after, %sum) : (!n, !stablehlo.token, !x) -> !state
            stablehlo.return %next : !state
          }
          %none = stablehlo.tuple : tuple<>
          %all = stablehlo.tuple %none, %last : tuple<tuple<>, !state>
          return %all : tuple<tuple<>, !state>
        }
        func.func private @pack(%n: !n, %token: !stablehlo.token, %x: !x) -> !state {
          %pair = stablehlo.tuple %token, %x : tuple<!stablehlo.token, !x>
          %state = stablehlo.tuple %n, %pair : !state
          return %state : !state
        }"""
    check(text, x, n, expected=[np.int32(0), 3 * x])


def test_a_composite_is_its_decomposition(check):
    check(lax.composite(lambda x, y: (x * y, x - y), "my.both"), normal(4), normal(4))


def test_what_jax_exports_for_another_platform(check):
    def special(x):
        return lax.erf(x), lax.top_k(x, 2)

    x = normal(3, 8)
    text = jax.export.export(jax.jit(special), platforms=["tpu"])(x).mlir_module()
    check(text, x, expected=special(x), on_engines=True)


def test_a_mesh_of_one_device(check):
    mesh, spec = Mesh(np.array(jax.devices()[:1]), ("x",), axis_types=(AxisType.Auto,)), PartitionSpec("x")

    def collectives(x):
        gathered = lax.all_gather(lax.psum(x, "x"), "x", tiled=True) + lax.axis_index("x")
        return lax.psum_scatter(lax.ppermute(gathered, "x", [(0, 0)]), "x", tiled=True)

    def sharded(x):
        x = lax.with_sharding_constraint(x * 2, NamedSharding(mesh, spec))
        return jax.shard_map(collectives, mesh=mesh, in_specs=spec, out_specs=spec)(x)

    x = normal(4, 3)
    check(sharded, x, expected=[2 * x])
