//! Scalar arithmetic with StableHLO's semantics, spelled in `arith` and `math`.
//!
//! Penguin defines what upstream leaves undefined (integer division by zero and its overflow, shifts by the width or
//! more, and floats beyond an integer type) as StableHLO does, so nothing here guards those.

mod base_two;
mod convert;
mod fma;
mod formulas;
mod ops;
mod special;

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use floe_hlo::Direction;
use floe_mlir::{Attribute, Builder, Type, Value};

pub use self::{convert::at_least_f32, ops::compute};

/// A value in a loop body. Operators on it build ops where its builder points.
#[derive(Clone, Copy)]
pub struct Scalar<'c> {
    b: Builder<'c>,
    pub value: Value<'c>,
    /// The HLO element type. It has the signedness that the type of `value` lacks.
    ty: Type<'c>,
}

impl<'c> Scalar<'c> {
    pub fn new(b: Builder<'c>, value: Value<'c>, ty: Type<'c>) -> Self {
        Self { b, value, ty }
    }

    pub fn from_bits(b: Builder<'c>, ty: Type<'c>, bits: u64) -> Self {
        Self::new(b, b.constant(Attribute::from_bits(ty.signless(), bits)), ty)
    }

    /// A constant of this scalar's integer type.
    pub fn int(self, value: i64) -> Self {
        Self::from_bits(self.b, self.ty, value as u64)
    }

    /// A constant of this scalar's float type.
    fn float(self, value: f64) -> Self {
        Self { value: self.b.float(self.ty, value), ..self }
    }

    pub fn width(self) -> u32 {
        self.ty.bit_width().expect("a scalar is an integer or a float")
    }

    /// Whether this is an unsigned integer or a boolean.
    pub fn is_unsigned(self) -> bool {
        self.ty.is_unsigned() || self.ty.is_bool()
    }

    pub fn max(self, other: Self) -> Self {
        self.binary(self.by_kind(["arith.maximumf", "arith.maxsi", "arith.maxui", "arith.ori"]), other)
    }

    pub fn min(self, other: Self) -> Self {
        self.binary(self.by_kind(["arith.minimumf", "arith.minsi", "arith.minui", "arith.andi"]), other)
    }

    /// A NaN satisfies only [`Direction::Ne`].
    pub fn compare(self, direction: Direction, other: Self) -> Self {
        // The numbers of `arith`'s predicates for floats, signed and unsigned integers.
        let [float, signed, unsigned] = match direction {
            Direction::Eq => [1, 0, 0],
            Direction::Ne => [13, 1, 1],
            Direction::Lt => [4, 2, 6],
            Direction::Le => [5, 3, 7],
            Direction::Gt => [2, 4, 8],
            Direction::Ge => [3, 5, 9],
        };
        let context = self.b.context();
        let predicate = Attribute::i64(context, self.by_kind([float, signed, unsigned, unsigned]));
        let op = self.b.op(if self.ty.is_float() { "arith.cmpf" } else { "arith.cmpi" });
        let ty = Type::integer(context, 1);
        Self::new(
            self.b,
            op.operands([self.value, other.value]).attribute("predicate", predicate).result(ty).value(),
            ty,
        )
    }

    fn select(self, on_true: Self, on_false: Self) -> Self {
        self.build("arith.select", &[on_true, on_false], on_true.ty)
    }

    /// Chooses for floats, signed integers, unsigned integers or booleans, in that order.
    fn by_kind<T>(self, [float, signed, unsigned, boolean]: [T; 4]) -> T {
        match self.ty {
            ty if ty.is_float() => float,
            ty if ty.is_bool() => boolean,
            ty if ty.is_unsigned() => unsigned,
            _ => signed,
        }
    }

    fn unary(self, name: &str) -> Self {
        self.build(name, &[], self.ty)
    }

    fn binary(self, name: &str, other: Self) -> Self {
        self.build(name, &[other], self.ty)
    }

    fn build(self, name: &str, others: &[Self], ty: Type<'c>) -> Self {
        let op = self.b.op(name).operand(self.value).operands(others.iter().map(|other| other.value));
        Self::new(self.b, op.result(ty.signless()).value(), ty)
    }
}

/// Implements operators from the `arith` op for each kind of scalar, in the order of [`Scalar::by_kind`].
macro_rules! operators {
    ($($operator:ident::$method:ident = $names:expr;)*) => {$(
        impl $operator for Scalar<'_> {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                self.binary(&format!("arith.{}", self.by_kind($names)), other)
            }
        }
    )*};
}

operators! {
    Add::add = ["addf", "addi", "addi", "ori"];
    Sub::sub = ["subf", "subi", "subi", "subi"];
    Mul::mul = ["mulf", "muli", "muli", "andi"];
    Div::div = ["divf", "divsi", "divui", "divui"];
    Rem::rem = ["remf", "remsi", "remui", "remui"];
    BitAnd::bitand = ["andi"; 4];
    BitOr::bitor = ["ori"; 4];
    BitXor::bitxor = ["xori"; 4];
    Shl::shl = ["shli"; 4];
    // Always a logical shift.
    Shr::shr = ["shrui"; 4];
}

impl Neg for Scalar<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        if self.ty.is_float() { self.unary("arith.negf") } else { self.int(0) - self }
    }
}

impl Not for Scalar<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self ^ self.int(-1)
    }
}
