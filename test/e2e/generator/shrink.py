"""Makes a failing recipe smaller, greedily. Each edit is tried once, so that a failure costs a few dozen runs."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import takewhile

from generator.recipe import Machine, Recipe

SIMPLE_EXTENTS = [1, 2, 3, 33, 129]
FEWER_ELEMENTS = [1 << 8, 1 << 12, 1 << 16, 1 << 19]


def shrink(recipe: Recipe, still_fails: Callable[[Recipe], bool]) -> Recipe:
    def first_failing(candidates: Iterable[Recipe]) -> Recipe:
        return next(filter(still_fails, candidates), recipe)

    recipe = first_failing(replace(recipe, steps=steps) for steps in range(1, recipe.steps))
    recipe = first_failing([replace(recipe, one_output=True)])
    recipe = first_failing(replace(recipe, mesh=mesh) for mesh in [(), (2,)] if mesh < recipe.mesh)
    recipe = first_failing([replace(recipe, donates=False)] * recipe.donates)
    recipe = first_failing(
        replace(recipe, opt_levels=recipe.opt_levels[:kept]) for kept in range(len(recipe.opt_levels))
    )
    simpler_machines = takewhile(lambda machine: machine is not recipe.machine, Machine)
    recipe = first_failing(replace(recipe, machine=machine) for machine in simpler_machines)
    for flag in recipe.flags:
        recipe = first_failing([replace(recipe, flags=tuple(kept for kept in recipe.flags if kept != flag))])
    for step in reversed(range(recipe.steps - 1)):
        recipe = first_failing([replace(recipe, cut=recipe.cut | {step})])
    recipe = first_failing(replace(recipe, elements=fewer) for fewer in FEWER_ELEMENTS if fewer < recipe.elements)
    for place, extent in enumerate(recipe.extents):
        before, after = recipe.extents[:place], recipe.extents[place + 1 :]
        recipe = first_failing(
            replace(recipe, extents=(*before, less, *after)) for less in SIMPLE_EXTENTS if less < extent
        )
    return recipe
