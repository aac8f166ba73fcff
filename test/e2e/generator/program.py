"""Turns a recipe into StableHLO and inputs."""

import re
import warnings
from dataclasses import dataclass, replace
from typing import Any

import jax
import numpy as np
from jax.extend.core import ClosedJaxpr, jaxpr_as_fun
from jax.interpreters.partial_eval import dce_jaxpr

# They fill the table of ops.
from generator import (  # noqa: F401
    aliases,
    complex_numbers,
    control,
    custom_calls,
    elementwise,
    masks,
    movement,
    numerical,
    products,
    reductions,
)
from generator.builder import ARGUMENT, Builder, Value
from generator.hazards import STEPS
from generator.ops import apply_any
from generator.recipe import Recipe
from generator.sharding import sharded_text
from generator.spelling import respell


@dataclass(frozen=True)
class Program:
    text: str
    # The same program in the ops that JAX prints, for XLA.
    plain_text: str
    inputs: list[np.ndarray]
    # For each output.
    dtypes: list[np.dtype[Any]]
    tolerances: list[float]
    # The plain program with shardings, if the recipe has a mesh.
    sharded_text: str | None

    @property
    def operators(self) -> set[str]:
        """As `floe list-operators` names them."""
        ops = re.findall(r'[ "\n]((?:stablehlo|chlo|sdy)\.[\w-]+)', self.text)
        calls = re.findall(r'custom_call @"?([\w.-]+)', self.text)
        return {*ops, *(f"stablehlo.custom_call @{target}" for target in calls)}


def build(recipe: Recipe) -> Program:
    outputs: list[Value] = []

    def trace() -> list[jax.Array]:
        outputs.extend(_steps(Builder(recipe)))
        return [output.array for output in outputs]

    with jax.enable_x64(recipe.is_wide):
        traced = jax.make_jaxpr(trace)()
        live, _ = dce_jaxpr(traced.jaxpr, True)
        arguments = [equation for equation in live.eqns if equation.primitive is ARGUMENT]
        inputs = [argument.params["given"].sample() for argument in arguments]
        function = live.replace(
            invars=[argument.outvars[0] for argument in arguments],
            eqns=[equation for equation in live.eqns if equation.primitive is not ARGUMENT],
            debug_info=live.debug_info.with_unknown_names(),
        )
        donated = range(len(inputs) * recipe.donates)
        whole = jaxpr_as_fun(ClosedJaxpr(function, traced.consts))
        jitted = jax.jit(whole, donate_argnums=donated, keep_unused=True)
        # JAX warns of each donated input that no output can take the place of.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            text = jitted.lower(*inputs).as_text()
            sharded = sharded_text(whole, inputs, recipe) if recipe.mesh else None
    dtypes, tolerances = [output.dtype for output in outputs], [output.tolerance for output in outputs]
    return Program(_with_opt_levels(respell(text), recipe), text, inputs, dtypes, tolerances, sharded)


def _with_opt_levels(text: str, recipe: Recipe) -> str:
    levels = iter(recipe.opt_levels)

    def attributed(header: re.Match[str]) -> str:
        level = next(levels, None)
        return f'{header[1]} attributes {{opt_level = "{level}"}} {{' if level else header[0]

    return re.sub(r"(func\.func .*) \{$", attributed, text, flags=re.MULTILINE)


def _steps(b: Builder) -> list[Value]:
    shown: list[Value] = []
    for step in range(b.recipe.steps):
        b.start_step()
        x = b.earlier(lambda _: True) if b.chance(0.9) else None
        x = x or b.input(b.shape(), b.dtype())
        hazard = b.recipe.hazard if step in b.recipe.hazard_steps else None
        result = STEPS[hazard](b, x) if hazard else apply_any(b, x)
        while b.recipe.extremes and result.tolerance:
            result = apply_any(b, x)
        if step in b.recipe.cut:
            # It keeps its tolerance, since that decides which ops may follow.
            result = replace(result, array=b.input(result.shape, result.dtype).array)
        elif step == b.recipe.steps - 1 or not b.recipe.one_output:
            shown += result.shown
        b.results.append(replace(result, shown=()))
    if b.recipe.one_output:
        return shown or b.results[-1:]
    # A result that is both used and returned must survive the fusion of its users.
    return shown + [result for step, result in enumerate(b.results) if step not in b.used or b.chance(0.15)]
