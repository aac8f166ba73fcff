"""A model of the Llama family in plain JAX, cut over a line of devices by heads and by the MLP's width.

`size_deployment.py` profiles it, and `generate_sharded.py` runs it.
"""

import json
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import P, lax
from jax.sharding import AbstractMesh, NamedSharding

# Arrays, or only their shapes.
Weights = dict[str, Any]
# One layer's keys and values, each [batch, heads, positions, head size].
Cache = tuple[Any, Any]
# The settings of a config.json that this code does not vary.
COMPUTED = {
    "model_type": "llama",
    "hidden_act": "silu",
    "rope_type": "default",
    "attention_bias": False,
    "mlp_bias": False,
}


class Config(NamedTuple):
    layers: int
    width: int
    hidden: int
    vocabulary: int
    head_size: int
    # The heads of keys and values, and how many heads of queries share each.
    groups: int
    group_size: int
    epsilon: float
    theta: float

    @staticmethod
    def read(path: str | Path, *, exactly: bool = False) -> "Config":
        """From a `config.json` of Hugging Face. `exactly` also refuses what changes results, but hardly their cost."""
        given = json.loads(Path(path).read_bytes())
        if not isinstance(given, dict):
            raise ValueError("it is not a JSON object")
        if any(given.get(key) for key in ("num_experts", "num_local_experts", "n_routed_experts")):
            raise ValueError("it is a mixture of experts")

        def size(key: str, default: int | None = None) -> int:
            value = given.get(key) or default
            if not isinstance(value, int) or value < 1:
                raise ValueError(f"{key} must be a positive integer")
            return value

        width, heads = size("hidden_size"), size("num_attention_heads")
        groups, head_size = size("num_key_value_heads", heads), size("head_dim", width // heads)
        if heads % groups or head_size % 2:
            raise ValueError("num_key_value_heads must divide num_attention_heads, and a head's size must be even")
        rope = given.get("rope_scaling") or given.get("rope_parameters") or {}
        settings = given | {"rope_type": rope.get("rope_type", rope.get("type"))}
        for key, computed in COMPUTED.items() if exactly else ():
            if settings.get(key) not in (None, computed):
                raise ValueError(f"its {key} is {settings[key]!r}, and this code computes only {computed!r}")
        sizes = size("num_hidden_layers"), width, size("intermediate_size"), size("vocab_size")
        constants = given.get("rms_norm_eps", 1e-6), rope.get("rope_theta") or given.get("rope_theta") or 1e4
        return Config(*sizes, head_size, groups, heads // groups, *constants)

    def divisible_by(self, devices: int) -> "Config":
        """The same model, with heads of keys copied and with padding, so that each device has an equal part."""

        def padded(size: int) -> int:
            return -(-size // devices) * devices

        def with_copies(copies: int) -> Config:
            sizes = {"hidden": padded(self.hidden), "vocabulary": padded(self.vocabulary)}
            return self._replace(groups=padded(self.groups * copies), group_size=self.group_size // copies, **sizes)

        choices = [with_copies(copies) for copies in range(1, self.group_size + 1) if self.group_size % copies == 0]
        return min(choices, key=lambda choice: choice.groups * (choice.group_size + 1))


def shapes(config: Config, devices: int, batch: int, positions: int, dtype: Any) -> tuple[Weights, list[Cache]]:
    """Those of the weights and of the caches, with their shardings. The mesh is abstract, and needs no devices."""
    mesh = AbstractMesh((devices,), ("tp",))

    def tensor(*shape: int, cut: int | None = None) -> jax.ShapeDtypeStruct:
        axes = ["tp" if dim == cut else None for dim in range(len(shape))]
        return jax.ShapeDtypeStruct(shape, dtype, sharding=NamedSharding(mesh, P(*axes)))

    width, hidden, keys = config.width, config.hidden, config.groups * config.head_size
    layer = {
        "input_layernorm": tensor(width),
        "q_proj": tensor(width, keys * config.group_size, cut=1),
        "k_proj": tensor(width, keys, cut=1),
        "v_proj": tensor(width, keys, cut=1),
        "o_proj": tensor(keys * config.group_size, width, cut=0),
        "post_attention_layernorm": tensor(width),
        "gate_proj": tensor(width, hidden, cut=1),
        "up_proj": tensor(width, hidden, cut=1),
        "down_proj": tensor(hidden, width, cut=0),
    }
    weights = {
        "embed_tokens": tensor(config.vocabulary, width, cut=0),
        "layers": [layer] * config.layers,
        "norm": tensor(width),
        "lm_head": tensor(width, config.vocabulary, cut=1),
    }
    cache = tensor(batch, config.groups, positions, config.head_size, cut=1)
    return weights, [(cache, cache)] * config.layers


def norm(config: Config, scale: jax.Array, x: jax.Array) -> jax.Array:
    wide = x.astype(jnp.float32)
    return (wide * lax.rsqrt((wide * wide).mean(-1, keepdims=True) + config.epsilon)).astype(x.dtype) * scale


def rotate(x: jax.Array, angles: jax.Array) -> jax.Array:
    first, second = jnp.split(x, 2, axis=-1)
    cos, sin = jnp.cos(angles).astype(x.dtype), jnp.sin(angles).astype(x.dtype)
    return jnp.concatenate([first * cos - second * sin, second * cos + first * sin], axis=-1)


def attend(config: Config, weights: Weights, x: jax.Array, cache: Cache, start: Any) -> tuple[jax.Array, Cache]:
    """`x` is a whole prompt, or the one position `start`."""
    (batch, length, _), size = x.shape, config.head_size
    positions = start + jnp.arange(length)
    angles = positions[:, None] * config.theta ** (-jnp.arange(0, size, 2) / size)
    q = (x @ weights["q_proj"]).reshape(batch, length, config.groups, config.group_size, size)
    k, v = ((x @ weights[name]).reshape(batch, length, config.groups, size) for name in ("k_proj", "v_proj"))
    q, k, v = rotate(q, angles[:, None, None]), rotate(k, angles[:, None]).swapaxes(1, 2), v.swapaxes(1, 2)
    cache = (
        lax.dynamic_update_slice_in_dim(cache[0], k, start, 2),
        lax.dynamic_update_slice_in_dim(cache[1], v, start, 2),
    )
    if length == 1:
        k, v = cache
    scores = jnp.einsum("bqgrd,bgkd->bgrqk", q, k, preferred_element_type=jnp.float32) * size**-0.5
    shares = jax.nn.softmax(jnp.where(jnp.arange(k.shape[2]) <= positions[:, None], scores, -1e30)).astype(x.dtype)
    return jnp.einsum("bgrqk,bgkd->bqgrd", shares, v).reshape(batch, length, -1) @ weights["o_proj"], cache


def step(
    config: Config, weights: Weights, caches: list[Cache], tokens: jax.Array, start: Any = 0
) -> tuple[jax.Array, list[Cache]]:
    """The likeliest token after each row of `tokens`, which are prompts or are all at the position `start`."""
    x, updated = weights["embed_tokens"][tokens], []
    for layer, cache in zip(weights["layers"], caches, strict=True):
        attended, cache = attend(config, layer, norm(config, layer["input_layernorm"], x), cache, start)
        x = x + attended
        y = norm(config, layer["post_attention_layernorm"], x)
        x = x + (jax.nn.silu(y @ layer["gate_proj"]) * (y @ layer["up_proj"])) @ layer["down_proj"]
        updated.append(cache)
    return jnp.argmax(norm(config, weights["norm"], x[:, -1:]) @ weights["lm_head"], axis=-1), updated
