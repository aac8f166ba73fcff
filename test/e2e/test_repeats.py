"""Layers that the back end compiles once, and stores for each use."""

import subprocess
from pathlib import Path

import compare
import floe_command
import jax
import jax.numpy as jnp
import pytest
import xla
from harness import normal

LAYERS = 6


def network(caches, weights, x):
    kept = []
    for number, (cache, (up, down)) in enumerate(zip(caches, weights, strict=True)):
        with jax.named_scope(f"layer{number}"):
            x = x + jnp.tanh(jax.nn.softmax(x @ up) @ down)
            kept.append(cache.at[1].set(x[0]))
    return kept, x


@pytest.mark.parametrize(
    "target", [["--target=trn1"], ["--target=trn2", "--internal-always-shard"]], ids=["trn1", "trn2"]
)
def test_each_copy_has_its_own_tensors_and_names(tmp_path, target):
    caches, weights = [normal(4, 40) for _ in range(LAYERS)], [(normal(40, 50), normal(50, 40)) for _ in range(LAYERS)]
    inputs = xla.flatten((caches, weights, x := normal(260, 40)))
    model, kernels, outlined = (tmp_path / f"{name}.mlir" for name in ("model", "kernels", "outlined"))
    model.write_text(xla.export(network, caches, weights, x, donate=[0]))
    floe_command.floe("compile", model, *target, "--emit=walrus", "--output", kernels)
    # Layers this short are outlined only if asked.
    opt = [Path(floe_command.FLOE).with_name("walrus-opt"), "--walrus-outline-repeats=shortest=8"]
    subprocess.run([*opt, kernels, "--mlir-print-debuginfo", "-o", outlined], check=True)

    assert "neuron.repeat" in floe_command.floe("compile", outlined, "--emit=neuron", "--output=-")
    executable = floe_command.compile_model(outlined)
    expected = xla.flatten(jax.jit(network)(caches, weights, x))
    assert compare.difference(floe_command.run(executable, inputs), expected, 1e-4) is None
    names = str(floe_command.profile(executable))
    assert all(f"layer{number}/dot_general" in names for number in range(LAYERS))
