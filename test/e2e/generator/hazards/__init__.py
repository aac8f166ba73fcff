"""Steps that take a program to the edges of floating point, where the rules of docs/numerics.md decide the result, and
to the edges of what the compiler proves or builds from other ops.

A step gives a finite value for the next steps, as any op does. What it provokes goes straight to the program's outputs,
in a form that every legal rounding agrees on.
"""

from generator.hazards import (
    integers,
    layers,
    non_finite,
    orders,
    own_reductions,
    patterns,
    quotients,
    roundings,
    softmaxes,
    tables,
)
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
    Hazard.KNOWN_MASK: patterns.mask_by_pattern,
    Hazard.KNOWN_INDICES: patterns.gather_by_pattern,
    Hazard.SPELLED_FUNCTION: patterns.spell_function,
    Hazard.INTEGER_DIVISION: integers.divide,
    Hazard.BITS: integers.twiddle_bits,
    Hazard.WIDE_INTEGERS: integers.work_in_64_bits,
    Hazard.INTEGER_PRODUCT: integers.multiply_matrices,
    Hazard.THREEFRY: integers.draw_bits,
    Hazard.NIBBLES: integers.use_nibbles,
    Hazard.SORT: orders.sort_rows,
    Hazard.TOP_K: orders.take_largest,
    Hazard.TABLE: tables.update_table,
    Hazard.RECURRENCE: layers.run_recurrence,
    Hazard.EXPERTS: layers.route_to_experts,
    Hazard.QUANTISED: layers.dequantise,
    Hazard.INTERLEAVED: layers.interleave,
    Hazard.WINDOW: layers.slide_window,
    Hazard.SHORT_ROWS: layers.stream_short_rows,
}
