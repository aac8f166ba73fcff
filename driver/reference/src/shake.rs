//! Puts roundings back into a program whose floats have been widened to `f64`.
//!
//! The exact program keeps only those that a compile must keep too. A shaken one has them all, but a result that its
//! type cannot hold first moves by a random few units of roundoff, so that its runs show what a change of rounding can
//! do. Equal results move alike. One that needs no rounding stays, unless it is a quotient that nothing decides by.

use floe_mlir::{Attribute, Builder, FloatKind, Op, Type, TypeKind, Value};
use floe_penguin::AnyOp;

use crate::seen::Seen;

/// The most units of roundoff that a result moves by. The errors are then about 4 times those of rounding to nearest.
const UNITS: f64 = 3.0;
/// Odd, with evenly mixed bits: 2^64 over the golden ratio.
const MIXER: i64 = 0x9e37_79b9_7f4a_7c15_u64 as i64;

/// The numbers of `arith.cmpf`'s predicates.
#[derive(Clone, Copy)]
enum Test {
    Equal = 1,
    Less = 4,
    Unordered = 14,
}

/// An op that rounds its result, and the type that it rounded to before it was widened.
pub struct Rounding<'c> {
    op: Op<'c>,
    ty: Type<'c>,
    is_asked_for: bool,
    must_overflow: bool,
    may_use_reciprocal: bool,
}

impl<'c> Rounding<'c> {
    pub fn of(op: Op<'c>, seen: &Seen<'c>) -> Option<Self> {
        let ty = op.results().next()?.ty();
        if !rounds(op) || !ty.is_float() || ty.bit_width() == Some(64) {
            return None;
        }
        let is_asked_for = seen.rounded.contains(&op.result(0));
        let must_overflow = ty.kind() == TypeKind::Float(FloatKind::F16) && seen.tested.contains(&op.result(0));
        let may_use_reciprocal = op.name() == "arith.divf" && !seen.deciding.contains(&op.result(0));
        Some(Self { op, ty, is_asked_for, must_overflow, may_use_reciprocal })
    }

    /// Without a seed, the program is to be exact.
    pub fn restore(&self, seed: Option<u64>) {
        if self.is_asked_for {
            rewrite(self.op, |b, x| self.round(b, x));
        } else if let Some(seed) = seed {
            rewrite(self.op, |b, x| self.shake(b, x, seed));
        } else if self.must_overflow {
            rewrite(self.op, |b, x| {
                let rounded = self.round(b, x);
                select(b, is_finite(b, rounded), x, rounded)
            });
        }
    }

    fn shake(&self, b: Builder<'c>, x: Value<'c>, seed: u64) -> Value<'c> {
        let step = binary(b, "arith.mulf", noise(b, x, seed), b.float(x.ty(), UNITS * roundoff(self.ty)));
        let mut moved = binary(b, "arith.mulf", x, binary(b, "arith.addf", step, b.float(x.ty(), 1.0)));
        if !self.may_use_reciprocal {
            moved = select(b, compare(b, Test::Equal, self.round(b, x), x), x, moved);
        }
        // A running total that is rounded stops growing, which a blocked sum's does not.
        if is_in_combiner(self.op) {
            return moved;
        }
        let rounded = self.round(b, moved);
        // The run in the program's own types shows an overflow. This one measures what a wider value gives.
        if self.must_overflow { rounded } else { select(b, is_finite(b, rounded), rounded, moved) }
    }

    fn round(&self, b: Builder<'c>, x: Value<'c>) -> Value<'c> {
        unary(b, "arith.extf", unary(b, "arith.truncf", x, self.ty), x.ty())
    }
}

pub fn rounds(op: Op<'_>) -> bool {
    match op.name() {
        "arith.addf" | "arith.subf" | "arith.mulf" | "arith.divf" => true,
        "arith.truncf" | "arith.sitofp" | "arith.uitofp" => true,
        "math.absf" | "math.copysign" => false,
        _ => op.dialect() == "math",
    }
}

/// Makes a product with zero be zero, whatever the other factor: a compile may skip it.
pub fn let_zero_absorb(product: Op<'_>) {
    let factors = [0, 1].map(|side| product.operand(side));
    rewrite(product, |b, x| {
        let zero = b.float(x.ty(), 0.0);
        let [left, right] = factors.map(|factor| compare(b, Test::Equal, factor, zero));
        let is_skipped =
            binary(b, "arith.andi", binary(b, "arith.ori", left, right), compare(b, Test::Unordered, x, x));
        select(b, is_skipped, zero, x)
    });
}

/// Gives the users of `op` what `change` makes of its result.
fn rewrite<'c>(op: Op<'c>, change: impl FnOnce(Builder<'c>, Value<'c>) -> Value<'c>) {
    let uses = op.result(0).uses();
    let b = Builder::after(op);
    let changed = change(b, op.result(0));
    uses.into_iter().for_each(|each| each.user.set_operand(each.index, changed));
}

fn is_in_combiner(op: Op<'_>) -> bool {
    let Some(parent) = op.parent() else { return false };
    let folds = matches!(AnyOp::cast(parent), Some(AnyOp::Reduce(_) | AnyOp::Scan(_)));
    folds && parent.regions().next_back().map(|combiner| combiner.block()) == op.block()
}

/// A conversion to fp8 is always done, and only to nearest, so it is not shaken.
fn roundoff(ty: Type<'_>) -> f64 {
    match ty.kind() {
        TypeKind::Float(FloatKind::F32) => 2f64.powi(-24),
        TypeKind::Float(FloatKind::F16) => 2f64.powi(-11),
        TypeKind::Float(FloatKind::BF16) => 2f64.powi(-8),
        _ => 0.0,
    }
}

/// A hash of `x` and the seed, as a float from -1 to 1.
fn noise<'c>(b: Builder<'c>, x: Value<'c>, seed: u64) -> Value<'c> {
    let word = Type::integer(b.context(), 64);
    let salt = b.int(word, (seed as i64).wrapping_mul(MIXER));
    let mut hash = binary(b, "arith.xori", unary(b, "arith.bitcast", x, word), salt);
    for _ in 0..2 {
        let folded = binary(b, "arith.xori", hash, binary(b, "arith.shrui", hash, b.int(word, 32)));
        hash = binary(b, "arith.muli", folded, b.int(word, MIXER));
    }
    binary(b, "arith.mulf", unary(b, "arith.sitofp", hash, x.ty()), b.float(x.ty(), 2f64.powi(-63)))
}

fn is_finite<'c>(b: Builder<'c>, x: Value<'c>) -> Value<'c> {
    compare(b, Test::Less, unary(b, "math.absf", x, x.ty()), b.float(x.ty(), f64::INFINITY))
}

fn compare<'c>(b: Builder<'c>, test: Test, x: Value<'c>, y: Value<'c>) -> Value<'c> {
    let op = b.op("arith.cmpf").operands([x, y]).attribute("predicate", Attribute::i64(b.context(), test as i64));
    op.result(Type::integer(b.context(), 1)).value()
}

fn select<'c>(b: Builder<'c>, condition: Value<'c>, x: Value<'c>, y: Value<'c>) -> Value<'c> {
    b.op("arith.select").operands([condition, x, y]).result(x.ty()).value()
}

pub fn unary<'c>(b: Builder<'c>, name: &str, x: Value<'c>, to: Type<'c>) -> Value<'c> {
    b.op(name).operand(x).result(to).value()
}

pub fn binary<'c>(b: Builder<'c>, name: &str, x: Value<'c>, y: Value<'c>) -> Value<'c> {
    b.op(name).operands([x, y]).result(x.ty()).value()
}
