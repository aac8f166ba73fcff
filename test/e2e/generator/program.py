"""Turns a recipe into StableHLO and inputs."""

import re
from dataclasses import dataclass, replace

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun
from jax.interpreters.partial_eval import dce_jaxpr

from generator import control, elementwise, movement, reductions  # noqa: F401 (they fill the table of ops)
from generator.builder import Builder, Value
from generator.ops import apply_any
from generator.recipe import Recipe


@dataclass(frozen=True)
class Program:
    text: str
    inputs: list[np.ndarray]
    # For each output.
    tolerances: list[float]


def build(recipe: Recipe) -> Program:
    tolerances: list[float] = []

    def trace(b: Builder) -> list[jax.Array]:
        outputs = _steps(b)
        tolerances[:] = [output.tolerance for output in outputs]
        return [output.array for output in outputs]

    with jax.enable_x64(any(name.endswith("64") for name in recipe.dtypes)):
        first = Builder(recipe, None)
        jax.eval_shape(lambda: trace(first))
        types = [jax.ShapeDtypeStruct(given.shape, given.dtype) for given in first.inputs]
        traced = jax.make_jaxpr(lambda *arguments: trace(Builder(recipe, arguments)))(*types)
        live, is_used = dce_jaxpr(traced.jaxpr, True)
        inputs = [given.sample() for given, used in zip(first.inputs, is_used, strict=True) if used]
        text = jax.jit(jaxpr_as_fun(ClosedJaxpr(live, traced.consts)), keep_unused=True).lower(*inputs).as_text()
    if recipe.opt_level:
        text = re.sub(r"(@main\(.*) \{$", rf'\1 attributes {{opt_level = "{recipe.opt_level}"}} {{', text, flags=re.M)
    return Program(text, inputs, tolerances)


def _steps(b: Builder) -> list[Value]:
    for step in range(b.recipe.steps):
        b.start_step()
        x = b.earlier(lambda _: True) if b.chance(0.9) else None
        x = x or b.input(b.shape(b.choose([0, 1, 2, 2, 2, 2, 3, 3, 4])), b.dtype())
        result = apply_any(b, x)
        while b.recipe.extremes and result.tolerance:
            result = apply_any(b, x)
        if step in b.recipe.cut:
            # It keeps its tolerance, since that decides which ops may follow.
            result = replace(result, array=b.input(result.shape, result.dtype).array)
        b.results.append(result)
    if b.recipe.one_output:
        return b.results[-1:]
    # A result that is both used and returned must survive the fusion of its users.
    return [result for step, result in enumerate(b.results) if step not in b.used or b.chance(0.15)]
