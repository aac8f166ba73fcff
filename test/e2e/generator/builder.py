"""The state of one trace of a program: its values, its inputs, and its random choices."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive, find_top_trace, set_current_trace

from generator.recipe import Recipe, Size

Shape = tuple[int, ...]
T = TypeVar("T")

# How far a value near 1 may stray over a whole program that rounds to this type.
ROUNDING = {
    "float8_e5m2": 0.5,
    "float8_e4m3": 0.25,
    "float8_e4m3fn": 0.25,
    "bfloat16": 0.06,
    "float16": 0.01,
    "float32": 1e-4,
    "complex64": 1e-4,
    "float64": 1e-11,
}
INPUT_BOUND, LARGEST_BOUND = 1.5, 4.0
LARGEST_CONSTANT = 5000


@dataclass(frozen=True)
class Value:
    array: jax.Array
    # Zero if every correct implementation gives the same bits, as it is for all but floats.
    tolerance: float = 0.0
    # Roughly the largest magnitude of a float.
    bound: float = INPUT_BOUND
    # How many bodies it is inside, if it is on the way from a body's argument to its result.
    depth: int = 0
    # What the step that made it adds to the program's outputs.
    shown: tuple["Value", ...] = ()

    @cached_property
    def shape(self) -> Shape:
        return self.array.shape

    @property
    def rank(self) -> int:
        return len(self.shape)

    @cached_property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    @cached_property
    def is_float(self) -> bool:
        """Complex numbers count too."""
        return self.dtype.name in ROUNDING


@dataclass(frozen=True)
class Input:
    """An argument of the program. Its elements depend on its own seed alone, so that shrinking leaves them be."""

    shape: Shape
    dtype: np.dtype[Any]
    seed: int
    # Integers are drawn from here, or else from their whole type.
    among: range | None = None
    distinct: bool = False
    scale: float = 1.0
    extremes: bool = False

    def sample(self) -> np.ndarray:
        rng = np.random.default_rng(self.seed)
        drawn: Any
        if self.among is not None:
            drawn = rng.choice(len(self.among), self.shape, replace=not self.distinct) + self.among.start
        elif self.dtype.kind == "c":
            drawn = rng.uniform(-1, 1, (*self.shape, 2)) @ [self.scale, self.scale * 1j]
        elif self.dtype.name in ROUNDING:
            drawn = rng.uniform(-INPUT_BOUND, INPUT_BOUND, self.shape) * self.scale
            if self.extremes:
                limits = jnp.finfo(self.dtype)
                extremes = np.array([np.inf, -np.inf, np.nan, 0.0, -0.0, limits.max, limits.min, limits.tiny], float)
                drawn = np.where(
                    rng.random(self.shape) < rng.choice([0.01, 0.5]), rng.choice(extremes, self.shape), drawn
                )
        elif self.dtype == bool:
            drawn = rng.random(self.shape) < 0.5
        else:
            drawn = rng.integers(0, 1 << 64, self.shape, np.uint64)
        return np.asarray(drawn).astype(self.dtype)


@dataclass(frozen=True, eq=False)
class Given:
    """An argument whose elements have been chosen."""

    values: np.ndarray

    @property
    def shape(self) -> Shape:
        return self.values.shape

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    def sample(self) -> np.ndarray:
        return self.values


# Which arguments a program takes is known only once it has been traced. Until then this stands for one.
ARGUMENT = Primitive("argument")
ARGUMENT.def_abstract_eval(lambda given: jax.core.ShapedArray(given.shape, given.dtype))


class Builder:
    def __init__(self, recipe: Recipe) -> None:
        self.recipe, self._outermost_trace = recipe, find_top_trace(())
        self.results: list[Value] = []
        self.used: set[int] = set()
        self.rng = random.Random(0)

    def start_step(self) -> None:
        """Each step has its own stream of choices, so that a change to one does not redraw the others."""
        self.rng = random.Random(f"{self.recipe.seed}/{len(self.results)}")

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def below(self, limit: int) -> int:
        """Unlike `randrange`, this takes one draw whatever the limit, and so survives a change of extents."""
        return int(self.rng.random() * limit)

    def choose(self, options: Sequence[T]) -> T:
        return options[self.below(len(options))]

    def some_axes(self, rank: int) -> list[int]:
        return [axis for axis in range(rank) if self.chance(0.5)]

    def extent(self, beside: int = 1) -> int:
        """The size of a new dimension of a tensor that has `beside` elements without it."""
        return min(self.choose(self.recipe.extents), self.room(beside))

    def room(self, beside: int) -> int:
        """The largest size that such a dimension may have."""
        return max(1, self.recipe.elements // max(1, beside))

    def shape(self) -> Shape:
        """In a program that is meant to be large, one dimension takes about all the room that the others leave."""
        is_large = self.recipe.size in (Size.LARGE, Size.BEYOND_SBUF)
        rank = self.choose([1, 2, 2, 2, 2, 2, 3, 3, 3, 4] if is_large else [0, 1, 2, 2, 2, 2, 3, 3, 4])
        extents: list[int] = []
        for axis in range(rank):
            extent, room = self.extent(math.prod(extents)), self.room(math.prod(extents))
            if is_large and axis == rank - 1:
                extent = room if room < 256 else room // 128 * 128 + self.choose([-3, 0, 0, 1])
            extents.insert(self.below(len(extents) + 1), extent)
        return tuple(extents)

    def dtype(self) -> np.dtype[Any]:
        return jnp.dtype(self.choose(self.recipe.dtypes))

    def input(
        self, shape: Shape, dtype: Any, *, among: range | None = None, distinct: bool = False, scale: float = 1.0
    ) -> Value:
        dtype = jnp.dtype(dtype)
        # Small integers collide, which full-width ones never do.
        if self.chance(0.5) and among is None and dtype.kind in "iu":
            among = range(-3 if dtype.kind == "i" else 0, 12)
        seed = self.rng.getrandbits(64)
        return Value(self._disguise(Input(shape, dtype, seed, among, distinct, scale, self.recipe.extremes)))

    def numbers(self) -> np.random.Generator:
        return np.random.default_rng(self.rng.getrandbits(64))

    def given(self, values: np.ndarray) -> jax.Array:
        """An input with these elements, which may be a view of its argument."""
        values = np.asarray(values)
        return self.argument(Given(values.T)).T if self.chance(0.1) else self.argument(Given(values))

    def _disguise(self, wanted: Input) -> jax.Array:
        """Makes some inputs constants and others views of an argument, so that any operand may have a producer."""
        shape, kind = wanted.shape, self.below(12)
        if kind == 0 and math.prod(shape) <= LARGEST_CONSTANT:
            return jnp.asarray(wanted.sample())
        if kind == 1:
            return self.argument(replace(wanted, shape=shape[::-1])).T
        if kind == 2:
            return self.argument(replace(wanted, shape=(math.prod(shape),))).reshape(shape)
        if kind == 3 and shape and not wanted.distinct:
            return self.argument(replace(wanted, shape=(*shape[:-1], shape[-1] + 3)))[..., 1:-2]
        return self.argument(wanted)

    def argument(self, given: Input | Given) -> jax.Array:
        with set_current_trace(self._outermost_trace):
            argument: jax.Array = ARGUMENT.bind(given=given)
        return argument

    def weights(self, x: Value, shape: Shape, contracted: int) -> jax.Array:
        """Their product with `x` stays near 1."""
        return self.input(shape, x.dtype, scale=max(1, contracted) ** -0.5 / x.bound).array

    def indices(self, shape: Shape, extent: int) -> jax.Array:
        """A few are out of range."""
        return self.input(shape, np.int32, among=range(-2, extent + 2)).array

    def earlier(self, wanted: Callable[[Value], bool]) -> Value | None:
        """A result of an earlier step. The latest makes a chain, and any other a diamond."""
        numbers = [number for number, result in enumerate(self.results) if wanted(result)]
        latest, anywhere = self.chance(0.7), self.below(len(numbers))
        if not numbers:
            return None
        number = numbers[-1 if latest else anywhere]
        self.used.add(number)
        return self.results[number]

    def partner(self, x: Value, *, exact: bool = False) -> Value:
        """A second operand of the same type: an earlier result, or an input that may be broadcast."""

        def fits(y: Value) -> bool:
            return (y.shape, y.dtype) == (x.shape, x.dtype) and y is not x and not (exact and y.tolerance)

        if self.chance(0.6) and (y := self.earlier(fits)):
            return y
        axes = self.some_axes(x.rank) if self.chance(0.6) else list(range(x.rank))
        y = self.input(tuple(x.shape[axis] for axis in axes), x.dtype)
        return Value(jax.lax.broadcast_in_dim(y.array, x.shape, axes))


def canonical(x: Value) -> jax.Array:
    """The sign of a computed zero and the bits of a NaN are free, so an op that can tell them apart takes neither."""
    return jnp.where((x.array == 0) | (x.array != x.array), jnp.zeros_like(x.array), x.array)


def moved(array: jax.Array, *sources: Value) -> Value:
    """A result whose every element is an element of a source, or is computed from them exactly."""
    return Value(array, max(source.tolerance for source in sources), max(source.bound for source in sources))


def computed(array: jax.Array, *sources: Value, bound: float | None = None) -> Value:
    """A result that is rounded if it is a float, and is then scaled back to near 1 if it may have grown."""
    result = moved(array, *sources)
    if not result.is_float:
        return Value(array)
    result = replace(result, tolerance=max(result.tolerance, ROUNDING[array.dtype.name]), bound=bound or result.bound)
    if result.bound <= LARGEST_BOUND:
        return result
    return Value(array * (2 / result.bound), result.tolerance, 2.0)
