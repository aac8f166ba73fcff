"""Holds the speed of generated code to the figures in bench/baseline.json. `make baseline` measures them anew.

Simulated time is the same on every host, so a change in it is a change in the compiler or in the timing model.
"""

import json
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
from calibration import POINTS, Point
from command import Executable
from jax import Array, lax
from models import Argument, Gpt, Llama, Model, affine, attention, matrix, product, resnet18, standardize

TABLE = Path(__file__).with_suffix(".json")
# A gain fails too, so that it is recorded and cannot be lost again unseen.
TOLERANCE = 0.02

Figures = dict[str, float]


def add_rows(table: Array, places: Array, rows: Array) -> Array:
    return table.at[places].add(rows)


def recurrence(state: Array, weights: Array, steps: Array) -> tuple[Array, Array]:
    def step(state: Array, x: Array) -> tuple[Array, Array]:
        following = jnp.tanh(jnp.dot(state, weights) + x)
        return following, following

    return lax.scan(step, state, steps)


def multiply_bytes(a: Array, b: Array) -> Array:
    return jnp.matmul(a, b, preferred_element_type=jnp.int32)


def drop_out(x: Array, words: Array) -> Array:
    return jnp.where(jax.random.bernoulli(jax.random.wrap_key_data(words), 0.9, x.shape), x / 0.9, 0)


LLAMA = Llama(width=512, inner=1408, heads=4, key_heads=2)
EMBEDDING = Argument((4096, 512), jnp.float32)
LAYERS = LLAMA.prefill(layers=3, tokens=256)

# Each with its flags. On trn2 they use two cores. They are small, to keep CI short.
PROGRAMS: dict[str, tuple[Model, list[str]]] = {
    "ragged matmul": (product(1500, 1250, 1750), []),
    "softmax": (Model(jax.nn.softmax, Argument((2048, 4096), jnp.float32)), []),
    "layer norm": (Model(standardize, Argument((2048, 2048)), affine(2048)), []),
    "streamed attention": (Model(attention, Argument((256, 1, 128)), *[Argument((32768, 1, 128))] * 2), []),
    "causal GPT": (Gpt(layers=1, width=256, heads=2, words=1000, tokens=1024).forward(), []),
    "GPT gradient": (Gpt(layers=1, width=256, heads=2, words=512, tokens=256).gradient(), []),
    "Llama decode layer": (LLAMA.decode(context=1024), []),
    "Llama layers": (LAYERS, []),
    "Llama layers, shared": (LAYERS, ["--layer-unroll-factor=1"]),
    "Llama layers, loops kept, one core": (LAYERS, ["--lnc=1", "--internal-backend-options=--loops-in-backend"]),
    "ResNet-18": (resnet18(images=1, side=64), []),
    "scatter-add": (Model(add_rows, EMBEDDING, Argument((1024,), jnp.int32), Argument((1024, 512), jnp.float32)), []),
    "scatter-add, two groups": (Model(add_rows, matrix(512, 256), Argument((256,), jnp.int32), matrix(256, 256)), []),
    "int8 matmul": (Model(multiply_bytes, *[Argument((1024, 1024), jnp.int8)] * 2), []),
    "dropout": (Model(drop_out, Argument((512, 1024)), Argument((2,), jnp.uint32)), []),
    "argsort": (Model(jnp.argsort, Argument((4, 4096), jnp.float32)), []),
    "top 50": (Model(partial(lax.top_k, k=50), Argument((8, 32768), jnp.float32)), []),
    "recurrence": (Model(recurrence, Argument((128, 512)), matrix(512, 512), Argument((16, 128, 512))), []),
}

# These kernels unroll to too many instructions for CI.
SLOW_POINTS = {"C1", "C2", "C3", "C5", "C6", "C7", "C8", "C11"}


def measure_program(model: Model, flags: Sequence[str]) -> Figures:
    profile = Executable(model.lower().as_text(), flags).profile()
    return {
        "latency_us": round(profile["latency_us"], 2),
        "hbm_bytes": profile["hbm_read_bytes"] + profile["hbm_write_bytes"],
        "stored_instructions": profile["stored_instructions"],
    }


def measure_point(point: Point, target: str) -> Figures:
    return {"latency_ns": round(point.simulate(target), 2)}


def rows() -> dict[str, Callable[[], Figures]]:
    """How to measure each row of the table."""
    found: dict[str, Callable[[], Figures]] = {}
    for target, points in POINTS.items():
        for name, (model, flags) in PROGRAMS.items():
            found[f"{target}: {name}"] = partial(measure_program, model, ["--target", target, *flags])
        for point in points:
            if point.name not in SLOW_POINTS:
                found[f"{target}: {point.name}, {point.what}"] = partial(measure_point, point, target)
    return found


def recorded() -> dict[str, Figures]:
    table: dict[str, Figures] = json.loads(TABLE.read_text())
    return table


def changes(old: Figures, new: Figures) -> list[str]:
    """A line for each figure that has moved by more than the tolerance."""
    lines = []
    for name, now in new.items():
        before = old.get(name, 0)
        if abs(now - before) > TOLERANCE * before:
            share = f" ({now / before - 1:+.1%})" if before else ""
            lines.append(f"{name} was {before:,} and is {now:,}{share}")
    return lines


def update() -> None:
    old = recorded()
    lines = []
    for row, measure in rows().items():
        figures = measure()
        for change in changes(old.get(row, {}), figures):
            print(f"{row}: {change}", flush=True)
        # With a row on each line, a diff reads as a table.
        lines.append(f"  {json.dumps(row)}: {json.dumps(figures)}")
    TABLE.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    update()
