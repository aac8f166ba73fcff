"""`floe compile --emit nki`: the Python that it writes gives JAX's results on the NumPy model in nki/."""

import runpy

import compare
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xla
from floe_command import FloeError, floe
from harness import integers, normal
from jax import lax


def layer_norm(x, scale):
    return (x - x.mean(-1, keepdims=True)) * lax.rsqrt(x.var(-1, keepdims=True) + 1e-5) * scale


def mlp(x, gate, up, down):
    return (jax.nn.silu(x @ gate) * (x @ up)) @ down


def attention(q, k, v):
    scores = jnp.where(jnp.tri(len(q), dtype=bool), jnp.einsum("qhd,khd->hqk", q, k) / 6, -1e30)
    return jnp.einsum("hqk,khd->qhd", jax.nn.softmax(scores), v)


def halve_until_small(x):
    return lax.while_loop(lambda y: jnp.abs(y).max() > 0.5, lambda y: y / 2, x)


CASES = {
    "matmul": lambda: (jnp.matmul, normal(150, 300), normal(300, 700)),
    "bf16": lambda: (jnp.matmul, normal(40, 130, dtype=jnp.bfloat16), normal(130, 33, dtype=jnp.bfloat16)),
    "softmax": lambda: (jax.nn.softmax, normal(140, 9000)),
    "layer_norm": lambda: (layer_norm, normal(200, 700), normal(700)),
    "mlp": lambda: (mlp, normal(70, 96), *(normal(*shape, scale=0.1) for shape in [(96, 200), (96, 200), (200, 96)])),
    "attention": lambda: (attention, *(normal(150, 2, 40) for _ in "qkv")),
    "gather": lambda: (lambda table, rows: table[rows], normal(50, 64), integers(30, low=0, high=50)),
    "constant": lambda: (lambda x: (x * np.arange(12.0, dtype=np.float32), x > 0), normal(5, 12)),
    "while": lambda: (halve_until_small, normal(8, 8, scale=10)),
}


def emit(directory, function, *arguments):
    model, kernel = directory / "model.mlir", directory / "kernel.py"
    model.write_text(xla.export(function, *arguments))
    floe("compile", model, "--emit", "nki", "--output", kernel)
    return kernel


@pytest.mark.parametrize("name", CASES)
def test_kernel_gives_jaxs_results(tmp_path, name):
    function, *arguments = CASES[name]()
    module = runpy.run_path(emit(tmp_path, function, *arguments))
    assert "has not been run on a device" in module["__doc__"]
    expected = [np.asarray(result) for result in jax.tree.leaves(function(*map(jnp.asarray, arguments)))]
    assert compare.difference(module["kernel"](*arguments, *module["CONSTANTS"]), expected) is None


@pytest.mark.parametrize(
    ("function", "reason"),
    [(jnp.sort, "scalar program"), (lambda x: lax.cond(x[0] > 0, jnp.exp, jnp.tanh, x), "no branch on data")],
)
def test_op_without_a_call_is_refused_at_its_place(tmp_path, function, reason):
    with pytest.raises(FloeError, match=rf":\d+:\d+: error: .* cannot be written in NKI: .*{reason}") as refusal:
        emit(tmp_path, function, normal(100))
    assert refusal.value.status == 1
