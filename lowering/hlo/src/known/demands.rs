//! Which floats must keep their last places.
//!
//! A last place matters only where something magnifies it: a floor, a comparison, a test for finiteness, or a barrier
//! by which the program asks for the rounding. Each of those makes a *demand* of its operands, which flows backwards
//! through conversions, data movement, control flow, calls and elementwise arithmetic. It stops at sums of several
//! terms, whose last places depend on their order anyway.

use floe_hlo::{chlo, stablehlo::AnyOp};
use floe_mlir::{Attribute, FloatKind, Op, Type, TypeKind, Value};
use rustc_hash::FxHashMap;

use super::{Sources, splat};
use crate::regions::{is_elementwise, sole_op};

/// What the users of a float need of it. Any demand has a 16-bit value rounded, so that it overflows where it should.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Demand {
    /// It is a result of its own even in `f32`, and no step inside a larger function.
    pub stands_alone: bool,
    /// If it is a quotient, it is correctly rounded.
    pub exact_quotient: bool,
}

impl Demand {
    const ROUNDED: Self = Self { stands_alone: false, exact_quotient: false };
    const BARRIER: Self = Self { stands_alone: true, ..Self::ROUNDED };
    const EXACT: Self = Self { exact_quotient: true, ..Self::ROUNDED };

    fn with(self, other: Self) -> Self {
        Self {
            stands_alone: self.stands_alone || other.stands_alone,
            exact_quotient: self.exact_quotient || other.exact_quotient,
        }
    }
}

pub struct Demands<'c>(FxHashMap<Value<'c>, Demand>);

impl<'c> Demands<'c> {
    pub fn of(module: Op<'c>) -> Self {
        let mut pending = Vec::new();
        let is_division_alone = module.walk().filter(|&op| is_arithmetic(op)).all(is_division);
        for op in module.walk() {
            if let Some(demand) = demand_of(op) {
                pending.extend(op.operands().map(|operand| (operand, demand)));
            }
            if is_division_alone && is_division(op) {
                pending.push((op.result(0), Demand::EXACT));
            }
        }

        let handovers = handovers(module);
        let mut demands = FxHashMap::default();
        while let Some((value, demand)) = pending.pop() {
            let known = demands.get(&value).copied();
            let demand = known.map_or(demand, |known| demand.with(known));
            if !value.ty().element().is_float() || known == Some(demand) {
                continue;
            }
            demands.insert(value, demand);
            pending.extend(handovers.get(value).into_iter().map(|source| (source, demand)));
            let Some(op) = value.defining_op() else { continue };
            if keeps_values(op) || picks_a_term(op) {
                pending.extend(op.operands().map(|operand| (operand, demand)));
            } else if is_elementwise(op) {
                pending.extend(op.operands().map(|operand| (operand, Demand { stands_alone: false, ..demand })));
            }
        }
        Self(demands)
    }

    pub fn on(&self, value: Value<'c>) -> Option<Demand> {
        self.0.get(&value).copied()
    }
}

/// What `op` itself needs of its operands.
fn demand_of(op: Op<'_>) -> Option<Demand> {
    use AnyOp::*;
    if let Some(chlo::AnyOp::NextAfter(_)) = chlo::AnyOp::cast(op) {
        return Some(Demand::EXACT);
    }
    match AnyOp::cast(op)? {
        OptimizationBarrier(_) => Some(Demand::BARRIER),
        // `jax.checkpoint` uses this as a barrier.
        ReducePrecision(op) if op.mantissa_bits() >= mantissa_bits(op.operand().ty().element()) => {
            Some(Demand::BARRIER)
        }
        IsFinite(_) => Some(Demand::ROUNDED),
        Convert(op) if op.result().ty().element().is_float() => None,
        BitcastConvert(_) | Ceil(_) | Compare(_) | Convert(_) | Floor(_) | ReducePrecision(_) | Remainder(_)
        | RoundNearestAfz(_) | RoundNearestEven(_) | Sign(_) => Some(Demand::EXACT),
        _ => None,
    }
}

/// Whether each element of the result is an element of an operand, perhaps in another type.
#[rustfmt::skip]
fn keeps_values(op: Op<'_>) -> bool {
    use AnyOp::*;
    matches!(AnyOp::cast(op), Some(
        BroadcastInDim(_) | Clamp(_) | Concatenate(_) | Convert(_) | DynamicSlice(_) | DynamicUpdateSlice(_) | Gather(_)
        | Maximum(_) | Minimum(_) | Pad(_) | Reshape(_) | Reverse(_) | Select(_) | Slice(_) | Transpose(_)))
}

/// Whether `op` reduces, but may give one of its terms as it is. The middle end could then remove it.
fn picks_a_term(op: Op<'_>) -> bool {
    use AnyOp::*;
    let takes_extreme = || matches!(sole_op(op.region(0).block()), Some(Maximum(_) | Minimum(_)));
    match AnyOp::cast(op) {
        Some(Reduce(_)) => takes_extreme() || op.operand(0).ty().element_count() == op.result(0).ty().element_count(),
        Some(ReduceWindow(pool)) => takes_extreme() || pool.window_dimensions().iter().all(|&size| size == 1),
        Some(Convolution(_) | DotGeneral(_)) => {
            op.operands().any(|factor| splat(factor).and_then(Attribute::as_float) == Some(1.0))
        }
        _ => false,
    }
}

pub fn is_division(op: Op<'_>) -> bool {
    matches!(AnyOp::cast(op), Some(AnyOp::Divide(_)))
}

fn is_arithmetic(op: Op<'_>) -> bool {
    let is_product = matches!(AnyOp::cast(op), Some(AnyOp::Convolution(_) | AnyOp::DotGeneral(_)));
    (is_product || is_elementwise(op)) && !keeps_values(op) && op.result(0).ty().element().is_float()
}

/// The values that each value may be a copy of, where that is across a region or a call, or goes by position.
fn handovers(module: Op<'_>) -> Sources<'_> {
    use AnyOp::*;
    let mut sources = Sources::of(module);
    for op in module.walk() {
        let arguments = || op.body_block().arguments();
        match AnyOp::cast(op) {
            Some(Sort(_)) => {
                sources.add(op.results(), op.operands());
                sources.add(arguments(), op.operands().flat_map(|input| [input; 2]));
            }
            Some(Scatter(scatter)) => {
                sources.add(op.results(), op.body_block().terminator().operands());
                sources.add(op.results(), scatter.inputs());
                sources.add(arguments(), [scatter.inputs(), scatter.updates()].concat());
            }
            // A combiner may compare, as that of an `argmax` does.
            Some(Reduce(_) | ReduceWindow(_)) => {
                sources.add(arguments(), op.operands().take(op.result_count()).cycle())
            }
            _ => {}
        }
    }
    sources
}

/// The bits of a float type's significand, without the leading one.
pub fn mantissa_bits(ty: Type<'_>) -> i64 {
    let TypeKind::Float(kind) = ty.kind() else { unreachable!("{ty} is not a float") };
    match kind {
        FloatKind::F8E5M2 => 2,
        FloatKind::F8E4M3 | FloatKind::F8E4M3FN => 3,
        FloatKind::F8E3M4 => 4,
        FloatKind::BF16 => 7,
        FloatKind::F16 | FloatKind::TF32 => 10,
        FloatKind::F32 => 23,
        FloatKind::F64 => 52,
    }
}
