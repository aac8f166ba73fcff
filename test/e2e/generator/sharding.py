"""Spreads the inputs and the outputs of a program over a mesh at random. The partitioner finds the collectives."""

import random
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax.sharding import AbstractMesh, NamedSharding

from generator.recipe import Recipe


def sharded_text(function: Callable[..., Sequence[Any]], inputs: Sequence[np.ndarray], recipe: Recipe) -> str:
    rng, names = random.Random(recipe.seed), tuple("xy"[: len(recipe.mesh)])
    mesh = AbstractMesh(recipe.mesh, names)

    def spread(x: jax.Array) -> jax.Array:
        """A size need not divide among the devices."""
        homes = {name: rng.randrange(x.ndim) for name in rng.sample(names, len(names)) if x.ndim and rng.random() < 0.8}
        axes = [tuple(name for name, home in homes.items() if home == dim and x.size) or None for dim in range(x.ndim)]
        constrained: jax.Array = jax.lax.with_sharding_constraint(x, NamedSharding(mesh, jax.P(*axes)))
        return constrained

    def sharded(*arguments: jax.Array) -> list[jax.Array]:
        return [spread(output) for output in function(*map(spread, arguments))]

    donated = range(len(inputs) * recipe.donates)
    jitted = jax.jit(sharded, out_shardings=NamedSharding(mesh, jax.P()), donate_argnums=donated, keep_unused=True)
    text: str = jitted.trace(*inputs).lower(lowering_platforms=("cpu",)).as_text()
    return text
