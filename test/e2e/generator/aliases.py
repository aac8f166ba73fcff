"""Other spellings of common ops: deprecated ones, those whose sizes are data, and those that one device ignores."""

import math
from functools import partial
from string import ascii_lowercase

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Shape, Value, moved
from generator.ops import Function, filled, integer, op, rank
from generator.spelling import custom_call, scalar_type, spelled

HINTS = ["AwsNeuronLNCShardingConstraint", "AwsNeuronTransferWithStaticRing", "LayoutConstraint", "Sharding"]
HINTS += ["SPMDFullToShardShape", "SPMDShardToFullShape", "annotate_device_placement", "xla.sdy.FuncResultSharding"]


def _sizes(shape: Shape) -> jax.Array:
    return jnp.asarray(np.array(shape, np.int32))


@op(weight=0.4, keeps_type=True)
def hint(b: Builder, x: Value) -> Value:
    if b.chance(0.2):
        return moved(lax.optimization_barrier(x.array), x)
    return moved(custom_call(b.choose(HINTS), lambda same: same, x.array), x)


@op(rank(1), weight=0.8, keeps_type=True)
def identity(b: Builder, x: Value) -> Value:
    alone, scalar = "replica_groups = dense<0> : tensor<1x1xi64>", scalar_type(x.dtype)
    adding = f"""({{ ^bb0(%x: {scalar}, %y: {scalar}):
        %sum = stablehlo.add %x, %y : {scalar}
        stablehlo.return %sum : {scalar} }})"""
    axis, sharding = b.below(x.rank), f"<@mesh, [{', '.join(['{}'] * x.rank)}]>"
    options = [
        f'%0 = "stablehlo.all_gather"(%a) {{all_gather_dim = {axis}, {alone}}} : $signature',
        f'%0 = "stablehlo.all_reduce"(%a) {adding} {{{alone}}} : $signature',
        f'%0 = "stablehlo.reduce_scatter"(%a) {adding} {{scatter_dimension = {axis}, {alone}}} : $signature',
        f"""%0 = "stablehlo.all_to_all"(%a)
            {{split_dimension = {axis}, concat_dimension = {axis}, split_count = 1, {alone}}} : $signature""",
        f'%0 = "stablehlo.collective_broadcast"(%a) {{{alone}}} : $signature',
        '%0 = "stablehlo.collective_permute"(%a) {source_target_pairs = dense<0> : tensor<1x2xi64>} : $signature',
        f'%0 = "stablehlo.cross-replica-sum"(%a) {{{alone}}} : $signature',
        f"%0 = sdy.sharding_constraint %a {sharding} : $a",
        f"sdy.sharding_group %a group_id=0 : $a\n%0 = sdy.reshard %a {sharding} : $a",
        f"""%0 = sdy.manual_computation(%a) in_shardings=[{sharding}] out_shardings=[{sharding}] manual_axes={{"x"}}
            (%part: $a) {{ sdy.return %part : $a }} : $signature""",
        f"""%size = stablehlo.get_dimension_size %a, dim = {axis} : ($a) -> tensor<i32>
            %0 = stablehlo.set_dimension_size %a, %size, dim = {axis} : ($a, tensor<i32>) -> $a""",
        """%first = stablehlo.create_token : !stablehlo.token
            %second = stablehlo.after_all %first : !stablehlo.token
            %pair = stablehlo.tuple %second, %a : tuple<!stablehlo.token, $a>
            %0 = stablehlo.get_tuple_element %pair[1] : (tuple<!stablehlo.token, $a>) -> $a""",
    ]
    return moved(spelled(b.choose(options), lambda same: same, x.array), x)


@op(weight=0.4, keeps_type=True)
def choose_one(b: Builder, x: Value) -> Value:
    y, scalar = b.partner(x), scalar_type(x.dtype)
    if b.chance(0.3):
        select = lax.composite(lax.select, "generator.select")
        return moved(select(b.input(x.shape, bool).array, x.array, y.array), x, y)
    if b.chance(0.5):
        text = '%0 = "stablehlo.if"(%a) ({ stablehlo.return %b : $b }, { stablehlo.return %c : $c }) : ($a) -> $0'
        return moved(spelled(text, jnp.where, b.input((), bool).array, x.array, y.array), x, y)
    dimensions = "array<i64" + (f": {', '.join(map(str, range(x.rank)))}>" if x.rank else ">")
    text = f"""%0 = "stablehlo.map"(%a, %b, %c) ({{ ^bb0(%keep: tensor<i1>, %x: {scalar}, %y: {scalar}):
        %kept = stablehlo.select %keep, %x, %y : tensor<i1>, {scalar}
        stablehlo.return %kept : {scalar} }}) {{dimensions = {dimensions}}} : $signature"""
    return moved(spelled(text, lax.select, b.input(x.shape, bool).array, x.array, y.array), x, y)


@op(integer, rank(1), weight=0.6, keeps_type=True)
def add_what_is_known(b: Builder, x: Value) -> Value:
    axis, element = b.below(x.rank), scalar_type(x.dtype).removeprefix("tensor<")[:-1]
    spread = f"%known = stablehlo.broadcast_in_dim %one, dims = [] : ({scalar_type(x.dtype)}) -> $a"
    device = f"""%id = stablehlo.{b.choose(["partition_id", "replica_id"])} : tensor<ui32>
        %one = stablehlo.convert %id : (tensor<ui32>) -> tensor<{element}>\n{spread}"""
    options: list[tuple[str, Function]] = [
        (device, lambda: 0),
        (f"%one = chlo.constant dense<3> : tensor<{element}>\n{spread}", lambda: 3),
        (f'%known = "chlo.constant_like"(%a) {{value = 5 : {element}}} : ($a) -> $a', lambda: 5),
        (
            f"%known = stablehlo.dynamic_iota %b, dim = {axis} : ($b) -> $a",
            partial(lax.broadcasted_iota, x.dtype, x.shape, axis),
        ),
    ]
    text, known = b.choose(options)
    return Value(
        spelled(f"{text}\n%0 = stablehlo.add %a, %known : $a", lambda x, _: x + known(), x.array, _sizes(x.shape))
    )


@op(integer, rank(1), lambda x: 0 < x.shape[0] < 12, weight=0.4, keeps_type=True)
def general_scan(b: Builder, x: Value) -> Value:
    backwards = b.chance(0.5)
    text = f"""%0 = chlo.scan(%a) inits (%b) dimension=0 attributes {{is_reverse = {str(backwards).lower()}}} {{
        ^bb0(%row: $b, %total: $b):
        %next = stablehlo.subtract %row, %total : $b
        stablehlo.return %total, %next : $b, $b }} : $signature"""

    def meaning(rows: jax.Array, start: jax.Array) -> tuple[jax.Array, jax.Array]:
        return lax.scan(lambda total, row: (row - total, total), start, rows, reverse=backwards)[::-1]

    return Value(spelled(text, meaning, x.array, b.input(x.shape[1:], x.dtype).array)[0])


@op(rank(1, 3), weight=0.7)
def rearrange(b: Builder, x: Value) -> Value:
    extent, flat, axes = b.extent(x.array.size), (x.array.size,), ascii_lowercase[: x.rank]
    shuffled, wider = "".join(b.rng.sample(axes, x.rank)), (extent, *x.shape)
    options: list[tuple[str, Function, Shape]] = [
        (f"stablehlo.broadcast %a, sizes = [{extent}] : ($a) -> $0", partial(jnp.broadcast_to, shape=wider), wider),
        (
            f"stablehlo.dynamic_broadcast_in_dim %a, %b, dims = {[*range(1, x.rank + 1)]} : $signature",
            partial(jnp.broadcast_to, shape=wider),
            wider,
        ),
        ("stablehlo.dynamic_reshape %a, %b : $signature", jnp.ravel, flat),
        (
            f'stablehlo.unary_einsum %a, config = "{axes}->{shuffled}" : ($a) -> $0',
            partial(jnp.transpose, axes=[*map(axes.index, shuffled)]),
            flat,
        ),
    ]
    text, meaning, shape = b.choose(options)
    return moved(spelled(f"%0 = {text}", lambda array, _: meaning(array), x.array, _sizes(shape)), x)


@op(rank(1, 4), filled, weight=0.4)
def take_rows(b: Builder, x: Value) -> Value:
    rows = b.input((b.extent(math.prod(x.shape[1:])),), np.int32, among=range(x.shape[0])).array
    options = [
        '%0 = "stablehlo.torch_index_select"(%a, %b) {dim = 0, batch_dims = 0} : ($a, $b) -> $0',
        f"""%0 = "stablehlo.dynamic_gather"(%a, %b, %c) {{dimension_numbers = #stablehlo.gather<
            offset_dims = {[*range(1, x.rank)]}, collapsed_slice_dims = [0], start_index_map = [0],
            index_vector_dim = 1>}} : $signature""",
    ]
    return moved(
        spelled(b.choose(options), lambda array, rows, _: array[rows], x.array, rows, _sizes((1, *x.shape[1:]))), x
    )


@op(rank(1, 3), filled, weight=0.4)
def slice_or_pad_by_data(b: Builder, x: Value) -> Value:
    spare = min(2, min(x.shape) - 1)
    lows, ones = b.input((x.rank,), np.int32, among=range(spare + 1)).array, _sizes((1,) * x.rank)
    if b.chance(0.5):
        sizes = tuple(extent - spare for extent in x.shape)
        text = "%0 = stablehlo.real_dynamic_slice %a, %b, %c, %d : $signature"
        return moved(
            spelled(
                text,
                lambda array, lows, *_: lax.dynamic_slice(array, lows, sizes),
                x.array,
                lows,
                lows + _sizes(sizes),
                ones,
            ),
            x,
        )

    def padded(array: jax.Array, filler: jax.Array, lows: jax.Array, *_: jax.Array) -> jax.Array:
        return lax.dynamic_update_slice(lax.broadcast(filler, [extent + spare for extent in x.shape]), array, lows)

    text, filler = "%0 = stablehlo.dynamic_pad %a, %b, %c, %d, %e : $signature", b.input((), x.dtype)
    return moved(spelled(text, padded, x.array, filler.array, lows, spare - lows, ones * 0), x, filler)
