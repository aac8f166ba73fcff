"""The benchmark's models, in plain JAX, at the sizes of the networks that they are named after.

A model is a function and the shapes of its arguments. Weights are arguments too, so that nothing can be folded.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import jax.extend
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

Tree = Any


@dataclass(frozen=True)
class Argument:
    shape: tuple[int, ...]
    dtype: Any = jnp.bfloat16
    # The standard deviation of floats, or the bound of integers.
    spread: float = 1.0

    def draw(self, random: np.random.Generator) -> np.ndarray:
        if jnp.issubdtype(self.dtype, jnp.integer):
            return np.asarray(random.integers(int(self.spread), size=self.shape), self.dtype)
        return np.asarray(self.spread * random.standard_normal(self.shape, np.float32), self.dtype)


class Model:
    def __init__(self, function: Callable[..., Tree], *arguments: Tree, donated: Sequence[int] = ()) -> None:
        self.function, self.arguments, self.donated = function, arguments, donated
        self.shapes = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(leaf.shape, leaf.dtype), arguments)

    def lower(self) -> jax.stages.Lowered:
        return jax.jit(self.function, donate_argnums=self.donated, keep_unused=True).lower(*self.shapes)

    def compulsory_bytes(self) -> int:
        """Each argument read once, and each result written once."""
        tensors = jax.tree.leaves([self.shapes, jax.eval_shape(self.function, *self.shapes)])
        return sum(math.prod(tensor.shape) * tensor.dtype.itemsize for tensor in tensors)

    def matmul_flops(self) -> int:
        return _flops(jax.make_jaxpr(self.function)(*self.shapes).jaxpr)


def _flops(program: Any) -> int:
    """Two for each term of each matmul and convolution. No model here has a loop."""

    def terms(op: Any) -> int:
        if op.primitive is lax.dot_general_p:
            (_, contracted), _ = op.params["dimension_numbers"]
            return math.prod(op.invars[1].aval.shape[axis] for axis in contracted)
        return math.prod(op.invars[1].aval.shape[:-1])

    products = [op for op in program.eqns if op.primitive in (lax.dot_general_p, lax.conv_general_dilated_p)]
    own = sum(2 * terms(op) * math.prod(op.outvars[0].aval.shape) for op in products)
    return own + sum(_flops(inner) for inner in jax.extend.core.subjaxprs(program))


def matrix(*shape: int) -> Argument:
    """Weights that keep the size of what they multiply. The outputs come last."""
    return Argument(shape, spread=math.prod(shape[:-1]) ** -0.5)


def affine(size: int) -> dict[str, Argument]:
    return {"scale": Argument((size,)), "shift": Argument((size,), spread=0.1)}


def standardize(x: Array, weights: Tree) -> Array:
    exact = x.astype(jnp.float32)
    centred = exact - jnp.mean(exact, axis=-1, keepdims=True)
    unit = centred * lax.rsqrt(jnp.var(exact, axis=-1, keepdims=True) + 1e-5)
    return jnp.asarray(unit.astype(x.dtype) * weights["scale"] + weights["shift"])


def root_mean_scaled(x: Array, scale: Array) -> Array:
    exact = x.astype(jnp.float32)
    power = jnp.mean(jnp.square(exact), axis=-1, keepdims=True)
    return scale * (exact * lax.rsqrt(power + 1e-6)).astype(x.dtype)


def attention(queries: Array, keys: Array, values: Array, visible: Array | None = None) -> Array:
    """Each input is [positions, heads, width]. Several heads of queries may share a head of keys."""
    length, _, width = queries.shape
    grouped = queries.reshape(length, keys.shape[1], -1, width)
    logits = jnp.einsum("qkgw,pkw->kgqp", grouped, keys, preferred_element_type=jnp.float32) * (1 / math.sqrt(width))
    weights = jax.nn.softmax(logits if visible is None else jnp.where(visible, logits, -1e30))
    return jnp.einsum("kgqp,pkw->qkgw", weights.astype(values.dtype), values).reshape(length, -1)


def gated(width: int, inner: int) -> dict[str, Argument]:
    return {"gate": matrix(width, inner), "up": matrix(width, inner), "down": matrix(inner, width)}


def gated_mlp(x: Array, weights: Tree) -> Array:
    return jnp.dot(jax.nn.silu(jnp.dot(x, weights["gate"])) * jnp.dot(x, weights["up"]), weights["down"])


@dataclass(frozen=True)
class Llama:
    width: int
    inner: int
    heads: int = 32
    key_heads: int = 8

    @property
    def head(self) -> int:
        return self.width // self.heads

    def weights(self) -> Tree:
        sizes = {"q": self.width, "k": self.key_heads * self.head, "v": self.key_heads * self.head, "o": self.width}
        scales = {name: Argument((self.width,)) for name in ("attention_scale", "mlp_scale")}
        return {name: matrix(self.width, size) for name, size in sizes.items()} | scales | gated(self.width, self.inner)

    def stream(self, tokens: int) -> tuple[Argument, list[Argument]]:
        """The activations, and the cosines and sines of their positions."""
        return Argument((tokens, self.width)), [Argument((tokens, self.head // 2), spread=0.7)] * 2

    def project(self, weights: Tree, x: Array, angles: list[Array]) -> tuple[Array, Array, Array]:
        cos, sin = (angle[:, None, :] for angle in angles)

        def turn(heads: Array) -> Array:
            real, imaginary = heads[..., : self.head // 2], heads[..., self.head // 2 :]
            return jnp.concatenate([real * cos - imaginary * sin, imaginary * cos + real * sin], axis=-1)

        scaled = root_mean_scaled(x, weights["attention_scale"])
        q, k, v = (jnp.dot(scaled, weights[name]).reshape(len(x), -1, self.head) for name in "qkv")
        return turn(q), turn(k), v

    def finish(self, weights: Tree, x: Array, attended: Array) -> Array:
        x += jnp.dot(attended, weights["o"])
        return x + gated_mlp(root_mean_scaled(x, weights["mlp_scale"]), weights)

    def prefill(self, layers: int, tokens: int = 2048) -> Model:
        def run(stack: Tree, x: Array, angles: list[Array]) -> Array:
            for weights in stack:
                x = self.finish(weights, x, attention(*self.project(weights, x, angles), jnp.tri(tokens, dtype=bool)))
            return x

        return Model(run, [self.weights()] * layers, *self.stream(tokens))

    def decode(self, context: int = 2048) -> Model:
        def run(weights: Tree, x: Array, angles: list[Array], cache: list[Array], position: Array) -> Tree:
            q, *latest = self.project(weights, x, angles)
            k, v = (
                lax.dynamic_update_index_in_dim(old, new, position, 0) for old, new in zip(cache, latest, strict=True)
            )
            return self.finish(weights, x, attention(q, k, v, jnp.arange(context) <= position)), k, v

        cache = [Argument((context, self.key_heads, self.head))] * 2
        return Model(run, self.weights(), *self.stream(1), cache, Argument((), jnp.int32, context))


@dataclass(frozen=True)
class Gpt:
    layers: int
    width: int
    heads: int
    words: int
    tokens: int = 1024

    def weights(self) -> Tree:
        sizes = {"qkv": (1, 3), "o": (1, 1), "up": (1, 4), "down": (4, 1)}
        layer: dict[str, Tree] = {"first": affine(self.width), "second": affine(self.width)}
        for name, (inputs, outputs) in sizes.items():
            layer[name] = (
                matrix(inputs * self.width, outputs * self.width),
                Argument((outputs * self.width,), spread=0.1),
            )
        tables = [Argument((rows, self.width), spread=0.1) for rows in (self.words, self.tokens)]
        return tables, [layer] * self.layers, affine(self.width)

    def logits(self, weights: Tree, text: Array) -> Array:
        def linear(x: Array, parameters: tuple[Array, Array]) -> Array:
            return jnp.dot(x, parameters[0]) + parameters[1]

        (embedding, positions), layers, last = weights
        x = embedding[text] + positions
        for layer in layers:
            fused = linear(standardize(x, layer["first"]), layer["qkv"])
            q, k, v = (third.reshape(self.tokens, self.heads, -1) for third in jnp.split(fused, 3, axis=1))
            x += linear(attention(q, k, v, jnp.tri(self.tokens, dtype=bool)), layer["o"])
            x += linear(jax.nn.gelu(linear(standardize(x, layer["second"]), layer["up"])), layer["down"])
        return jnp.einsum("tw,vw->tv", standardize(x, last), embedding)

    def text(self) -> Argument:
        return Argument((self.tokens,), jnp.int32, self.words)

    def forward(self) -> Model:
        return Model(self.logits, self.weights(), self.text())

    def gradient(self) -> Model:
        def cross_entropy(weights: Tree, text: Array, following: Array) -> Array:
            surprise = -jax.nn.log_softmax(self.logits(weights, text).astype(jnp.float32))
            return jnp.mean(jnp.take_along_axis(surprise, following[:, None], axis=1))

        return Model(jax.value_and_grad(cross_entropy), self.weights(), self.text(), self.text())


def resnet18(images: int = 8, side: int = 224) -> Model:
    """For inference, where each batch normalisation is a scale and a shift."""

    def unit(window: int, inputs: int, outputs: int) -> Tree:
        return {"kernel": matrix(window, window, inputs, outputs), **affine(outputs)}

    def convolve(x: Array, weights: Tree, stride: int = 1) -> Array:
        layout = ("NHWC", "HWIO", "NHWC")
        raw = lax.conv_general_dilated(x, weights["kernel"], (stride, stride), "SAME", dimension_numbers=layout)
        return jnp.asarray(raw * weights["scale"] + weights["shift"])

    def run(x: Array, stem: Tree, blocks: Tree, classifier: Array) -> Array:
        x = jax.nn.relu(convolve(x, stem, 2))
        x = lax.reduce_window(x, np.asarray(-np.inf, x.dtype), lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME")
        for block in blocks:
            stride, skipped = (2, convolve(x, block["skip"], 2)) if "skip" in block else (1, x)
            x = jax.nn.relu(skipped + convolve(jax.nn.relu(convolve(x, block["first"], stride)), block["second"]))
        return jnp.dot(jnp.mean(x, axis=(1, 2)), classifier)

    blocks, inputs = [], 64
    for outputs in (64 << block // 2 for block in range(8)):
        skip = {} if inputs == outputs else {"skip": unit(1, inputs, outputs)}
        blocks.append({"first": unit(3, inputs, outputs), "second": unit(3, outputs, outputs), **skip})
        inputs = outputs
    return Model(run, Argument((images, side, side, 3)), unit(7, 3, 64), blocks, matrix(512, 1000))


def product(m: int, k: int, n: int, dtype: Any = jnp.bfloat16) -> Model:
    def dot(a: Array, b: Array) -> Array:
        return jnp.dot(a, b, preferred_element_type=jnp.float32).astype(jnp.bfloat16)

    return Model(dot, Argument((m, k), dtype), Argument((k, n), dtype, k**-0.5))


LLAMA_1B, LLAMA_8B = Llama(width=2048, inner=8192), Llama(width=4096, inner=14336)

MODELS = {
    "matmul": product(4096, 8192, 8192),
    "ragged matmul": product(3000, 2500, 3500),
    "softmax": Model(jax.nn.softmax, Argument((8192, 4096), jnp.float32)),
    "layer norm": Model(standardize, Argument((16384, 4096)), affine(4096)),
    "SwiGLU MLP": Model(gated_mlp, Argument((2048, 2048)), gated(2048, 8192)),
    "attention": Model(attention, *[Argument((4096, 8, 128))] * 3),
    "Llama 8B prefill layer": LLAMA_8B.prefill(layers=1),
    "Llama 8B decode layer": LLAMA_8B.decode(),
    "GPT-2": Gpt(layers=12, width=768, heads=12, words=50257).forward(),
    "GPT gradient": Gpt(layers=2, width=1024, heads=8, words=8192).gradient(),
    "ResNet-18": resnet18(),
}
