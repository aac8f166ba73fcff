"""Loops, branches and calls, whose bodies are short chains of other ops."""

from collections.abc import Callable
from dataclasses import replace

import jax
import numpy as np
from jax import lax

from generator.builder import LARGEST_BOUND, ROUNDING, Builder, Value, moved
from generator.ops import apply_any, op, rank


def shallow(x: Value) -> bool:
    return x.depth < 2


class Bodies:
    """Makes functions from the type of `x` to itself, and learns from tracing them how exact their results are."""

    def __init__(self, b: Builder, x: Value, depth: int) -> None:
        # After the first trip a carried float has been rounded.
        tolerance = max(x.tolerance, ROUNDING.get(x.dtype.name, 0))
        self._b, self._carried = b, Value(x.array, tolerance, LARGEST_BOUND)
        self._depth, self._results = depth + 1, [self._carried]

    def new(self) -> Callable[[jax.Array], jax.Array]:
        def body(array: jax.Array) -> jax.Array:
            value = replace(self._carried, array=array)
            for _ in range(1 + self._b.below(2)):
                value = apply_any(self._b, replace(value, depth=self._depth), keep_type=True)
            self._results.append(value)
            return value.array

        return body

    def result(self, array: jax.Array) -> Value:
        return moved(array, *self._results)


@op(shallow, weight=0.7, keeps_type=True)
def branch(b: Builder, x: Value) -> Value:
    bodies = Bodies(b, x, x.depth)
    if b.chance(0.5):
        otherwise = bodies.new() if b.chance(0.5) else lambda array: array
        return bodies.result(lax.cond(b.input((), bool).array, bodies.new(), otherwise, x.array))
    return bodies.result(lax.switch(b.indices((), 3), [bodies.new() for _ in range(3)], x.array))


@op(shallow, weight=0.7, keeps_type=True)
def loop(b: Builder, x: Value) -> Value:
    """Carries two tensors, which change places on each trip."""
    y = b.partner(x)
    bodies = Bodies(b, moved(x.array, x, y), x.depth)
    trips, body = b.input((), np.int32, among=range(4)).array, bodies.new()
    carried = lax.fori_loop(np.int32(0), trips, lambda _, pair: (body(pair[1]), pair[0]), (x.array, y.array))
    return bodies.result(b.choose(carried))


@op(shallow, rank(1), lambda x: x.shape[0] < 12, keeps_type=True)
def scan(b: Builder, x: Value) -> Value:
    """Each trip reads one row and writes one, made from the row before."""
    bodies = Bodies(b, moved(x.array[0], x), x.depth)
    body = bodies.new()

    def trip(state: jax.Array, row: jax.Array) -> tuple[jax.Array, jax.Array]:
        return row, body(state)

    return bodies.result(lax.scan(trip, x.array[0], x.array, reverse=b.chance(0.3))[1])


@op(shallow, weight=0.5, keeps_type=True)
def layers(b: Builder, x: Value) -> Value:
    """Calls one function several times."""
    bodies = Bodies(b, x, x.depth)
    layer, array = jax.jit(bodies.new()), x.array
    for _ in range(2 + b.below(2)):
        array = layer(array)
    return bodies.result(array)
