"""GPT-2 in plain JAX, with a KV cache, and its weights from Hugging Face. `generate.py` runs it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from huggingface_hub import hf_hub_download
from safetensors.numpy import load_file

# Arrays under the checkpoint's own names, as nested dictionaries.
Weights = dict[str, Any]


class Config(NamedTuple):
    heads: int
    epsilon: float
    positions: int


class Cache(NamedTuple):
    """One layer's keys and values. Each has a row for every position of the text, written or not."""

    keys: jax.Array
    values: jax.Array


def fetch(model: str, file: str) -> str:
    """The path of one of a model's files. `model` is a name on Hugging Face, or a directory."""
    return str(Path(model, file) if Path(model).is_dir() else hf_hub_download(model, file))


def load(model: str) -> tuple[Config, Weights]:
    settings = json.loads(Path(fetch(model, "config.json")).read_text())
    weights: Weights = {}
    for name, array in load_file(fetch(model, "model.safetensors")).items():
        # The checkpoint also stores each layer's causal mask.
        if not name.endswith((".attn.bias", ".attn.masked_bias")):
            *parents, leaf = name.removeprefix("transformer.").split(".")
            branch = weights
            for parent in parents:
                branch = branch.setdefault(parent, {})
            branch[leaf] = array
    weights["h"] = [weights["h"][str(layer)] for layer in range(settings["n_layer"])]
    return Config(*(settings[key] for key in ("n_head", "layer_norm_epsilon", "n_positions"))), weights


def dense(weights: Weights, x: jax.Array) -> jax.Array:
    return jnp.add(x @ weights["weight"], weights["bias"])


def layer_norm(config: Config, weights: Weights, x: jax.Array) -> jax.Array:
    centred = x - x.mean(axis=-1, keepdims=True)
    scale = jax.lax.rsqrt((centred * centred).mean(axis=-1, keepdims=True) + config.epsilon)
    return jnp.add(centred * scale * weights["weight"], weights["bias"])


def attend(config: Config, weights: Weights, x: jax.Array, cache: Cache, start: jax.Array) -> tuple[jax.Array, Cache]:
    """The rows of `x` are the positions from `start` on."""
    queries, *new = jnp.split(dense(weights["c_attn"], x), 3, axis=-1)
    cache = Cache(*(jax.lax.dynamic_update_slice_in_dim(*pair, start, axis=0) for pair in zip(cache, new, strict=True)))
    q, k, v = (part.reshape(len(part), config.heads, -1) for part in (queries, *cache))
    is_visible = jnp.arange(len(k)) <= start + jnp.arange(len(q))[:, None]
    scores = jnp.einsum("qhd,khd->hqk", q, k) * q.shape[-1] ** -0.5
    mixed = jnp.einsum("hqk,khd->qhd", jax.nn.softmax(jnp.where(is_visible, scores, -1e30)), v)
    return dense(weights["c_proj"], mixed.reshape(x.shape)), cache


def transform(
    config: Config, weights: Weights, tokens: jax.Array, caches: list[Cache], start: jax.Array
) -> tuple[jax.Array, list[Cache]]:
    x = weights["wte"]["weight"][tokens] + jax.lax.dynamic_slice_in_dim(weights["wpe"]["weight"], start, len(tokens))
    updated = []
    for layer, cache in zip(weights["h"], caches, strict=True):
        attended, cache = attend(config, layer["attn"], layer_norm(config, layer["ln_1"], x), cache, start)
        x = x + attended
        hidden = jax.nn.gelu(dense(layer["mlp"]["c_fc"], layer_norm(config, layer["ln_2"], x)))
        x = x + dense(layer["mlp"]["c_proj"], hidden)
        updated.append(cache)
    return x, updated


def likeliest(config: Config, weights: Weights, x: jax.Array) -> jax.Array:
    return jnp.argmax(weights["wte"]["weight"] @ layer_norm(config, weights["ln_f"], x))


def prefill(config: Config, weights: Weights, prompt: jax.Array, length: int) -> tuple[jax.Array, list[Cache]]:
    """The token after `prompt`, and caches with room for a text of `length` tokens."""
    empty = jnp.zeros((length, weights["wte"]["weight"].shape[1]), weights["wte"]["weight"].dtype)
    x, caches = transform(config, weights, prompt, [Cache(empty, empty)] * len(weights["h"]), jnp.int32(0))
    return likeliest(config, weights, x[-1]), caches


def decode(
    config: Config, weights: Weights, token: jax.Array, caches: list[Cache], position: jax.Array
) -> tuple[jax.Array, list[Cache]]:
    """The token after `token`, which is at `position`."""
    x, caches = transform(config, weights, token[None], caches, position)
    return likeliest(config, weights, x[0]), caches
