"""Steps that take a program to the edges of floating point, where the rules of docs/numerics.md decide the result.

A step gives a finite value for the next steps, as any op does. What it provokes goes straight to the program's outputs,
in a form that every legal rounding agrees on.
"""

from generator.hazards import non_finite, own_reductions, quotients, roundings, softmaxes
from generator.ops import Apply
from generator.recipe import Hazard

STEPS: dict[Hazard, Apply] = {
    Hazard.OWN_REDUCTION: own_reductions.meet_own_reduction,
    Hazard.TIES: own_reductions.break_ties,
    Hazard.WHOLE_QUOTIENT: quotients.observe_whole_quotient,
    Hazard.DIVISION_ALONE: quotients.divide_alone,
    Hazard.ASKED_ROUNDING: roundings.round_on_request,
    Hazard.OVERFLOW: roundings.look_for_overflow,
    Hazard.MASKED_SOFTMAX: softmaxes.mask_softmax,
    Hazard.DISTANT_PEAK: softmaxes.normalise_under_one_peak,
    Hazard.SPREAD: non_finite.carry_non_finite,
    Hazard.SCATTER: non_finite.scatter_non_finite,
}
