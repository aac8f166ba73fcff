"""The survey's Flax models, from Flax's own layers. Weights are fp32 and arithmetic is bf16, as is usual."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import flax.linen as nn
import floe
import jax
import jax.numpy as jnp
import optax
from jax import Array, ShapeDtypeStruct

WIDTH, HEADS, LAYERS, VOCABULARY, CLASSES = 768, 12, 2, 50257, 1000
DTYPE = jnp.bfloat16


class Block(nn.Module):
    dropout: float
    tanh_gelu: bool

    @nn.compact
    def __call__(self, x: Array, mask: Array | None, training: bool) -> Array:
        drop = nn.Dropout(self.dropout, deterministic=not training)
        attend = nn.MultiHeadAttention(HEADS, dtype=DTYPE, dropout_rate=self.dropout, deterministic=not training)
        x += drop(attend(nn.LayerNorm(dtype=DTYPE)(x), mask=mask))
        hidden = nn.gelu(nn.Dense(4 * WIDTH, dtype=DTYPE)(nn.LayerNorm(dtype=DTYPE)(x)), self.tanh_gelu)
        x += drop(nn.Dense(WIDTH, dtype=DTYPE)(hidden))
        return x


class GPT2(nn.Module):
    @nn.compact
    def __call__(self, tokens: Array, training: bool) -> Any:
        embed = nn.Embed(VOCABULARY, WIDTH, dtype=DTYPE)
        x = embed(tokens) + nn.Embed(1024, WIDTH, dtype=DTYPE)(jnp.arange(tokens.shape[1]))
        x = nn.Dropout(0.1, deterministic=not training)(x)
        for _ in range(LAYERS):
            x = Block(dropout=0.1, tanh_gelu=True)(x, nn.make_causal_mask(tokens), training)
        return embed.attend(nn.LayerNorm(dtype=DTYPE)(x))


class ViT(nn.Module):
    @nn.compact
    def __call__(self, images: Array, training: bool) -> Any:
        x = nn.Conv(WIDTH, (16, 16), 16, dtype=DTYPE)(images).reshape(len(images), -1, WIDTH)
        first = self.param("first", nn.initializers.zeros, (1, 1, WIDTH)).astype(DTYPE)
        x = jnp.concatenate([jnp.tile(first, (len(x), 1, 1)), x], axis=1)
        x += self.param("positions", nn.initializers.zeros, x.shape[1:]).astype(DTYPE)
        for _ in range(LAYERS):
            x = Block(dropout=0.0, tanh_gelu=False)(x, None, training)
        return nn.Dense(CLASSES, dtype=DTYPE)(nn.LayerNorm(dtype=DTYPE)(x[:, 0]))


class ResNet(nn.Module):
    """ResNet-18, with one block to a stage."""

    @nn.compact
    def __call__(self, images: Array, training: bool) -> Any:
        def convolve(x: Array, channels: int, size: int, stride: int) -> Any:
            x = nn.Conv(channels, (size, size), stride, use_bias=False, dtype=DTYPE)(x)
            return nn.BatchNorm(use_running_average=not training, dtype=DTYPE)(x)

        x = nn.max_pool(nn.relu(convolve(images, 64, 7, 2)), (3, 3), (2, 2), "SAME")
        for channels, stride in (64, 1), (128, 2), (256, 2), (512, 2):
            branch = convolve(nn.relu(convolve(x, channels, 3, stride)), channels, 3, 1)
            x = nn.relu(branch + (x if stride == 1 else convolve(x, channels, 1, stride)))
        return nn.Dense(CLASSES, dtype=DTYPE)(x.mean(axis=(1, 2)))


@dataclass(frozen=True)
class Network:
    module: Any
    inputs: ShapeDtypeStruct
    labels: ShapeDtypeStruct
    optimizer: Any

    def variables(self) -> Any:
        return jax.eval_shape(partial(self.module.init, training=False), jax.random.key(0), self.inputs)


_TOKENS = ShapeDtypeStruct((2, 512), jnp.int32)
_IMAGES = ShapeDtypeStruct((8, 224, 224, 3), DTYPE), ShapeDtypeStruct((8,), jnp.int32)
_SCHEDULE = optax.warmup_cosine_decay_schedule(0.0, 3e-4, 1000, 100_000)
_ADAMW = optax.chain(optax.clip_by_global_norm(1.0), optax.adamw(_SCHEDULE))
NETWORKS = {
    "gpt2": Network(GPT2(), _TOKENS, _TOKENS, _ADAMW),
    "vit": Network(ViT(), *_IMAGES, _ADAMW),
    "resnet": Network(ResNet(), *_IMAGES, optax.sgd(0.1, momentum=0.9, nesterov=True)),
}


def forward(network: Network) -> str:
    function = partial(network.module.apply, training=False)
    return floe.jit(function).lower(network.variables(), network.inputs).as_text()


def forward_by_export(network: Network) -> str:
    function = jax.jit(partial(network.module.apply, training=False))
    return str(jax.export.export(function)(network.variables(), network.inputs).mlir_module())


def training_step(network: Network) -> str:
    def loss(params: Any, rest: Any, rng: Array, inputs: Array, labels: Array) -> Any:
        variables = {"params": params, **rest}
        logits, rest = network.module.apply(variables, inputs, True, rngs={"dropout": rng}, mutable=list(rest))
        return optax.softmax_cross_entropy_with_integer_labels(logits.astype(jnp.float32), labels).mean(), rest

    def step(params: Any, rest: Any, state: Any, rng: Array, inputs: Array, labels: Array) -> Any:
        rng, now = jax.random.split(rng)
        (value, rest), gradients = jax.value_and_grad(loss, has_aux=True)(params, rest, now, inputs, labels)
        updates, state = network.optimizer.update(gradients, state, params)
        return optax.apply_updates(params, updates), rest, state, rng, value

    rest = network.variables()
    params = rest.pop("params")
    arguments = params, rest, jax.eval_shape(network.optimizer.init, params), jax.random.key(0)
    lowered = jax.jit(step, donate_argnums=(0, 1, 2)).lower(*arguments, network.inputs, network.labels)
    return lowered.as_text(debug_info=True)


def top_p_sampling(network: Network) -> str:
    def sample(variables: Any, tokens: Array, rng: Array) -> Array:
        logits = network.module.apply(variables, tokens, False)[:, -1].astype(jnp.float32)
        ranked = -jnp.sort(-logits)
        odds = jax.nn.softmax(ranked)
        least = jnp.where(jnp.cumsum(odds, axis=-1) - odds < 0.9, ranked, jnp.inf).min(axis=-1, keepdims=True)
        return jax.random.categorical(rng, jnp.where(logits < least, -jnp.inf, logits))

    return floe.jit(sample).lower(network.variables(), network.inputs, jax.random.key(0)).as_text()


CASES: dict[str, Callable[[], str]] = {
    **{f"flax-{name}": partial(forward, network) for name, network in NETWORKS.items()},
    **{f"flax-{name}-train": partial(training_step, network) for name, network in NETWORKS.items()},
    **{f"flax-{name}-export": partial(forward_by_export, NETWORKS[name]) for name in ("gpt2", "vit")},
    "flax-gpt2-top-p": partial(top_p_sampling, NETWORKS["gpt2"]),
}
