"""`opt_level`: plane 3, for a JAX function.

JAX cannot put an attribute on a function, but a primitive's lowering can. So the function is jitted, which gives it a
`func.func` of its own, and its arrays pass through a primitive that does nothing but mark the function around it.
"""

import functools
from collections.abc import Callable
from numbers import Number
from typing import Any, Literal, ParamSpec, TypeVar, get_args

import jax
import numpy as np
from jax.extend import source_info_util
from jax.extend.core import Primitive
from jax.extend.mlir import ir
from jax.interpreters import ad, batching, mlir

from ._errors import OptionError

P = ParamSpec("P")
R = TypeVar("R")

Member = Literal["default_level", "skip_loop_level_transformations", "skip_middle_end", "skip_allocators"]


def opt_level(member: Member, /) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """A decorator that has Floe run less of penguin on a function, and on those that it calls.

    The level is in the StableHLO, so it also holds for a model that `jax.jit` exports. XLA ignores it. Arguments that
    are not arrays are static.
    """
    if member not in get_args(Member):
        raise OptionError(f"opt_level is {member!r}, but must be one of {', '.join(map(repr, get_args(Member)))}")

    def mark(leaf: Any) -> Any:
        return _MARK.bind(leaf, member=member) if isinstance(leaf, jax.Array) else leaf

    def decorate(function: Callable[P, R]) -> Callable[P, R]:
        def marked(tree: Any, others: tuple[tuple[object, Any], ...], arrays: list[Any]) -> R:
            # Both ends are marked because differentiation splits a function, and a part may keep only one.
            leaves = [other if x is None else mark(x) for x, (_, other) in zip(arrays, others, strict=True)]
            args, kwargs = tree.unflatten(leaves)
            result: R = jax.tree.map(mark, function(*args, **kwargs))
            return result

        marked.__name__ = getattr(function, "__name__", member)
        jitted = jax.jit(marked, static_argnums=(0, 1))

        @functools.wraps(function)
        def call(*args: P.args, **kwargs: P.kwargs) -> R:
            leaves, tree = jax.tree.flatten((args, kwargs))
            arrays = [leaf if isinstance(leaf, jax.Array | np.ndarray) else None for leaf in leaves]
            others = tuple(_static(x if array is None else None) for x, array in zip(leaves, arrays, strict=True))
            result: R = jitted(tree, others, arrays)
            return result

        return call

    return decorate


def _static(value: object) -> tuple[object, object]:
    """`value`, after what tells it from those that equal it: 1 from 1.0, and 0.0 from -0.0."""
    return (type(value), repr(value) if isinstance(value, Number | np.generic) else None), value


def _lower(_: object, value: Any, *, member: Member) -> list[Any]:
    ir.InsertionPoint.current.block.owner.attributes["opt_level"] = ir.StringAttr.get(member)
    return [value]


source_info_util.register_exclusion(__file__)

_MARK = Primitive("floe_opt_level")
_MARK.def_impl(lambda value, member: value)
_MARK.def_abstract_eval(lambda value, member: value)
ad.deflinear2(_MARK, lambda cotangent, _, member: [_MARK.bind(cotangent, member=member)])
batching.defvectorized(_MARK)
# A cached lowering would be built in a function of its own.
mlir.register_lowering(_MARK, _lower, cacheable=False)
