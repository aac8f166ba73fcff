"""The time that `floe run` takes on this machine, beside XLA running the same program in fp32."""

import time
from functools import partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import safetensors
import safetensors.numpy
from command import Executable, Failure, floe
from models import MODELS, Model
from table import Table

FLOATS = {"BF16": jnp.bfloat16, "F32": np.float32}
# bf16 keeps 8 bits, and a deep model rounds many times. A wrong result is off by about 1.
TOLERANCE = 0.05


def simulation() -> Table:
    table = Table("Program", "`floe run`:", "XLA in fp32:", "Relative error:")
    for name, model in MODELS.items():
        table.add(name, partial(measure, model))
    return table


def measure(model: Model) -> list[str]:
    random = np.random.default_rng(0)
    arguments = jax.tree.map(lambda argument: argument.draw(random), model.arguments)
    executable = Executable(model.lower().as_text())
    inputs, outputs = (executable.path.with_name(f"{name}.safetensors") for name in ("inputs", "outputs"))
    safetensors.numpy.save_file({f"input{n}": array for n, array in enumerate(jax.tree.leaves(arguments))}, inputs)
    ours = floe("run", executable.path, "--inputs", inputs, "--outputs", outputs).seconds

    widened = jax.tree.map(lambda array: array.astype(np.float32) if array.dtype == jnp.bfloat16 else array, arguments)
    compiled = jax.jit(model.function).lower(*widened).compile()
    start = time.perf_counter()
    expected = jax.block_until_ready(compiled(*widened))
    theirs = time.perf_counter() - start

    errors = [relative_error(*pair) for pair in zip(read(outputs), jax.tree.leaves(expected), strict=True)]
    error = float(np.max(errors))
    if not error <= TOLERANCE:
        raise Failure(f"an output is off by {error:.2g} of its norm")
    return [f"{ours:.1f} s", f"{theirs:.2f} s", f"{error:.1e}"]


def read(path: Path) -> list[np.ndarray]:
    tensors = dict(safetensors.deserialize(path.read_bytes()))
    ordered = [tensors[f"output{n}"] for n in range(len(tensors))]
    return [np.frombuffer(tensor["data"], FLOATS[tensor["dtype"]]).astype(np.float32) for tensor in ordered]


def relative_error(actual: np.ndarray, expected: jax.Array) -> float:
    truth = np.asarray(expected).ravel()
    return float(np.linalg.norm(actual - truth) / np.linalg.norm(truth))
