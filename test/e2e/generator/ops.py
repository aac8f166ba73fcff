"""The table of the ops that programs are made of. The modules beside this one fill it, a family each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from generator.builder import Builder, Value

Function = Callable[..., Any]
Apply = Callable[[Builder, Value], Value]
Condition = Callable[[Value], bool]


@dataclass(frozen=True)
class Op:
    apply: Apply
    conditions: tuple[Condition, ...]
    weight: float
    # Whether the result has the operand's shape and type, so that a loop can carry it.
    keeps_type: bool

    def accepts(self, x: Value) -> bool:
        return all(condition(x) for condition in self.conditions)


OPS: dict[str, Op] = {}


def op(*conditions: Condition, weight: float = 1, keeps_type: bool = False) -> Callable[[Apply], Apply]:
    def register(apply: Apply) -> Apply:
        OPS[apply.__name__] = Op(apply, conditions, weight, keeps_type)
        return apply

    return register


def apply_any(b: Builder, x: Value, *, keep_type: bool = False) -> Value:
    options = [op for _, op in sorted(OPS.items()) if op.accepts(x) and (op.keeps_type or not keep_type)]
    return b.rng.choices(options, [op.weight for op in options])[0].apply(b, x)


def exact(x: Value) -> bool:
    return x.tolerance == 0


def filled(x: Value) -> bool:
    return 0 not in x.shape


def fp8(x: Value) -> bool:
    return x.is_float and x.dtype.itemsize == 1


def complex_valued(x: Value) -> bool:
    return x.dtype.kind == "c"


def real(x: Value) -> bool:
    """A float that is wide enough to compute with."""
    return x.is_float and not fp8(x) and not complex_valued(x)


def precise(x: Value) -> bool:
    return real(x) and x.dtype.itemsize >= 4


def integer(x: Value) -> bool:
    return x.dtype.kind in "iu"


def bits(x: Value) -> bool:
    return not x.is_float


def number(x: Value) -> bool:
    return real(x) or integer(x)


def summable(x: Value) -> bool:
    return number(x) or complex_valued(x)


def ordered(x: Value) -> bool:
    return number(x) or fp8(x)


def rank(least: int, most: int = 5) -> Condition:
    return lambda x: least <= x.rank <= most
