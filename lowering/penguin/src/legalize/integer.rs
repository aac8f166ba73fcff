//! Exact integer operations on engines that compute in fp32.
//!
//! Each takes the plain fp32 instruction when ranges prove it exact, and otherwise GpSimd or bit operations.

use floe_isa::{ActivationFunction, AluOp, DType};
use floe_penguin::FastMath;

use super::{Legalizer, Native};
use crate::kernel::range::Range;
use crate::kernel::{BOOL, Expr, IntPredicate, NodeId, Operator, Reduction, Relation};

impl Relation {
    pub(super) fn alu(self) -> AluOp {
        match self {
            Self::Equal => AluOp::Equal,
            Self::NotEqual => AluOp::NotEqual,
            Self::Less => AluOp::Less,
            Self::LessEqual => AluOp::LessEqual,
            Self::Greater => AluOp::Greater,
            Self::GreaterEqual => AluOp::GreaterEqual,
        }
    }
}

fn unsigned_type(dtype: DType) -> DType {
    DType::unsigned(dtype.bytes()).expect("the engines' types are 1, 2 or 4 bytes wide")
}

impl Legalizer<'_> {
    /// Lowers `operator` if it is about integers, and leaves any other.
    pub(super) fn integer(&mut self, node: NodeId, operator: Operator, operands: &[NodeId]) -> Option<NodeId> {
        use Operator::*;
        let dtype = self.source[node].dtype;
        Some(match (operator, operands) {
            (AndI | MinUI | MulI, &[a, b]) if dtype == BOOL => self.plain(AluOp::LogicalAnd, a, b, BOOL),
            (OrI | MaxUI, &[a, b]) if dtype == BOOL => self.plain(AluOp::LogicalOr, a, b, BOOL),
            (XOrI | AddI | SubI, &[a, b]) if dtype == BOOL => self.plain(AluOp::LogicalXor, a, b, BOOL),
            (AddI, &[a, b]) => self.arithmetic(operator, AluOp::Add, [a, b]),
            (SubI, &[a, b]) => self.arithmetic(operator, AluOp::Subtract, [a, b]),
            (MulI, &[a, b]) => self.arithmetic(operator, AluOp::Multiply, [a, b]),
            (DivSI | DivUI | RemSI | RemUI, &[a, b]) => {
                let result = self.whole_division(operator, [a, b]);
                self.wrapped(result, dtype)
            }
            (AndI, &[a, b]) => self.bitwise(AluOp::BitwiseAnd, a, b),
            (OrI, &[a, b]) => self.bitwise(AluOp::BitwiseOr, a, b),
            (XOrI, &[a, b]) => self.bitwise(AluOp::BitwiseXor, a, b),
            (ShLI | ShRUI | ShRSI, &[a, amount]) => self.shift(operator, a, amount),
            (CmpI(predicate), &[a, b]) => self.compare(predicate, a, b),
            (MaxSI | MinSI, _) if self.ranges.at(node).is_small() => self.extreme_through_fp32(node),
            (MaxSI | MinSI | MaxUI | MinUI, &[a, b]) => {
                let relation = if matches!(operator, MaxSI | MaxUI) { Relation::Greater } else { Relation::Less };
                let wins = self.compare(IntPredicate { relation, unsigned: matches!(operator, MaxUI | MinUI) }, a, b);
                let a = self.lower(a);
                let b = self.lower(b);
                self.out.select_as(wins, a, b, dtype)
            }
            (AbsI, &[a]) => {
                let a = self.lower(a);
                let negative = self.out.alu(AluOp::Less, a, 0.0);
                let negated = self.out.exact(AluOp::Subtract, 0, a);
                let magnitude = self.out.select_as(negative, negated, a, DType::I32);
                self.wrapped(magnitude, dtype)
            }
            (ExtSI, &[a]) => self.lower(a),
            (ExtUI, &[a]) => self.unsigned(a),
            (TruncI, &[a]) if self.ranges.at(a).within(Range::of_type(dtype)) => self.lower(a),
            (TruncI, &[a]) => {
                let a = self.lower(a);
                self.wrapped(a, dtype)
            }
            (SIToFP | UIToFP, &[a]) => {
                let a = if operator == SIToFP { self.lower(a) } else { self.unsigned(a) };
                self.out.cast(a, dtype)
            }
            (FPToUI, &[x]) => {
                let x = self.lower(x);
                let truncated = self.natural_part(x);
                self.out.view(truncated, unsigned_type(dtype), dtype)
            }
            (FPToSI, &[x]) => {
                let x = self.lower(x);
                let [magnitude, sign] = [ActivationFunction::Abs, ActivationFunction::Sign]
                    .map(|function| self.out.activation(function, x));
                let whole = self.natural_part(magnitude);
                let truncated = self.out.times(whole, sign);
                self.out.cast(truncated, dtype)
            }
            _ => return None,
        })
    }

    /// `x` rounded down, from 0 to 2^32. A cast saturates, but rounds to nearest.
    fn natural_part(&mut self, x: NodeId) -> NodeId {
        let nearest = self.out.cast(x, DType::U32);
        let went_up = self.out.alu(AluOp::Greater, nearest, x);
        self.out.minus(nearest, went_up)
    }

    /// bf16 holds each byte, and fp32 each product and any sum of so few that it stays within 2^24.
    pub(super) fn sum_of_byte_products(&mut self, reduction: &Reduction, factors: [NodeId; 2]) -> NodeId {
        let greatest: f64 = factors.iter().map(|&factor| self.ranges.at(factor).magnitude().max(1.0)).product();
        let terms = 1 << ((f64::from(1 << 24) / greatest) as u32).ilog2();
        let [a, b] = factors.map(|factor| {
            let byte = self.lower(factor);
            self.out.cast(byte, DType::BF16)
        });
        let product = self.out.times(a, b);
        self.out.set_fast_math(product, FastMath::CONTRACT);
        let arguments = [0, 1].map(|position| self.out.add(Expr::Argument(position), DType::I32));
        let sum = self.out.add(Expr::Apply(Native::WholeSum { terms }, arguments[..].into()), DType::I32);
        let [inits, bodies, combined] =
            [self.out.constant(0.0, DType::I32), product, sum].map(|node| [node][..].into());
        self.out.add(
            Expr::Reduce(Box::new(Reduction { axes: reduction.axes.clone(), inits, bodies, combined })),
            DType::I32,
        )
    }

    fn plain(&mut self, op: AluOp, a: NodeId, b: NodeId, dtype: DType) -> NodeId {
        let a = self.lower(a);
        let b = self.lower(b);
        self.out.alu_as(op, a, b, dtype)
    }

    fn bitwise(&mut self, op: AluOp, a: NodeId, b: NodeId) -> NodeId {
        let dtype = self.source[a].dtype;
        let [a, b] = [a, b].map(|side| self.stored(side));
        self.out.alu_as(op, a, b, dtype)
    }

    fn arithmetic(&mut self, operator: Operator, op: AluOp, operands: [NodeId; 2]) -> NodeId {
        let dtype = self.source[operands[0]].dtype;
        let range = self.ranges.unwrapped(self.source, operator, &operands).expect("arithmetic has a range");
        let is_exact = range.is_small() && operands.iter().all(|&operand| self.ranges.at(operand).is_small());
        let [a, b] = operands.map(|operand| self.lower(operand));
        let result = if is_exact { self.out.alu_as(op, a, b, DType::I32) } else { self.out.exact(op, a, b) };
        if range.within(Range::of_type(dtype)) { result } else { self.wrapped(result, dtype) }
    }

    /// The low bits of a 32-bit value, as a `dtype`.
    fn wrapped(&mut self, value: NodeId, dtype: DType) -> NodeId {
        let mask = match dtype {
            DType::I32 => return value,
            BOOL => 1,
            _ => (1 << (8 * dtype.bytes())) - 1,
        };
        let low = self.out.bits(AluOp::BitwiseAnd, value, mask);
        self.out.view(low, unsigned_type(dtype), dtype)
    }

    /// The value of `node`'s bits read as unsigned.
    pub(super) fn unsigned(&mut self, node: NodeId) -> NodeId {
        let value = self.lower(node);
        let dtype = self.source[node].dtype;
        if self.ranges.at(node).is_natural() { value } else { self.out.view(value, dtype, unsigned_type(dtype)) }
    }

    /// Rounding keeps order, so a small result of minima and maxima is exact even if some operand is not.
    fn extreme_through_fp32(&mut self, node: NodeId) -> NodeId {
        let (op, operands) = match self.source.as_apply(node) {
            Some((Operator::MaxSI, &[a, b])) => (AluOp::Maximum, [a, b]),
            Some((Operator::MinSI, &[a, b])) => (AluOp::Minimum, [a, b]),
            _ => return self.lower(node),
        };
        let [a, b] = operands.map(|operand| self.extreme_through_fp32(operand));
        self.out.alu_as(op, a, b, DType::I32)
    }

    fn compare(&mut self, predicate: IntPredicate, a: NodeId, b: NodeId) -> NodeId {
        let op = predicate.relation.alu();
        let is_small = |range: Range| range.is_small() && (range.is_natural() || !predicate.unsigned);
        let one_is_small = is_small(self.ranges.at(a)) || is_small(self.ranges.at(b));
        let is_narrow = self.source[a].dtype != DType::I32;
        if one_is_small || is_narrow {
            let [a, b] = [a, b].map(|side| if predicate.unsigned { self.unsigned(side) } else { self.lower(side) });
            return self.out.alu(op, a, b);
        }
        if matches!(predicate.relation, Relation::Equal | Relation::NotEqual) {
            let difference = self.bitwise(AluOp::BitwiseXor, a, b);
            return self.out.alu(op, difference, 0.0);
        }
        // The top 24 bits subtract exactly, and so do the low 8. Their sum may round, but keeps its sign.
        let reading = if predicate.unsigned { DType::U32 } else { DType::I32 };
        let [high_a, high_b] = [a, b].map(|side| self.masked(side, !0xff, reading));
        // A constant at the right end of its 256 leaves nothing for the low bits to decide.
        let ends = match predicate.relation {
            Relation::Less | Relation::GreaterEqual => [(a, 0xff), (b, 0)],
            _ => [(a, 0), (b, 0xff)],
        };
        if ends.iter().any(|&(side, end)| self.source.as_constant(side).is_some_and(|it| it as i64 & 0xff == end)) {
            return self.out.alu(op, high_a, high_b);
        }
        let [low_a, low_b] = [a, b].map(|side| self.masked(side, 0xff, DType::I32));
        let [high, low] = [self.out.minus(high_a, high_b), self.out.minus(low_a, low_b)];
        let difference = self.out.plus(high, low);
        self.out.alu(op, difference, 0.0)
    }

    /// The bits of `word` that `mask` keeps, as a number of the type `reading`. They are few enough for fp32.
    fn masked(&mut self, word: NodeId, mask: i32, reading: DType) -> NodeId {
        if let Some(constant) = self.source.as_constant(word) {
            return self.out.constant(reading.decode((constant as i64 as i32 & mask) as u32).into(), DType::F32);
        }
        let word = self.lower(word);
        let part = self.out.bits(AluOp::BitwiseAnd, word, mask);
        self.out.view(part, DType::I32, reading)
    }

    fn shift(&mut self, operator: Operator, operand: NodeId, amount: NodeId) -> NodeId {
        let dtype = self.source[operand].dtype;
        let width = 8.0 * dtype.bytes() as f64;
        let is_inside = self.ranges.at(amount).within(Range { low: 0.0, high: width - 1.0 });
        if is_inside && operator == Operator::ShRUI && dtype != BOOL {
            return self.bitwise(AluOp::RightShift, operand, amount);
        }
        let too_far = (!is_inside).then(|| {
            let amount = self.unsigned(amount);
            self.out.alu(AluOp::GreaterEqual, amount, width)
        });
        let value = if operator == Operator::ShRUI && dtype != DType::I32 {
            self.unsigned(operand)
        } else {
            self.lower(operand)
        };
        let amount = self.lower(amount);
        let shifted = |out: &mut crate::kernel::Graph<Native>, op, value| {
            let result = out.bits(op, value, amount);
            too_far.map_or(result, |too_far| out.select_as(too_far, 0, result, DType::I32))
        };
        if operator == Operator::ShRSI {
            // The only right shift is logical. Inverting a negative value before and after brings in ones.
            let negative = self.out.alu(AluOp::Less, value, 0.0);
            let sign = self.out.alu_as(AluOp::Multiply, negative, -1.0, DType::I32);
            let natural = self.out.bits(AluOp::BitwiseXor, value, sign);
            let result = shifted(&mut self.out, AluOp::RightShift, natural);
            return self.out.bits(AluOp::BitwiseXor, result, sign);
        }
        let op = if operator == Operator::ShLI { AluOp::LeftShift } else { AluOp::RightShift };
        let result = shifted(&mut self.out, op, value);
        self.wrapped(result, dtype)
    }
}
