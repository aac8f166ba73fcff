//! The least and the greatest value of an integer tensor, and with that which of its high bits are known.

use floe_hlo::{
    Direction,
    stablehlo::{AnyOp, CompareOp, WhileOp},
};
use floe_mlir::{Op, Type, Value};
use itertools::{Itertools, iproduct};

use super::{Known, Number, affine::is_view, deep};
use crate::regions::sole_op;

/// Inclusive, and in the reading of the tensor's type. Arithmetic saturates far beyond any type.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Range {
    pub low: i128,
    pub high: i128,
}

impl Range {
    pub const I32: Self = Self { low: i32::MIN as i128, high: i32::MAX as i128 };

    /// For an integer type, or a tensor of one.
    pub fn of_type(ty: Type<'_>) -> Self {
        let element = ty.element();
        let count = 1 << element.bit_width().expect("the elements are integers");
        let low = if element.is_unsigned() || element.is_bool() { 0 } else { -count / 2 };
        Self { low, high: low + count - 1 }
    }

    pub fn of_bounds((low, high): (i64, i64)) -> Self {
        Self { low: low.into(), high: high.into() }
    }

    pub fn only(value: i128) -> Self {
        Self { low: value, high: value }
    }

    pub fn is_inside(self, outer: Self) -> bool {
        self.low >= outer.low && self.high <= outer.high
    }

    pub fn is_natural(self) -> bool {
        self.low >= 0
    }

    fn union(self, other: Self) -> Self {
        Self { low: self.low.min(other.low), high: self.high.max(other.high) }
    }

    /// The range of `operation`, for one that takes its extremes at the corners.
    fn corners(self, other: Self, operation: fn(i128, i128) -> i128) -> Self {
        let corners = iproduct!([self.low, self.high], [other.low, other.high]);
        corners.map(|(a, b)| Self::only(operation(a, b))).reduce(Self::union).expect("there are corners")
    }

    /// The range of `self` plus up to `count` values of `term`.
    fn plus_up_to(self, count: i64, term: Self) -> Self {
        let terms = term.corners(Self::of_bounds((0, count)), i128::saturating_mul);
        self.corners(terms, i128::saturating_add)
    }

    /// All the numbers that need no more bits than these do.
    fn with_any_bits(self) -> Self {
        let limit = (self.high.max(!self.low) as u128 + 1).next_power_of_two() as i128;
        Self { low: if self.is_natural() { 0 } else { -limit }, high: limit - 1 }
    }
}

/// The value that a loop counts its trips with.
struct Counter {
    slot: usize,
    first: Range,
    step: i128,
    /// The furthest value for which the body runs.
    last: Range,
}

/// The trips of a loop of fixed length, and the value at `slot` that counts them.
#[derive(Clone, Copy)]
pub struct Trips {
    pub count: i128,
    pub slot: usize,
    pub first: i128,
    pub step: i128,
}

impl<'c> Known<'c> {
    /// For a tensor of integers.
    pub fn range(&mut self, value: Value<'c>) -> Range {
        if let Some(&known) = self.ranges.get(&value) {
            return known;
        }
        // A value that depends on itself, through a loop or a call, meets this.
        let whole = Range::of_type(value.ty());
        self.ranges.insert(value, whole);
        let found = deep(|| self.unwrapped_range(value)).filter(|range| range.is_inside(whole)).unwrap_or(whole);
        self.ranges.insert(value, found);
        found
    }

    /// How often the body of a loop runs, if its counter says.
    pub fn trips(&mut self, repeat: WhileOp<'c>) -> Option<Trips> {
        let Counter { slot, first, step, last } = self.counter(repeat)?;
        let is_fixed = first.low == first.high && last.low == last.high;
        let count = ((last.low - first.low + step) / step).max(0);
        // A counter that wraps around never passes its bound.
        let ends = Range::only(first.low + count * step).is_inside(Range::of_type(repeat.operand(slot).ty()));
        (is_fixed && ends).then_some(Trips { count, slot, first: first.low, step })
    }

    fn union_of(&mut self, values: impl IntoIterator<Item = Value<'c>>) -> Option<Range> {
        values.into_iter().map(|value| self.range(value)).reduce(Range::union)
    }

    fn unwrapped_range(&mut self, value: Value<'c>) -> Option<Range> {
        use AnyOp::*;
        if let Some(Number::Int(only)) = self.splat(value) {
            return Some(Range::only(only));
        }
        if let Some(range) = self.counter_range(value).or_else(|| self.union_of(self.sources.get(value))) {
            return Some(range);
        }
        let (op, position) = value.as_result()?;
        let any = AnyOp::cast(op)?;
        match any {
            Constant(constant) => {
                let read =
                    |bits: i64| if value.ty().element().is_unsigned() { (bits as u64).into() } else { bits.into() };
                constant.value().as_ints()?.into_iter().map(read).map(Range::only).reduce(Range::union)
            }
            Iota(iota) => Some(Range::of_bounds((0, (value.ty().shape()[iota.iota_dimension() as usize] - 1).max(0)))),
            ReplicaId(_) => Some(Range::of_bounds((0, floe_module::devices_of(op).ok()?.get() as i64 - 1))),
            // A gather from an empty tensor gives zeros.
            Gather(_) if op.operand(0).ty().element_count() == 0 => None,
            DynamicSlice(_) | Gather(_) => Some(self.range(op.operand(0))),
            Concatenate(_) | Pad(_) => self.union_of(op.operands()),
            DynamicUpdateSlice(_) => self.union_of(op.operands().take(2)),
            Select(_) => self.union_of(op.operands().skip(1)),
            Sort(_) => Some(self.range(op.operand(position))),
            _ if is_view(op) => Some(self.range(op.operand(0))),
            _ if op.operands().any(|operand| !operand.ty().element().is_integer()) => None,
            // On booleans a sum is an `or`, and a conversion is a test.
            _ if value.ty().element().is_bool() => None,
            Reduce(_) | ReduceWindow(_) | Scatter(_) => self.folded_range(op, any),
            DotGeneral(dot) => {
                let terms = dot.sides()[0].contracting.iter().map(|&dim| dot.lhs().ty().shape()[dim]).product();
                let product = self.range(dot.lhs()).corners(self.range(dot.rhs()), i128::saturating_mul);
                Some(Range::only(0).plus_up_to(terms, product))
            }
            _ => elementwise(any, &op.operands().map(|operand| self.range(operand)).collect_vec()),
        }
    }

    /// For an op that combines its first operand and its last. The range holds every partial result too.
    fn folded_range(&mut self, op: Op<'c>, any: AnyOp<'c>) -> Option<Range> {
        let block = op.body_block();
        if op.result_count() > 1 {
            return None;
        }
        let [first, last] = [0, op.operand_count() - 1].map(|position| self.range(op.operand(position)));
        if block.terminator().operand(0) == block.argument(1) {
            return Some(first.union(last));
        }
        match (sole_op(block)?, any) {
            (AnyOp::Maximum(_) | AnyOp::Minimum(_), _) => Some(first.union(last)),
            (AnyOp::Add(_), AnyOp::Scatter(_)) => Some(first.plus_up_to(op.operand(2).ty().element_count(), last)),
            (AnyOp::Add(_), AnyOp::Reduce(reduce)) => {
                let shape = op.operand(0).ty().shape();
                Some(last.plus_up_to(reduce.dimensions().iter().map(|&dim| shape[dim as usize]).product(), first))
            }
            // The initial value also pads the windows.
            (AnyOp::Add(_), AnyOp::ReduceWindow(pool)) => {
                let terms = pool.window_dimensions().into_iter().fold(1, i64::saturating_mul);
                Some(last.plus_up_to(terms, first.union(last)))
            }
            _ => None,
        }
    }

    /// The range of `value`, if it is a loop's counter.
    fn counter_range(&mut self, value: Value<'c>) -> Option<Range> {
        let (op, slot) = value.as_result().or(value.as_argument().map(|(block, slot)| (block.parent(), slot)))?;
        let repeat = WhileOp::cast(op)?;
        let Counter { first, step, last, .. } = self.counter(repeat).filter(|counter| counter.slot == slot)?;
        let furthest = if step > 0 { last.high.max(first.low) } else { last.low.min(first.high) };
        let in_body = Range::only(furthest).union(Range::only(if step > 0 { first.low } else { first.high }));
        let anywhere = first.union(in_body).union(Range::only(furthest + step));
        if !anywhere.is_inside(Range::of_type(value.ty())) {
            return None;
        }
        Some(if value == repeat.body().block().argument(slot) { in_body } else { anywhere })
    }

    /// Matches a loop that runs while one value, to which each trip adds a constant, is short of a bound.
    fn counter(&mut self, repeat: WhileOp<'c>) -> Option<Counter> {
        let (test, body) = (repeat.cond().block(), repeat.body().block());
        let compare = CompareOp::defining(test.terminator().operand(0))?;
        let (_, slot) = compare.lhs().as_argument().filter(|&(block, _)| block == test)?;
        let advance = body.terminator().operand(slot).defining_op()?;
        let sign = match AnyOp::cast(advance)? {
            AnyOp::Add(_) => 1,
            AnyOp::Subtract(_) => -1,
            _ => return None,
        };
        let Number::Int(amount) = self.splat(advance.operand(1))? else { return None };
        if advance.operand(0) != body.argument(slot) || compare.lhs().ty().element().is_bool() {
            return None;
        }
        let step = sign * amount;
        let short_by = match (compare.direction(), step.signum()) {
            (Direction::Lt, 1) | (Direction::Gt, -1) => step.signum(),
            (Direction::Le, 1) | (Direction::Ge, -1) => 0,
            _ => return None,
        };
        let last = self.range(compare.rhs()).corners(Range::only(short_by), i128::saturating_sub);
        Some(Counter { slot, first: self.range(repeat.operand(slot)), step, last })
    }
}

fn elementwise(op: AnyOp<'_>, operands: &[Range]) -> Option<Range> {
    use AnyOp::*;
    let shifts = Range { low: 0, high: 63 };
    Some(match (op, operands) {
        (Convert(_), &[a]) => a,
        (Negate(_), &[a]) => Range { low: -a.high, high: -a.low },
        (Not(_), &[a]) => Range { low: !a.high, high: !a.low },
        (Abs(_), &[a]) => Range { low: 0, high: a.high.max(-a.low) },
        (Sign(_), &[a]) => Range { low: a.low.signum(), high: a.high.signum() },
        (CountLeadingZeros(_) | Popcnt(_), _) => Range { low: 0, high: 64 },
        (Add(_), &[a, b]) => a.corners(b, i128::saturating_add),
        (Subtract(_), &[a, b]) => a.corners(b, i128::saturating_sub),
        (Multiply(_), &[a, b]) => a.corners(b, i128::saturating_mul),
        (Maximum(_), &[a, b]) => a.corners(b, i128::max),
        (Minimum(_), &[a, b]) => a.corners(b, i128::min),
        (Clamp(_), &[least, x, greatest]) => x.corners(least, i128::max).corners(greatest, i128::min),
        (Divide(_), &[a, b]) if b.low > 0 => a.corners(b, i128::saturating_div),
        // A division by zero gives all ones.
        (Divide(_), &[a, _]) => a.union(Range { low: -a.high, high: -a.low }).union(Range::only(-1)),
        (Remainder(_), &[a, b]) if b.low > 0 => {
            Range { low: a.low.clamp(1 - b.high, 0), high: a.high.clamp(0, b.high - 1) }
        }
        (Remainder(_), &[a, _]) => a.union(Range::only(0)),
        (And(_), &[a, b]) if a.is_natural() || b.is_natural() => {
            Range { low: 0, high: [a, b].iter().filter(|side| side.is_natural()).map(|side| side.high).min()? }
        }
        (And(_) | Or(_) | Xor(_), &[a, b]) => a.union(b).with_any_bits(),
        (ShiftLeft(_), &[a, b]) if b.is_inside(shifts) => a.corners(b, |a, b| a.saturating_mul(1 << b)),
        (ShiftRightLogical(_), &[a, b]) if a.is_natural() && b.is_inside(shifts) => a.corners(b, |a, b| a >> b),
        (ShiftRightLogical(_), &[a, _]) if a.is_natural() => a.union(Range::only(0)),
        // This one reads the top bit of an unsigned integer as a sign.
        (ShiftRightArithmetic(shift), &[a, b])
            if !shift.result().ty().element().is_unsigned() && b.is_inside(shifts) =>
        {
            a.corners(b, |a, b| a >> b)
        }
        _ => return None,
    })
}
