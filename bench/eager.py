"""What a new eager op costs on Floe's backend, beside XLA's compile of it. The backend needs a process of its own."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from table import Table

OPS: dict[str, Callable[[jax.Array], jax.Array]] = {
    "`x + x`": lambda x: x + x,
    "`exp`": jnp.exp,
    "`sum`": lambda x: x.sum(0),
    "`x @ x`": lambda x: x @ x,
    "`x.T`": jnp.transpose,
    "`cumsum`": lambda x: x.cumsum(0),
    "`argmax`": jnp.argmax,
    "`softmax`": jax.nn.softmax,
    "`sort`": jnp.sort,
    "`random.normal`": lambda x: jax.random.normal(jax.random.key(x[0, 0].astype(np.int32)), x.shape),
}
SIDES = range(60, 69)


def eager() -> Table:
    table = Table("Op", "Floe compiles and runs:", "XLA compiles:", "Floe runs it again:")
    printed = subprocess.check_output([sys.executable, __file__], env=os.environ | {"JAX_PLATFORMS": "floe"})
    for name, times in json.loads(printed).items():
        table.add(name, partial(list, [f"{seconds * 1e3:.1f} ms" for seconds in times]))
    return table


def measure(op: Callable[[jax.Array], jax.Array], side: int) -> list[float]:
    [x, on_cpu] = [jax.device_put(np.ones((side, side), np.float32), jax.devices(name)[0]) for name in ("floe", "cpu")]
    ours, theirs = jax.jit(op).lower(x), jax.jit(op).lower(on_cpu)
    marks = [time.perf_counter()]
    for step in (lambda: ours.compile()(x), theirs.compile, lambda: ours.compile()(x)):
        step()
        marks.append(time.perf_counter())
    return list(np.diff(marks))


if __name__ == "__main__":
    columns = {name: zip(*(measure(op, side) for side in SIDES), strict=True) for name, op in OPS.items()}
    print(json.dumps({name: list(map(statistics.median, each)) for name, each in columns.items()}))
