"""Programs as serving and training code writes them: batched, masked, quantised, and with state updated in place."""

import math
from functools import cache, partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from latency import TRN1, TRN2, Machine
from models import LLAMA_1B, Argument, Gpt, Model, Tree, affine, gated, gated_mlp, matrix, standardize
from table import Table


def encode(layers: Tree, x: Array, lengths: Array) -> Array:
    padding = jnp.where(jnp.arange(x.shape[1]) < lengths[:, None], 0, jnp.finfo(x.dtype).min)[:, None, None]
    for weights in layers:
        q, k, v = (part.reshape(*x.shape[:2], -1, 64) for part in jnp.split(x @ weights["qkv"], 3, -1))
        mixed = jax.nn.dot_product_attention(q, k, v, bias=padding).reshape(x.shape)
        x = standardize(x + mixed @ weights["o"], weights["first"])
        x = standardize(x + jax.nn.gelu(x @ weights["up"], approximate=False) @ weights["down"], weights["second"])
    return x


def encoder_layers(width: int) -> Tree:
    sizes = {"qkv": (1, 3), "o": (1, 1), "up": (1, 4), "down": (4, 1)}
    layer = {name: matrix(inputs * width, outputs * width) for name, (inputs, outputs) in sizes.items()}
    return [layer | {"first": affine(width), "second": affine(width)}] * 2


def see(layers: Tree, patches: Array, images: Array) -> Array:
    x = lax.conv(images, patches, (14, 14), "VALID").reshape(len(images), len(patches), -1).swapaxes(1, 2)
    return encode(layers, x, jnp.full(len(images), x.shape[1]))


def decode_batch(cache: list[Array], weights: Tree, x: Array, positions: Array) -> Tree:
    q, *latest = ((x @ weights[name]).reshape(len(x), 8, -1, 64) for name in "qkv")
    keys, values = (
        old.at[jnp.arange(len(x)), :, positions].set(new[:, :, 0]) for old, new in zip(cache, latest, strict=True)
    )
    scores = jnp.einsum("bhgw,bhpw->bhgp", q, keys, preferred_element_type=jnp.float32) / 8
    visible = jnp.arange(keys.shape[2]) <= positions[:, None, None, None]
    mixed = jax.nn.softmax(jnp.where(visible, scores, -jnp.inf)).astype(x.dtype) @ values
    return [keys, values], LLAMA_1B.finish(weights, x, mixed.reshape(x.shape))


def sample_top_k(x: Array, words: Array, seed: Array) -> Array:
    logits, ids = lax.top_k(jnp.matmul(x, words, preferred_element_type=jnp.float32), 40)
    return jnp.take_along_axis(ids, jax.random.categorical(jax.random.key(seed), logits)[:, None], -1)


def sample_top_p(x: Array, words: Array, seed: Array) -> Array:
    logits = jnp.matmul(x, words, preferred_element_type=jnp.float32)
    ranked = jnp.sort(logits, descending=True)
    least = jnp.where(jnp.cumsum(jax.nn.softmax(ranked), -1) < 0.9, ranked, jnp.inf).min(-1, keepdims=True)
    return jax.random.categorical(jax.random.key(seed), jnp.where(logits >= least, logits, -jnp.inf))


def route(x: Array, router: Array, experts: Tree) -> Array:
    scores, chosen = lax.top_k(x @ router, 2)
    order, sizes = jnp.argsort(chosen.ravel()), jnp.bincount(chosen.ravel(), length=router.shape[1])
    hidden = jax.nn.silu(lax.ragged_dot(x[order // 2], experts["up"], sizes))
    outputs = lax.ragged_dot(hidden, experts["down"], sizes)[jnp.argsort(order)]
    return jnp.einsum("te,tew->tw", jax.nn.softmax(scores), outputs.reshape(len(x), 2, -1))


def with_bytes(x: Array, weights: Tree, scales: Tree) -> Array:
    return gated_mlp(x, jax.tree.map(lambda bytes_, scale: bytes_.astype(x.dtype) * scale, weights, scales))


def quantised_mlp(dtype: Any) -> Model:
    weights = gated(2048, 8192)
    narrow = {name: Argument(wide.shape, dtype) for name, wide in weights.items()}
    return Model(with_bytes, Argument((16, 2048)), narrow, {name: Argument(w.shape[1:]) for name, w in weights.items()})


def with_nibbles(x: Array, packed: Array, scales: Array) -> Array:
    nibbles = jnp.stack([packed & 15, packed >> 4], -1).reshape(len(scales), -1, scales.shape[1])
    return x @ ((nibbles.astype(x.dtype) - 8) * scales[:, None]).reshape(x.shape[1], -1)


def attention_gradient(q: Array, k: Array, v: Array, cotangent: Array) -> Tree:
    return jax.vjp(partial(jax.nn.dot_product_attention, is_causal=True), q, k, v)[1](cotangent)


def training_step(gpt: Gpt) -> Model:
    def step(state: Tree, text: Array, following: Array) -> Tree:
        master, mean, square = state
        weights = jax.tree.map(lambda wide: wide.astype(jnp.bfloat16), master)
        _, gradient = gpt.gradient().function(weights, text, following)
        mean = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, mean, gradient)
        square = jax.tree.map(lambda s, g: 0.99 * s + 0.01 * jnp.square(g.astype(s.dtype)), square, gradient)
        return jax.tree.map(lambda w, m, s: w - 1e-3 * m / (jnp.sqrt(s) + 1e-8), master, mean, square), mean, square

    master = jax.tree.map(lambda narrow: Argument(narrow.shape, jnp.float32), gpt.weights())
    return Model(step, (master,) * 3, gpt.text(), gpt.text(), donated=[0])


def separable_block(x: Array, depthwise: Array, up: Array, down: Array) -> Array:
    wide = jax.nn.relu6(lax.conv(x, up, (1, 1), "SAME"))
    filtered = lax.conv_general_dilated(wide, depthwise, (1, 1), "SAME", feature_group_count=len(depthwise))
    return x + lax.conv(jax.nn.relu6(filtered), down, (1, 1), "SAME")


def lstm(weights: Array, rows: Array) -> Array:
    def step(state: tuple[Array, Array], row: Array) -> Tree:
        entering, forgetting, leaving, new = jnp.split(jnp.concatenate([state[0], row], -1) @ weights, 4, -1)
        cell = jax.nn.sigmoid(forgetting) * state[1] + jax.nn.sigmoid(entering) * jnp.tanh(new)
        hidden = jax.nn.sigmoid(leaving) * jnp.tanh(cell)
        return (hidden, cell), hidden

    return jnp.asarray(lax.scan(step, (jnp.zeros_like(rows[0]),) * 2, rows)[1])


def update_embeddings(table: Array, ids: Array, target: Array) -> Array:
    return jnp.asarray(table.at[ids].add(0.01 * (target - table[ids].mean(1))[:, None]))


def integers(*shape: int) -> Argument:
    return Argument(shape, jnp.int32)


HEAD = Argument((16, 2048)), matrix(2048, 50_304), integers()
EXPERTS = {"up": matrix(16, 1024, 2048), "down": matrix(16, 2048, 1024)}
CACHE = [Argument((16, 8, 4096, 64))] * 2
FILTERS = matrix(384, 1, 3, 3), matrix(384, 64, 1, 1), matrix(64, 384, 1, 1)
NIBBLES = Argument((16, 2048)), Argument((2048, 4096), jnp.uint8), Argument((16, 8192))
BAGS = Argument((500_000, 64), jnp.float32), integers(1024, 32), Argument((1024, 64), jnp.float32)

WORKLOADS = {
    "padded encoder": Model(encode, encoder_layers(1024), Argument((16, 256, 1024)), integers(16)),
    "vision transformer": Model(see, encoder_layers(1024), matrix(1024, 3, 14, 14), Argument((8, 3, 224, 224))),
    "batched decode": Model(decode_batch, CACHE, LLAMA_1B.weights(), Argument((16, 2048)), integers(16), donated=[0]),
    "head and top-k": Model(sample_top_k, *HEAD),
    "head and top-p": Model(sample_top_p, *HEAD),
    "routed experts": Model(route, Argument((4096, 1024)), matrix(1024, 16), EXPERTS),
    "int8 weights": quantised_mlp(jnp.int8),
    "fp8 weights": quantised_mlp(jnp.float8_e4m3fn),
    "int4 weights": Model(with_nibbles, *NIBBLES),
    "attention's gradient": Model(attention_gradient, *[Argument((2, 2048, 8, 64))] * 4),
    "Adam step": training_step(Gpt(layers=2, width=1024, heads=8, words=8192)),
    "separable block": Model(separable_block, Argument((16, 64, 28, 28)), *FILTERS),
    "LSTM": Model(lstm, matrix(1024, 2048), Argument((256, 32, 512))),
    "embedding update": Model(update_embeddings, *BAGS, donated=[0]),
}


@cache
def measure(name: str, machine: Machine) -> tuple[float, float]:
    """The latency in milliseconds, and its ratio to the profile's roofline."""
    profile = machine.profile(WORKLOADS[name])
    return profile["latency_us"] / 1e3, profile["latency_us"] / max(profile["roofline"].values())


def workloads() -> Table:
    def row(name: str) -> list[str]:
        return [
            cell
            for ms, ratio in (measure(name, TRN1), measure(name, TRN2))
            for cell in (f"{ms:.2f} ms", f"{ratio:.1f}")
        ]

    def means() -> list[str]:
        logs = ([math.log(measure(name, machine)[1]) for name in WORKLOADS] for machine in (TRN1, TRN2))
        return [cell for each in logs for cell in ("", f"{math.exp(sum(each) / len(each)):.1f}")]

    table = Table("Program", "trn1:", "Ratio:", "trn2, two cores:", "Ratio:")
    for name in WORKLOADS:
        table.add(name, partial(row, name))
    table.add("**Geometric mean**", means)
    return table
