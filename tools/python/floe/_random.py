"""The process's one sequence of random numbers, from which the `rng` ops of every program draw."""

import itertools
import operator
from collections.abc import Iterator
from typing import SupportsIndex

_runs: Iterator[tuple[int, int]]


def seed(number: SupportsIndex = 0, /) -> None:
    """Starts the numbers that `rng` ops draw again, from a seed. The next call draws what `floe run --seed` does.

    A process starts from 0. `jax.random` does not depend on this: its keys are arguments.
    """
    global _runs
    value = operator.index(number)
    if not 0 <= value < 1 << 64:
        raise ValueError(f"the seed is {value}, but must be from 0 to 2**64 - 1")
    _runs = zip(itertools.repeat(value), itertools.count())


def next_run() -> tuple[int, int]:
    """The seed, and how many runs have drawn from it before this one."""
    return next(_runs)


seed()
