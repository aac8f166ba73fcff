"""Trains a small Flax network with optax. Run it with `JAX_PLATFORMS=floe`.

Only `main` knows of Floe. It checks the losses against the CPU's, and prints the simulated time of a step.
"""

import floe
import jax
import numpy as np
import optax
from flax import nnx

STEPS, BATCH, FEATURES, CLASSES = 20, 256, 128, 10


def train() -> list[float]:
    """Learns which of some random directions a point lies furthest along."""
    rngs = nnx.Rngs(0)
    model = nnx.Sequential(
        nnx.Linear(FEATURES, 512, rngs=rngs),
        nnx.LayerNorm(512, rngs=rngs),
        nnx.gelu,
        nnx.Dropout(0.1, rngs=rngs),
        nnx.Linear(512, CLASSES, rngs=rngs),
    )
    optimizer = nnx.Optimizer(model, optax.adamw(3e-3), wrt=nnx.Param)

    def step(model: nnx.Module, optimizer: nnx.Optimizer, points: jax.Array, labels: jax.Array) -> jax.Array:
        def loss_of(model: nnx.Module) -> jax.Array:
            loss: jax.Array = optax.softmax_cross_entropy_with_integer_labels(model(points), labels).mean()
            return loss

        loss: jax.Array
        loss, gradients = nnx.value_and_grad(loss_of)(model)
        optimizer.update(model, gradients)
        return loss

    jitted, random = nnx.jit(step), np.random.default_rng(0)
    directions = random.standard_normal((FEATURES, CLASSES))
    batches = random.standard_normal((STEPS, BATCH, FEATURES), np.float32)
    return [float(jitted(model, optimizer, points, (points @ directions).argmax(1))) for points in batches]


def main() -> None:
    if jax.default_backend() != "floe":
        raise SystemExit("run this with JAX_PLATFORMS=floe")
    with floe.trace() as trace:
        losses = train()
    with jax.default_device(jax.devices("cpu")[0]):
        np.testing.assert_allclose(losses, train(), rtol=1e-4)
    print(f"The loss fell from {losses[0]:.4f} to {losses[-1]:.4f}, and all {STEPS} match the CPU's.\n")

    [steps] = (runs for runs in trace.executables if runs.name == "jit_step")
    print(f"A step takes {steps.total_us / steps.count:.0f} us on a {jax.devices()[0].device_kind}, with its launch.\n")
    print(trace.report(executables=4))


if __name__ == "__main__":
    main()
