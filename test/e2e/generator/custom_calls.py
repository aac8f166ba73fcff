"""The custom calls of the Neuron frameworks that compute on floats, each with its formula."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import LARGEST_BOUND, Builder, Value, canonical, computed, moved
from generator.ops import Function, exact, filled, op, rank, real
from generator.spelling import custom_call


def _slope(function: Function) -> Function:
    return lambda x: jax.jvp(function, (x,), (jnp.ones_like(x),))[1]


ACTIVATIONS: dict[str, Function] = {
    "AwsNeuronErf": lax.erf,
    "AwsNeuronGelu": partial(jax.nn.gelu, approximate=False),
    "AwsNeuronGeluApprxTanh": jax.nn.gelu,
    "AwsNeuronGeluBackward": _slope(partial(jax.nn.gelu, approximate=False)),
    "AwsNeuronSilu": jax.nn.silu,
    "AwsNeuronSiluBackward": _slope(jax.nn.silu),
}


def _call(target: str, formula: Function, *operands: jax.Array, config: object = "") -> Any:
    """The formula is computed in at least f32."""
    dtype = operands[0].dtype

    def meaning(*arrays: jax.Array) -> Any:
        return formula(*(array.astype(jnp.promote_types(dtype, np.float32)) for array in arrays)).astype(dtype)

    return custom_call(target, meaning, *operands, config=config)


@op(real, weight=0.7, keeps_type=True)
def call_activation(b: Builder, x: Value) -> Value:
    target = b.choose(list(ACTIVATIONS))
    return computed(_call(target, ACTIVATIONS[target], x.array), x, bound=max(x.bound, 1.2))


@op(rank(1), real, weight=0.7, keeps_type=True)
def call_normalisation(b: Builder, x: Value) -> Value:
    axis, kind = b.below(x.rank), b.below(3)
    if kind == 0:
        return computed(_call("AwsNeuronSoftmax", partial(jax.nn.softmax, axis=axis), x.array, config=axis), x, bound=1)

    def backward(gradient: jax.Array, y: jax.Array) -> jax.Array:
        return y * (gradient - (gradient * y).sum(axis, keepdims=True))

    if kind == 1:
        y = jax.nn.softmax(b.input(x.shape, x.dtype).array, axis)
        return computed(_call("AwsNeuronSoftmaxBackward", backward, x.array, y, config=axis), x)

    def rms_norm(array: jax.Array, weights: jax.Array, epsilon: jax.Array) -> jax.Array:
        scaled = array * lax.rsqrt((array * array).mean(axis, keepdims=True) + epsilon)
        return scaled * lax.broadcast_in_dim(weights, array.shape, (axis,))

    weights, epsilon = b.input((x.shape[axis],), x.dtype, scale=0.6).array, jnp.ones((), x.dtype)
    return computed(_call("AwsNeuronRmsNorm", rms_norm, x.array, weights, epsilon, config=axis), x, bound=LARGEST_BOUND)


@op(rank(4, 4), filled, real, lambda x: max(x.shape[1:3]) < 600)
def call_resize(b: Builder, x: Value) -> Value:
    """With half-pixel centres, TensorFlow's rules are JAX's. Whole factors keep the nearest pixel from being a tie."""
    method, is_gradient = b.choose(["Nearest", "Bilinear"]), b.chance(0.5)
    factors = [b.choose([1, 2, 3]) for _ in range(2)]
    sizes = [
        (size // factor if size % factor == 0 else size) if is_gradient else size * factor
        for size, factor in zip(x.shape[1:3], factors, strict=True)
    ]
    shape = (x.shape[0], *sizes, x.shape[3])

    def gradient(array: jax.Array) -> Any:
        resize = partial(jax.image.resize, shape=x.shape, method=method.lower())
        return jax.vjp(resize, jnp.zeros(shape, array.dtype))[1](array)[0]

    if is_gradient:
        return computed(_call(f"Resize{method}Grad", gradient, x.array, config="01") / np.prod(factors).item(), x)
    resize = partial(jax.image.resize, shape=shape, method=method.lower())
    return computed(_call(f"Resize{method}", resize, x.array, config="01"), x)


@op(rank(1), filled, exact, real, weight=0.15)
def approximate_top_k(b: Builder, x: Value) -> Value:
    """Which of two equal elements comes first is not defined, so the indices are left out."""
    axis = b.below(x.rank)
    find = b.choose([lax.approx_max_k, lax.approx_min_k])
    return moved(find(canonical(x), min(x.shape[axis], 3), axis)[0], x)
