//! The operators that the engines have, and a shorthand for building graphs of them.

use floe_isa::{ActivationFunction, AluOp, DType};

use crate::kernel::{BOOL, Expr, Graph, Linear, NodeId};

/// In a graph of these, a node's type is only how its value is stored. It may be wider than penguin's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Native {
    /// On Vector: through fp32, or for a bitwise operator on the bits of operands of one type.
    Alu(AluOp),
    /// On GpSimd: exact and wrapping on 32-bit integers, or `power` or `rsqrt`.
    Simd(AluOp),
    Activation(ActivationFunction),
    Reciprocal,
    /// Through fp32, rounding to nearest even and saturating.
    Cast,
    /// The same bytes as another type. It costs nothing.
    View,
    /// A predicate, and two operands of the result's type.
    Select,
    /// An index, a float, and the constant that replaces it where the index is negative.
    Mask,
    /// An index along one short axis, the operand where that is not negative, and the operand elsewhere.
    Choice,
    /// As [`Operator::Recurrence`](crate::kernel::Operator::Recurrence).
    Recurrence,
    /// The combiner of a matmul of integers. Tensor adds up to `terms` products exactly, and GpSimd adds those sums.
    WholeSum {
        terms: u32,
    },
}

/// An operand: a node, or a number that becomes a constant.
pub trait Term: Copy {
    fn node(self, graph: &mut Graph<Native>) -> NodeId;
}

impl Term for NodeId {
    fn node(self, _: &mut Graph<Native>) -> NodeId {
        self
    }
}

impl Term for f64 {
    fn node(self, graph: &mut Graph<Native>) -> NodeId {
        graph.constant(self, DType::F32)
    }
}

impl Term for i32 {
    fn node(self, graph: &mut Graph<Native>) -> NodeId {
        graph.constant(self.into(), DType::I32)
    }
}

impl Graph<Native> {
    fn native(&mut self, operator: Native, operands: &[NodeId], dtype: DType) -> NodeId {
        self.add(Expr::Apply(operator, operands.into()), dtype)
    }

    pub fn alu_as(&mut self, op: AluOp, left: impl Term, right: impl Term, dtype: DType) -> NodeId {
        let operands = [left.node(self), right.node(self)];
        self.native(Native::Alu(op), &operands, dtype)
    }

    /// An fp32 operation, or a comparison.
    pub fn alu(&mut self, op: AluOp, left: impl Term, right: impl Term) -> NodeId {
        self.alu_as(op, left, right, if op.is_comparison() { BOOL } else { DType::F32 })
    }

    pub fn plus(&mut self, left: impl Term, right: impl Term) -> NodeId {
        self.alu(AluOp::Add, left, right)
    }

    pub fn minus(&mut self, left: impl Term, right: impl Term) -> NodeId {
        self.alu(AluOp::Subtract, left, right)
    }

    pub fn times(&mut self, left: impl Term, right: impl Term) -> NodeId {
        self.alu(AluOp::Multiply, left, right)
    }

    /// `x * scale + bias`, which selection makes one instruction.
    pub fn affine(&mut self, x: NodeId, scale: f64, bias: f64) -> NodeId {
        let scaled = self.times(x, scale);
        self.plus(scaled, bias)
    }

    /// A bitwise operation on 32-bit integers.
    pub fn bits(&mut self, op: AluOp, left: impl Term, right: impl Term) -> NodeId {
        let operands = [self.word(left), self.word(right)];
        self.native(Native::Alu(op), &operands, DType::I32)
    }

    /// Wrapping arithmetic on 32-bit integers.
    pub fn exact(&mut self, op: AluOp, left: impl Term, right: impl Term) -> NodeId {
        let operands = [self.word(left), self.word(right)];
        self.native(Native::Simd(op), &operands, DType::I32)
    }

    pub fn power(&mut self, base: NodeId, exponent: NodeId) -> NodeId {
        self.native(Native::Simd(AluOp::Power), &[base, exponent], DType::F32)
    }

    /// Unlike the activation, this is right for every input and needs no table.
    pub fn rsqrt(&mut self, x: NodeId) -> NodeId {
        self.native(Native::Simd(AluOp::Rsqrt), &[x], DType::F32)
    }

    pub fn activation(&mut self, function: ActivationFunction, x: NodeId) -> NodeId {
        self.native(Native::Activation(function), &[x], DType::F32)
    }

    pub fn reciprocal(&mut self, x: NodeId) -> NodeId {
        self.native(Native::Reciprocal, &[x], DType::F32)
    }

    pub fn select_as(&mut self, predicate: NodeId, chosen: impl Term, other: impl Term, dtype: DType) -> NodeId {
        let operands = [self.cast(predicate, BOOL), self.cast(chosen, dtype), self.cast(other, dtype)];
        self.scaled_predicate(operands, dtype).unwrap_or_else(|| self.native(Native::Select, &operands, dtype))
    }

    /// A choice between two constants as one instruction in place of two slow ones, if that gives both bit for bit.
    fn scaled_predicate(&mut self, [predicate, chosen, other]: [NodeId; 3], dtype: DType) -> Option<NodeId> {
        let (chosen, other) = (self.as_constant(chosen)?, self.as_constant(other)?);
        let step = (chosen - other) as f32;
        let gives = |bit: f32, wanted: f64| f64::from(bit * step + other as f32).to_bits() == wanted.to_bits();
        if !step.is_finite() || !gives(1.0, chosen) || !gives(0.0, other) {
            return None;
        }
        if f64::from(0.0 * step).to_bits() == other.to_bits() {
            return Some(self.alu_as(AluOp::Multiply, predicate, f64::from(step), dtype));
        }
        let scaled = self.times(predicate, f64::from(step));
        Some(self.alu_as(AluOp::Add, scaled, other, dtype))
    }

    /// A [`Native::Mask`] or a [`Native::Choice`].
    pub fn by_position(&mut self, operator: Native, test: Linear, sides: [NodeId; 2], dtype: DType) -> NodeId {
        let operands =
            [self.add(Expr::Index(test), DType::I32), self.cast(sides[0], dtype), self.cast(sides[1], dtype)];
        self.native(operator, &operands, dtype)
    }

    pub fn select(&mut self, predicate: NodeId, chosen: impl Term, other: impl Term) -> NodeId {
        self.select_as(predicate, chosen, other, DType::F32)
    }

    pub fn cast(&mut self, x: impl Term, dtype: DType) -> NodeId {
        let x = x.node(self);
        match self.as_constant(x) {
            _ if self[x].dtype == dtype => x,
            Some(value) => self.constant(dtype.decode(dtype.encode(value as f32)).into(), dtype),
            None => self.native(Native::Cast, &[x], dtype),
        }
    }

    fn word(&mut self, x: impl Term) -> NodeId {
        self.cast(x, DType::I32)
    }

    /// The bytes that `x` has as a `from`, read as a `to`.
    pub fn view(&mut self, x: NodeId, from: DType, to: DType) -> NodeId {
        let stored = self.cast(x, from);
        if from == to { stored } else { self.native(Native::View, &[stored], to) }
    }
}
