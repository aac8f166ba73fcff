"""The flags that act on HLO: `--auto-cast`, and the modular flow."""

import floe_command
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import xla
from harness import normal
from ml_dtypes import bfloat16, float8_e4m3


def compiled(tmp_path, function, inputs, *flags):
    model = tmp_path / "model.mlir"
    model.write_text(xla.export(function, *inputs))
    return floe_command.compile_model(model, *flags)


@pytest.mark.parametrize(("name", "dtype"), [("bf16", bfloat16), ("fp16", np.float16), ("fp8_e4m3", float8_e4m3)])
def test_auto_cast_rounds_the_factors_and_is_faster(tmp_path, name, dtype):
    inputs = normal(128, 256, scale=100), normal(256, 512)
    exact = floe_command.profile(compiled(tmp_path, jnp.matmul, inputs))
    executable = compiled(tmp_path, jnp.matmul, inputs, "--auto-cast=matmult", f"--auto-cast-type={name}")
    limit = 240 if dtype == float8_e4m3 else np.inf
    x, w = (factor.clip(-limit, limit).astype(dtype).astype(np.float64) for factor in inputs)
    np.testing.assert_allclose(floe_command.run(executable, inputs)[0], x @ w, rtol=0, atol=0.02)
    assert floe_command.profile(executable)["engines"]["tensor"]["busy_us"] < exact["engines"]["tensor"]["busy_us"]


def test_a_cast_to_tf32_can_be_verified(tmp_path):
    inputs = normal(20, 30), normal(30, 40)
    executable = compiled(tmp_path, jnp.matmul, inputs, "--auto-cast=matmult", "--auto-cast-type=tf32", "--verify=full")
    np.testing.assert_allclose(floe_command.run(executable, inputs)[0], inputs[0] @ inputs[1], atol=0.02)


@pytest.mark.parametrize(("name", "least", "most"), [("bf16", 1e-4, 2e-2), ("tf32", 1e-5, 2e-3)])
def test_auto_cast_of_all_keeps_the_signature(tmp_path, name, least, most):
    def layer(x, w):
        return jax.nn.softmax(jnp.tanh(x @ w) * 2)

    inputs = normal(20, 30), normal(30, 40, scale=0.2)
    [actual] = floe_command.run(
        compiled(tmp_path, layer, inputs, "--auto-cast=all", f"--auto-cast-type={name}"), inputs
    )
    expected = layer(*inputs)
    assert actual.dtype == np.float32
    assert least < np.linalg.norm(actual - expected) / np.linalg.norm(expected) < most


def network(stacked, x):
    """Its layers differ in a constant and in their slice of the weights, and each has a result of its own."""
    states = []
    for depth in range(len(stacked)):
        x = x + jnp.tanh(x @ stacked[depth]) * jnp.tri(*x.shape) / (depth + 1)
        states.append(x.T)
    return x, states[1::2]


@pytest.mark.parametrize("factor", [1, 2])
def test_layers_and_their_gradients_are_right_as_modules(check, factor):
    def both(stacked, x):
        return network(stacked, x), jax.grad(lambda w: network(w, x)[0].sum())(stacked)

    # With fewer rows than columns, the mask would make so much of the gradient zero that it had no typical magnitude.
    check(both, normal(5, 16, 16, scale=0.2), normal(24, 16), flags=[f"--layer-unroll-factor={factor}"])
