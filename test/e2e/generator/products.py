"""Matrix products, attention and convolutions."""

import math
from functools import partial
from string import ascii_lowercase

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Value, computed
from generator.masks import hugely_negative, within_lengths
from generator.ops import filled, op, rank, real, summable
from generator.spelling import spelled

# The reference executor multiplies one element at a time.
MULTIPLICATIONS_PER_ELEMENT = 64

FP8_TYPES = [jnp.float8_e4m3, jnp.float8_e4m3fn, jnp.float8_e5m2]
# trn2 contracts 256 elements of fp8 at once.
LONG_CONTRACTIONS = [256, 256, 257, 384, 511, 512, 512, 770, 1024]


def affordable_extent(b: Builder, kept: int, contracted: int) -> int:
    """The size of the dimension that a product adds."""
    return b.extent(max(kept, contracted, kept * contracted // MULTIPLICATIONS_PER_ELEMENT))


@op(rank(1, 4), summable, weight=5)
def matmul_by_weights(b: Builder, x: Value) -> Value:
    roles = [b.choose(["free", "free", "free", "batch", "contracted"]) for _ in x.shape]
    roles[b.choose([-1, b.below(x.rank)])] = "contracted"
    shared = [axis for axis, role in enumerate(roles) if role != "free"]
    results = [axis for axis, role in enumerate(roles) if role != "contracted"]
    contracted = math.prod(extent for extent, role in zip(x.shape, roles, strict=True) if role == "contracted")
    kept, weights_so_far = (math.prod(x.shape[axis] for axis in axes) for axes in (results, shared))
    extents = (*x.shape, min(affordable_extent(b, kept, contracted), b.room(weights_so_far)))

    labels = b.rng.sample([*shared, x.rank], len(shared) + 1)
    weights = b.weights(x, tuple(extents[label] for label in labels), contracted)
    (lhs, left), (rhs, right) = b.rng.sample([(x.array, range(x.rank)), (weights, labels)], 2)
    config = "{},{}->{}".format(*("".join(ascii_lowercase[n] for n in ns) for ns in (left, right, [*results, x.rank])))
    wider = np.float32 if real(x) and x.dtype.itemsize == 2 and b.chance(0.3) else x.dtype
    product = partial(jnp.einsum, config, preferred_element_type=wider)
    if b.chance(0.05):
        product = partial(spelled, f'%0 = stablehlo.einsum %a, %b, config = "{config}" : $signature', product)
    return computed(product(lhs, rhs), x, bound=3)


@op(rank(1, 2), summable, weight=0.3)
def matmul_by_dot(b: Builder, x: Value) -> Value:
    columns = [affordable_extent(b, math.prod(x.shape[:-1]), x.shape[-1])] * b.below(2)
    weights = b.weights(x, (x.shape[-1], *columns), x.shape[-1])
    return computed(spelled("%0 = stablehlo.dot %a, %b : $signature", jnp.dot, x.array, weights), x, bound=3)


@op(rank(2, 3), filled, lambda x: x.is_float and x.dtype.kind != "c", weight=4)
def matmul_in_fp8(b: Builder, x: Value) -> Value:
    """Rounding would blur the result, so unless `x` is exact, it only scales the rows of a product of two inputs."""
    rows, dtype = x.shape[:-1], b.choose(FP8_TYPES)
    if x.shape[-1] >= min(LONG_CONTRACTIONS) and x.tolerance == 0:
        lhs, scales = x.array.astype(dtype), jnp.ones((), np.float32)
    else:
        depth = b.choose(LONG_CONTRACTIONS)
        rows = (*rows[:-1], min(rows[-1], b.room(math.prod(rows[:-1]) * depth)))
        lhs, scales = b.input((*rows, depth), dtype).array, x.array[..., : rows[-1], :1].astype(np.float32) / x.bound
    depth, batch = lhs.shape[-1], rows[:-1] * b.below(2)
    columns = min(affordable_extent(b, math.prod(rows), depth), b.room(math.prod(batch) * depth))
    rhs = b.input(
        (*batch, *b.choose([(depth, columns), (columns, depth)])), dtype if b.chance(0.8) else b.choose(FP8_TYPES)
    )
    batch_axes = tuple(range(len(batch)))
    numbers = ((lhs.ndim - 1,), (rhs.shape.index(depth, len(batch)),)), (batch_axes, batch_axes)
    product = lax.dot_general(
        lhs, rhs.array, numbers, preferred_element_type=b.choose([np.float32, np.float32, jnp.bfloat16])
    )
    return computed((product * scales * depth**-0.5).astype(product.dtype), x, bound=3)


@op(rank(2, 2), filled, real, weight=0.3)
def ragged_matmul(b: Builder, x: Value) -> Value:
    (rows, depth), groups = x.shape, 1 + b.below(4)
    weights = b.weights(x, (groups, depth, affordable_extent(b, groups * rows, depth)), depth)
    sizes = b.input((groups,), np.int32, among=range(rows // groups + 1)).array
    text = """%0 = "chlo.ragged_dot"(%a, %b, %c) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
        lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1], lhs_ragged_dimensions = [0],
        rhs_group_dimensions = [0]>} : $signature"""
    return computed(spelled(text, lax.ragged_dot, x.array, weights, sizes), x, bound=3)


@op(rank(2, 3), filled, real, weight=2, keeps_type=True)
def attend(b: Builder, x: Value) -> Value:
    """Both operands of each product are computed."""
    length = max(1, affordable_extent(b, x.array.size // x.shape[-1], x.shape[-1]))
    keys, values = x.array[..., :length, :], b.partner(x)
    scores = jnp.einsum("...qd,...kd->...qk", x.array, keys) / (x.shape[-1] * x.bound)
    if b.chance(0.35):
        scores = jnp.where(jnp.tri(scores.shape[-2], scores.shape[-1], dtype=bool), scores, hugely_negative(b, x))
    if b.chance(0.3):
        scores = jnp.where(within_lengths(b, scores.shape, scores.ndim - 1), scores, hugely_negative(b, x))
    return computed(jax.nn.softmax(scores) @ values.array[..., :length, :], x, values)


@op(rank(3, 4), filled, real, weight=3)
def convolution(b: Builder, x: Value) -> Value:
    spatial = "HW"[: x.rank - 2]
    image, kernel = b.choose([(f"N{spatial}C", f"{spatial}IO"), (f"NC{spatial}", f"OI{spatial}")])
    channels = x.shape[image.index("C")]
    groups = b.choose([1, 1, 1, channels, math.gcd(channels, 2)])
    batch_groups = math.gcd(x.shape[0], 6) if b.chance(0.1) and groups == 1 else 1
    sizes = {name: b.choose([1, 2, 3, 3]) for name in spatial} | {"I": channels // groups}
    contracted, all_groups = math.prod(sizes.values()), groups * batch_groups
    sizes["O"] = all_groups * max(1, affordable_extent(b, x.array.size // channels, contracted) // all_groups)
    result = lax.conv_general_dilated(
        x.array,
        b.weights(x, tuple(sizes[name] for name in kernel), contracted),
        window_strides=[b.choose([1, 1, 2]) for _ in spatial],
        padding=[(sizes[name] - 1, sizes[name] - 1 + b.below(2)) for name in spatial],
        lhs_dilation=[b.choose([1, 1, 1, 1, 2]) for _ in spatial],
        rhs_dilation=[b.choose([1, 1, 1, 2]) for _ in spatial],
        dimension_numbers=(image, kernel, image),
        feature_group_count=groups,
        batch_group_count=batch_groups,
    )
    return computed(result, x, bound=3)


@op(rank(3, 3), filled, real, weight=0.3)
def convolution_padded_by_data(b: Builder, x: Value) -> Value:
    depth, low = 3 * x.shape[2], b.input((), np.int32, among=range(3)).array
    weights = b.weights(x, (3, x.shape[2], max(1, affordable_extent(b, x.shape[0] * x.shape[1], depth))), depth)

    def meaning(array: jax.Array, weights: jax.Array, edges: jax.Array) -> jax.Array:
        full = lax.conv_general_dilated(array, weights, (1,), [(2, 2)], dimension_numbers=("NHC", "HIO", "NHC"))
        return lax.dynamic_slice_in_dim(full, 2 - edges[0, 0], array.shape[1], 1)

    text = """%0 = "stablehlo.dynamic_conv"(%a, %b, %c) {batch_group_count = 1, feature_group_count = 1,
        dimension_numbers = #stablehlo.conv<[b, 0, f]x[0, i, o]->[b, 0, f]>} : $signature"""
    return computed(spelled(text, meaning, x.array, weights, jnp.stack([low, 2 - low])[None]), x, bound=3)
