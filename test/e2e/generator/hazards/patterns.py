"""Masks and indices that follow from iotas and constants, and functions as libraries spell them.

The compiler proves what these are, so each is drawn near the edge of what can be proved.
"""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import Builder, Shape, Value, computed, moved
from generator.hazards.operands import FLOATS, matrix_shape, operand, short_extent, showing
from generator.hazards.softmaxes import weigh
from generator.ops import Function


def _positions(b: Builder, shape: Shape, axis: int) -> jax.Array:
    """0, 1, 2 and so on along `axis`, unless the type that they pass through is too narrow."""
    along = [extent if n == axis else 1 for n, extent in enumerate(shape)]
    through = b.choose([np.int32, np.int32, np.float32, np.int16, np.uint8, np.int8])
    ways: list[Function] = [
        lambda: lax.broadcasted_iota(np.int32, shape, axis),
        lambda: jnp.arange(shape[axis], dtype=np.int32).astype(through).astype(np.int32).reshape(along),
        lambda: jnp.asarray(np.arange(shape[axis], dtype=np.int32).reshape(along)),
        lambda: jnp.cumsum(jnp.ones(along, np.int32), axis, np.int32) - 1,
        lambda: jnp.arange(-3, shape[axis] + 2, dtype=np.int32)[3:-2].reshape(along),
    ]
    return jnp.broadcast_to(b.choose(ways)(), shape)


def _index(b: Builder, shape: Shape, axis: int) -> jax.Array:
    index = _positions(b, shape, axis)
    for _ in range(b.choose([0, 0, 1, 1, 2, 3])):
        near = b.choose([1, 2, 2, 3, 4, 7, 1 + b.below(shape[axis])])
        changed = [
            *[index + near, index - near, index * near, near - index, index // near, index % near],
            *[lax.rem(index, np.int32(near)), lax.div(index, np.int32(near)), index >> near % 3, index & near],
            *[jnp.minimum(index, near), jnp.maximum(index, near), jnp.abs(index - near), jnp.flip(index, axis)],
            *[jnp.floor((index + 0.5) / 2).astype(np.int32), index * np.int32(1 << 29)],
            index + _positions(b, shape, b.below(len(shape))),
        ]
        index = b.choose(changed)
    return index


def _comparison(b: Builder, shape: tuple[int, int]) -> jax.Array:
    rows, columns = shape
    diagonal, through = b.choose([0, 0, -1, 1, b.below(columns), -b.below(rows)]), b.choose([bool, np.int32, *FLOATS])
    side, compare = b.choose([jnp.tril, jnp.triu]), b.choose([lax.lt, lax.le, lax.gt, lax.ge, lax.ge, lax.eq, lax.ne])
    almost = np.tri(rows, columns, diagonal, bool)
    almost.flat[b.below(almost.size)] ^= b.chance(0.3)
    ways: list[Function] = [
        *[lambda: compare(_index(b, shape, 0) + diagonal, _index(b, shape, 1))] * 3,
        lambda: side(jnp.ones(shape, through), diagonal).astype(bool),
        lambda: side(jnp.ones((rows + 2, columns + 3), through), diagonal)[1:-1, :-3] > 0,
        lambda: side(jnp.ones((columns, rows), through), diagonal).T == 0,
        lambda: jnp.asarray(almost.astype(through)) != 0,
    ]
    mask: jax.Array = b.choose(ways)()
    return mask


def _mask(b: Builder, shape: tuple[int, int]) -> jax.Array:
    mask = _comparison(b, shape)
    if b.chance(0.4):
        other = _comparison(b, shape) if b.chance(0.6) else b.given(b.numbers().random(shape[1]) < 0.8)
        mask = b.choose([mask & other, mask & other, mask | other, mask & ~other, (mask * 1.0) * other > 0])
    return jax.jit(jnp.logical_not)(~mask) if b.chance(0.2) else mask


def _safe_softmax(scores: jax.Array) -> jax.Array:
    """PyTorch's, which gives zeros for a row with nothing kept."""
    return jnp.where((scores == -np.inf).all(-1, keepdims=True), 0, jax.nn.softmax(scores))


def mask_by_pattern(b: Builder, x: Value) -> Value:
    dtype, shape = b.choose(FLOATS), matrix_shape(b)
    mask, source = _mask(b, shape), b.input(shape, dtype)
    if b.chance(0.3):
        kept = b.choose([jnp.where(mask, source.array, 2), source.array * mask.astype(dtype), mask])
        return moved(kept, source)
    scores = source.array
    if b.chance(0.5):
        depth = short_extent(b, *shape)
        queries = b.input((shape[0], depth), dtype)
        scores = queries.array @ b.weights(queries, (depth, shape[1]), depth)
    # The least f16 is so near that some of a score would survive being added to it.
    fill = -np.inf if dtype == np.float16 else b.choose([-np.inf, float(jnp.finfo(dtype).min), -1e30])
    forms = [jnp.where(mask, scores, fill), scores + jnp.where(mask, 0, fill).astype(dtype)]
    if np.isfinite(fill):
        forms.append(scores + (1 - mask.astype(dtype)) * fill)
    if b.chance(0.3):
        padding = jnp.where(b.given(np.arange(shape[1]) < b.below(shape[1])), b.choose([fill, -np.inf]), 0).astype(
            dtype
        )
        forms = [scores + padding + jnp.where(mask, 0, fill).astype(dtype)]
    softmaxes: list[Function] = [jax.nn.softmax, _safe_softmax]
    return showing(x, weigh(b, b.choose(softmaxes)(b.choose(forms)), source))


def gather_by_pattern(b: Builder, x: Value) -> Value:
    source = operand(b, x, b.choose(FLOATS))
    array, axis = source.array, b.below(source.rank)
    extent = source.shape[axis]
    count = max(1, min(b.choose([extent, extent // 2, 2 * extent, b.extent()]), 2 * b.room(array.size // extent)))
    grid = (count,) if b.chance(0.7) or source.rank > 3 else (max(1, count // 3), 3)
    resized = tuple(count if n == axis else size for n, size in enumerate(source.shape))
    ways: list[Function] = [
        *[lambda: jnp.take(array, _index(b, grid, 0), axis, mode=b.choose(["clip", "wrap"]))] * 3,
        lambda: jnp.take(array, _index(b, grid, 0), axis, mode="fill", fill_value=1),
        lambda: jnp.take_along_axis(array, _index(b, resized, axis), axis, mode="clip"),
        lambda: jnp.repeat(array, np.full(extent, 2), axis),
        lambda: jax.image.resize(array, resized, "nearest"),
    ]
    return moved(b.choose(ways)(), source)


def spell_function(b: Builder, x: Value) -> Value:
    """Constant powers, the tail of the normal distribution, slopes, and scales on either side of a matmul."""
    source = operand(b, x, b.choose(FLOATS))
    array, depth = source.array / source.bound, source.shape[-1]
    if b.chance(0.3):
        steepness = b.choose([1.0, 1.702, 1.3])
        gated = [jax.nn.gelu, lambda x: jax.nn.gelu(x, approximate=False), lambda x: x * jax.nn.sigmoid(steepness * x)]
        result, pull_back = jax.vjp(b.choose(gated), array * 4)
        return computed(pull_back(jnp.flip(array))[0] + result / 4 * b.chance(0.5), source, bound=3)
    if b.chance(0.4):
        exponent = b.choose([0.0, 1.0, 2.0, 3.0, 4.0, 0.5, -0.5, -1.0, -2.0, 1.5])
        is_defined = exponent >= 0 and exponent.is_integer()
        return computed(jnp.power(array if is_defined else jnp.abs(array) + 0.75, exponent), source, bound=3)
    if b.chance(0.3):
        return computed(lax.erfc(array * b.choose([1, 4, 12])), source, bound=2)
    left, right = (b.choose([1.0, 0.125, 0.35, -2.0, 16.0, 1e-3]) for _ in range(2))
    if array.dtype == np.float16 and abs(left * right) < 1e-3:
        # The product would be subnormal, with too few digits to compare.
        left, right = (max(scale, 0.125, key=abs) for scale in (left, right))
    weights = b.weights(Value(array, bound=1), (depth, short_extent(b, array.size // depth, depth)), depth)
    product = (array * left) @ (weights * right if b.chance(0.7) else weights / (1 / right))
    return computed((product.astype(np.float32) / (left * right)).astype(array.dtype), source, bound=3)
