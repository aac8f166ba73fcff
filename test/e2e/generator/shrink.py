"""Makes a failing recipe smaller, greedily. Each edit is tried once, so that a failure costs a few dozen runs."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from generator.recipe import Recipe

SIMPLE_EXTENTS = [1, 2, 3, 33, 129]


def shrink(recipe: Recipe, still_fails: Callable[[Recipe], bool]) -> Recipe:
    def first_failing(candidates: Iterable[Recipe]) -> Recipe:
        return next(filter(still_fails, candidates), recipe)

    recipe = first_failing(replace(recipe, steps=steps) for steps in range(1, recipe.steps))
    recipe = first_failing([replace(recipe, one_output=True)])
    if recipe.opt_level:
        recipe = first_failing([replace(recipe, opt_level=None)])
    for flag in recipe.flags:
        recipe = first_failing([replace(recipe, flags=tuple(kept for kept in recipe.flags if kept != flag))])
    for step in reversed(range(recipe.steps - 1)):
        recipe = first_failing([replace(recipe, cut=recipe.cut | {step})])
    for place, extent in enumerate(recipe.extents):
        before, after = recipe.extents[:place], recipe.extents[place + 1 :]
        recipe = first_failing(
            replace(recipe, extents=(*before, less, *after)) for less in SIMPLE_EXTENTS if less < extent
        )
    return recipe
