//! Building HLO as formulas: `(x * 0.5 + y).unary("tanh")` builds the ops that it spells.

mod regions;
mod shape;

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

use floe_hlo::{Direction, complex_of, is_complex, part_of};
use floe_mlir::{Attribute, Builder, Dense, FloatKind, Op, OpBuilder, Type, TypeKind, Value};

pub use self::regions::{Combiner, branch, padding_attribute, repeat, repeat_while, vectorize};

/// An HLO tensor, and the place where ops on it are built.
///
/// An op on several tensors is built at the innermost of their places. So the body of a loop may use tensors from
/// outside it, and what does not depend on the loop stays outside.
#[derive(Clone, Copy)]
pub struct Tensor<'c> {
    b: Builder<'c>,
    pub value: Value<'c>,
}

/// The second operand of an elementwise op: a tensor of the same shape, one of rank 0, or a number.
pub trait Operand<'c> {
    fn shaped_like(self, other: Tensor<'c>) -> Tensor<'c>;
}

impl<'c> Operand<'c> for Tensor<'c> {
    fn shaped_like(self, other: Self) -> Self {
        if self.rank() == 0 { self.broadcast(&other.shape(), &[]) } else { self }
    }
}

impl<'c> Operand<'c> for f64 {
    fn shaped_like(self, other: Tensor<'c>) -> Tensor<'c> {
        other.like(self)
    }
}

impl<'c> Operand<'c> for i64 {
    fn shaped_like(self, other: Tensor<'c>) -> Tensor<'c> {
        if other.element().is_integer() {
            Tensor::splat(other.b, &other.shape(), Attribute::from_bits(other.element(), self as u64))
        } else {
            other.like(self as f64)
        }
    }
}

/// Making tensors.
impl<'c> Tensor<'c> {
    pub fn new(b: Builder<'c>, value: Value<'c>) -> Self {
        Self { b, value }
    }

    /// An operand of `op`, to build the replacement of `op` from.
    pub fn operand(op: Op<'c>, index: usize) -> Self {
        Self::new(Builder::before(op), op.operand(index))
    }

    pub fn operands(op: Op<'c>) -> Vec<Self> {
        (0..op.operand_count()).map(|index| Self::operand(op, index)).collect()
    }

    pub fn constant(b: Builder<'c>, elements: Dense<'c>) -> Self {
        Self::new(b, b.op("stablehlo.constant").attribute("value", elements.attribute()).result(elements.ty()).value())
    }

    pub fn splat(b: Builder<'c>, shape: &[i64], value: Attribute<'c>) -> Self {
        Self::constant(b, Dense::splat(Type::tensor(shape, value.ty().expect("a number has a type")), value))
    }

    /// A tensor of any element type whose elements are all `value`.
    pub fn full(b: Builder<'c>, ty: Type<'c>, value: f64) -> Self {
        if is_complex(ty) {
            return Self::full(b, part_of(ty), value).complex(Self::full(b, part_of(ty), 0.0));
        }
        let element = ty.element();
        let value = if element.is_float() {
            Attribute::float(element, value)
        } else {
            Attribute::from_bits(element, value as i64 as u64)
        };
        Self::splat(b, &ty.shape(), value)
    }

    /// A constant of this tensor's type.
    pub fn like(self, value: f64) -> Self {
        Self::full(self.b, self.ty(), value)
    }

    /// A constant in row-major order, to compute with this tensor: of `f64` if this is, and otherwise of `f32`.
    pub fn table(self, shape: &[i64], values: impl IntoIterator<Item = f64>) -> Self {
        let part = part_of(self.element());
        let (element, bytes): (_, Vec<u8>) = match part.kind() {
            TypeKind::Float(FloatKind::F64) => (part, values.into_iter().flat_map(f64::to_le_bytes).collect()),
            _ => (self.f32(), values.into_iter().flat_map(|value| (value as f32).to_le_bytes()).collect()),
        };
        Self::constant(self.b, Dense::new(Type::tensor(shape, element), &bytes))
    }

    /// A constant list of integers.
    pub fn list(b: Builder<'c>, element: Type<'c>, values: &[i64]) -> Self {
        let width = element.byte_width().expect("the elements are integers");
        let bytes: Vec<u8> = values.iter().flat_map(|value| value.to_le_bytes().into_iter().take(width)).collect();
        Self::constant(b, Dense::new(Type::tensor(&[values.len() as i64], element), &bytes))
    }

    pub fn iota(b: Builder<'c>, ty: Type<'c>, dim: usize) -> Self {
        let dim = Attribute::i64(b.context(), dim as i64);
        Self::new(b, b.op("stablehlo.iota").attribute("iota_dimension", dim).result(ty).value())
    }

    /// The index of each of this tensor's elements along `dim`.
    pub fn indices(self, dim: usize, element: Type<'c>) -> Self {
        Self::iota(self.b, Type::tensor(&self.shape(), element), dim)
    }

    /// Builds an op on this tensor and `others`. `finish` adds its attributes.
    pub fn build<'n>(
        self,
        name: &'n str,
        others: &[Self],
        result: Type<'c>,
        finish: impl FnOnce(OpBuilder<'c, 'n>) -> OpBuilder<'c, 'n>,
    ) -> Self {
        let b = self.innermost(others);
        Self::new(b, finish(b.op(name).operand(self.value).operands(values(others)).result(result)).value())
    }

    /// Builds a copy of `op`, with these operands and another type of result.
    pub fn copy_op(op: Op<'c>, operands: &[Self], result: Type<'c>) -> Self {
        operands[0].build(op.name(), &operands[1..], result, |copy| copy.attributes(op.attributes()))
    }

    fn innermost(self, others: &[Self]) -> Builder<'c> {
        let depth = |b: &Builder| b.block().parent().ancestors().count();
        others.iter().map(|other| other.b).fold(self.b, |best, b| if depth(&b) > depth(&best) { b } else { best })
    }
}

pub fn values<'c>(tensors: &[Tensor<'c>]) -> Vec<Value<'c>> {
    tensors.iter().map(|tensor| tensor.value).collect()
}

/// Types.
impl<'c> Tensor<'c> {
    pub fn builder(self) -> Builder<'c> {
        self.b
    }

    pub fn ty(self) -> Type<'c> {
        self.value.ty()
    }

    pub fn element(self) -> Type<'c> {
        self.ty().element()
    }

    pub fn shape(self) -> Vec<i64> {
        self.ty().shape()
    }

    pub fn rank(self) -> usize {
        self.ty().rank()
    }

    pub fn size(self, dim: usize) -> i64 {
        self.shape()[dim]
    }

    /// The bits of an element, which must not be complex.
    pub fn width(self) -> u32 {
        self.element().bit_width().expect("the elements are integers or floats")
    }

    pub fn f32(self) -> Type<'c> {
        Type::float(self.b.context(), FloatKind::F32)
    }

    pub fn signed(self, width: u32) -> Type<'c> {
        Type::integer(self.b.context(), width)
    }

    pub fn unsigned(self, width: u32) -> Type<'c> {
        Type::unsigned(self.b.context(), width)
    }

    /// The type to count up to `limit` in. The engines compute in `f32`, which is exact up to 2^24.
    pub fn counter(self, limit: i64) -> Type<'c> {
        if limit <= 1 << 24 { self.f32() } else { self.signed(64) }
    }

    fn with_element(self, element: Type<'c>) -> Type<'c> {
        Type::tensor(&self.shape(), element)
    }

    fn parse(self, attribute: &str) -> Attribute<'c> {
        Attribute::parse(self.b.context(), attribute).unwrap_or_else(|| panic!("`{attribute}` does not parse"))
    }
}

/// Elementwise ops.
impl<'c> Tensor<'c> {
    /// An op of `stablehlo`, or with its dialect's name one of `chlo`.
    pub fn unary(self, name: &str) -> Self {
        self.elementwise(name, &[], self.element())
    }

    pub fn binary(self, name: &str, other: impl Operand<'c>) -> Self {
        self.elementwise(name, &[other.shaped_like(self)], self.element())
    }

    pub fn elementwise(self, name: &str, others: &[Self], element: Type<'c>) -> Self {
        let name = if name.contains('.') { name.to_owned() } else { format!("stablehlo.{name}") };
        self.build(&name, others, self.with_element(element), |op| op)
    }

    pub fn max(self, other: impl Operand<'c>) -> Self {
        self.binary("maximum", other)
    }

    pub fn min(self, other: impl Operand<'c>) -> Self {
        self.binary("minimum", other)
    }

    pub fn abs(self) -> Self {
        self.elementwise("abs", &[], part_of(self.element()))
    }

    pub fn compare(self, direction: Direction, other: impl Operand<'c>) -> Self {
        let direction = self.parse(&format!("#stablehlo<comparison_direction {}>", direction.name()));
        self.build("stablehlo.compare", &[other.shaped_like(self)], self.with_element(self.signed(1)), |op| {
            op.attribute("comparison_direction", direction)
        })
    }

    pub fn compare_in_total_order(self, direction: Direction, other: Self) -> Self {
        let compared = self.compare(direction, other);
        let op = compared.value.defining_op().expect("a comparison was just built");
        op.set_attribute("compare_type", self.parse("#stablehlo<comparison_type TOTALORDER>"));
        compared
    }

    /// The zeros are equal, and the NaNs are equal and greatest.
    pub fn compare_in_weak_order(self, direction: Direction, other: Self) -> Self {
        let key = |x: Self| x.is_nan().select(x.like(f64::NAN), x.compare(Direction::Eq, 0.0).select(x.like(0.0), x));
        key(self).compare_in_total_order(direction, key(other))
    }

    pub fn is_nan(self) -> Self {
        self.compare(Direction::Ne, self)
    }

    /// `on_true` where this holds, and `on_false` elsewhere.
    pub fn select(self, on_true: Self, on_false: impl Operand<'c>) -> Self {
        self.build("stablehlo.select", &[on_true, on_false.shaped_like(on_true)], on_true.ty(), |op| op)
    }

    pub fn convert(self, element: Type<'c>) -> Self {
        if element == self.element() { self } else { self.elementwise("convert", &[], element) }
    }

    /// Converts narrower floats to `f32`.
    pub fn widen(self) -> Self {
        if self.element().is_float() && self.width() < 32 { self.convert(self.f32()) } else { self }
    }

    /// Where the widths differ, the pieces of a wide element are a last dimension.
    pub fn bitcast(self, element: Type<'c>) -> Self {
        let (mut shape, width) = (self.shape(), element.bit_width().expect("the elements are integers or floats"));
        if width < self.width() {
            shape.push((self.width() / width).into());
        } else if width > self.width() {
            shape.pop();
        }
        self.build("stablehlo.bitcast_convert", &[], Type::tensor(&shape, element), |op| op)
    }

    pub fn complex(self, imaginary: Self) -> Self {
        self.elementwise("complex", &[imaginary], complex_of(self.element()))
    }

    pub fn real(self) -> Self {
        if is_complex(self.ty()) { self.elementwise("real", &[], part_of(self.element())) } else { self }
    }

    pub fn imag(self) -> Self {
        if is_complex(self.ty()) { self.elementwise("imag", &[], part_of(self.element())) } else { self.like(0.0) }
    }

    pub fn conjugate(self) -> Self {
        if is_complex(self.ty()) { self.real().complex(-self.imag()) } else { self }
    }
}

macro_rules! operators {
    ($($operator:ident::$method:ident = $name:literal;)*) => {$(
        impl<'c, T: Operand<'c>> $operator<T> for Tensor<'c> {
            type Output = Self;

            fn $method(self, other: T) -> Self {
                self.binary($name, other)
            }
        }
    )*};
}

operators! {
    Add::add = "add";
    Sub::sub = "subtract";
    Mul::mul = "multiply";
    Div::div = "divide";
    Rem::rem = "remainder";
    BitAnd::bitand = "and";
    BitOr::bitor = "or";
    BitXor::bitxor = "xor";
    Shl::shl = "shift_left";
    Shr::shr = "shift_right_logical";
}

impl Neg for Tensor<'_> {
    type Output = Self;

    fn neg(self) -> Self {
        self.unary("negate")
    }
}

impl Not for Tensor<'_> {
    type Output = Self;

    fn not(self) -> Self {
        self.unary("not")
    }
}
