"""Loops, branches and calls, whose bodies are short chains of other ops."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from generator.builder import LARGEST_BOUND, ROUNDING, Builder, Value, computed, moved
from generator.ops import Function, apply_any, exact, filled, number, op, rank, real
from generator.products import affordable_extent
from generator.spelling import custom_call

MARKERS = ["AwsNeuronModuleMarkerStart-Forward", "AwsNeuronModuleMarkerStart-Backward", "NeuronBoundaryMarker-Start"]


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
        holds = b.input((), bool).array
        if b.chance(0.5) and exact(x) and number(x):
            holds = (x.array > 0).sum(dtype=np.int32) % 2 == 0
        return bodies.result(lax.cond(holds, bodies.new(), otherwise, x.array))
    return bodies.result(lax.switch(b.indices((), 3), [bodies.new() for _ in range(3)], x.array))


@op(shallow, weight=0.7, keeps_type=True)
def loop(b: Builder, x: Value) -> Value:
    """Carries two tensors, which change places on each trip."""
    y = b.partner(x)
    bodies = Bodies(b, moved(x.array, x, y), x.depth)
    trips, body = b.input((), np.int32, among=range(4)).array, bodies.new()
    carried = lax.fori_loop(np.int32(0), trips, lambda _, pair: (body(pair[1]), pair[0]), (x.array, y.array))
    return bodies.result(b.choose(carried))


@op(shallow, rank(1), weight=0.4, keeps_type=True)
def loop_until_done(b: Builder, x: Value) -> Value:
    """Each row has its own count of trips, so the condition is computed from a tensor."""
    bodies = Bodies(b, x, x.depth)
    counts, body = b.input((*x.shape[:-1], 1), np.int32, among=range(3)).array, bodies.new()

    def trip(state: tuple[jax.Array, jax.Array]) -> tuple[jax.Array, jax.Array]:
        left, array = state
        return left - 1, jnp.where(left > 0, body(array), array)

    return bodies.result(lax.while_loop(lambda state: (state[0] > 0).any(), trip, (counts, x.array))[1])


@op(shallow, rank(1), lambda x: 0 < x.shape[0] < 12, keeps_type=True)
def scan(b: Builder, x: Value) -> Value:
    """Each trip reads one row and writes one, made from the row before."""
    bodies = Bodies(b, moved(x.array[0], x), x.depth)
    body = bodies.new()

    def trip(state: jax.Array, row: jax.Array) -> tuple[jax.Array, jax.Array]:
        return row, body(state)

    return bodies.result(lax.scan(trip, x.array[0], x.array, reverse=b.chance(0.3))[1])


@op(shallow, weight=0.5, keeps_type=True)
def calls(b: Builder, x: Value) -> Value:
    """Calls one function several times."""
    bodies = Bodies(b, x, x.depth)
    layer, array = jax.jit(bodies.new()), x.array
    for _ in range(2 + b.below(2)):
        array = layer(array)
    return bodies.result(array)


@op(shallow, rank(1, 3), filled, real, weight=1.2, keeps_type=True)
def layers(b: Builder, x: Value) -> Value:
    """Layers that differ in their weights alone, in each form that the modular flow looks for, or as a loop."""
    width, count = x.shape[-1], 2 + b.below(3)
    hidden = affordable_extent(b, 4 * x.array.size // width, width)

    def weights(*stacked: int) -> tuple[jax.Array, jax.Array]:
        return b.weights(x, (*stacked, width, hidden), width), b.weights(x, (*stacked, hidden, width), hidden)

    def layer(array: jax.Array, up: jax.Array, down: jax.Array) -> jax.Array:
        return array * 0.5 + lax.tanh(array @ up) @ down

    def marked(array: jax.Array, up: jax.Array, down: jax.Array) -> Any:
        array = layer(custom_call(start, lambda same: same, array), up, down)
        return custom_call(start.replace("Start", "End"), lambda same: same, array)

    forms: list[Function] = [layer, layer, jax.jit(layer), marked]
    start, apply, array = b.choose(MARKERS), b.choose(forms), x.array
    if b.chance(0.2):
        array = lax.scan(lambda array, pair: (layer(array, *pair), None), array, weights(count))[0]
    else:
        for _ in range(count):
            array = apply(array, *weights())
    return computed(array, x, bound=3)
