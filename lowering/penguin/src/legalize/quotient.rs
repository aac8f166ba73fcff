//! Division of integers. A quotient in fp32 is nearly right, and GpSimd's exact remainder says by how much it is not.

use floe_isa::{ActivationFunction, AluOp, DType};

use super::{Legalizer, Native};
use crate::kernel::range::Range;
use crate::kernel::{Graph, NodeId, Operator};

/// With a dividend and a divisor below these, a product with the reciprocal is out by less than half of 1 / divisor.
const SHORT_DIVIDEND: f64 = (1 << 20) as f64;
const SHORT_DIVISOR: f64 = (1 << 19) as f64;
/// A quotient in fp32 that is scaled by this is never too great, and is right in its first 19 bits.
const SHORTFALL: f64 = 1.0 - 1.0 / (1 << 20) as f64;

/// An operand, in the reading of its operator.
#[derive(Clone, Copy)]
struct Side {
    /// For arithmetic in fp32, and for arithmetic on 32 bits.
    value: NodeId,
    word: NodeId,
    range: Range,
}

struct Division {
    quotient: NodeId,
    remainder: NodeId,
}

impl Legalizer<'_> {
    /// The result of one of the four operators of division, as a word. By zero, it is all ones or the dividend.
    pub(super) fn whole_division(&mut self, operator: Operator, operands: [NodeId; 2]) -> NodeId {
        let is_signed = matches!(operator, Operator::DivSI | Operator::RemSI);
        let [a, b] = operands.map(|operand| self.side(operand, is_signed));
        let is_short = b.range.within(Range { low: 1.0, high: SHORT_DIVISOR });
        let division = match self.out.as_constant(b.value).map(|divisor| divisor as u32) {
            Some(divisor) if b.range.low > 0.0 && divisor.is_power_of_two() && a.range.is_natural() => Division {
                quotient: self.out.bits(AluOp::RightShift, a.word, divisor.ilog2() as i32),
                remainder: self.out.bits(AluOp::BitwiseAnd, a.word, divisor as i32 - 1),
            },
            _ if is_short => self.out.by_short_divisor(a, b),
            _ => self.out.by_any_divisor(a, b),
        };
        if matches!(operator, Operator::DivSI | Operator::DivUI) { division.quotient } else { division.remainder }
    }

    fn side(&mut self, node: NodeId, is_signed: bool) -> Side {
        let (word, range, dtype) = (self.lower(node), self.ranges.at(node), self.source[node].dtype);
        if is_signed || range.is_natural() {
            return Side { value: word, word, range };
        }
        let value = self.unsigned(node);
        Side { value, word: if dtype == DType::I32 { word } else { value }, range: Range::of_unsigned(dtype) }
    }
}

impl Graph<Native> {
    fn by_short_divisor(&mut self, a: Side, b: Side) -> Division {
        let inverse = match self.as_constant(b.value) {
            Some(divisor) => self.constant((divisor.recip() as f32).into(), DType::F32),
            None => self.reciprocal(b.value),
        };
        // A first guess leaves a remainder that is short, but of either sign.
        let guess = (!a.range.within(Range { low: -SHORT_DIVIDEND, high: SHORT_DIVIDEND })).then(|| {
            let rough = self.times(a.value, inverse);
            self.view(rough, if a.range.is_natural() { DType::U32 } else { DType::I32 }, DType::I32)
        });
        let rest = guess.map_or(a.value, |guess| self.less_multiple(a.word, guess, b.word));

        // A cast rounds to nearest. Half a step each way makes that round towards the sign of the dividend's zero.
        let half = if a.range.is_natural() {
            self.constant(0.5, DType::F32)
        } else {
            let sign = self.activation(ActivationFunction::Sign, a.value);
            self.times(sign, 0.5)
        };
        let centred = self.plus(rest, half);
        let ratio = self.times(centred, inverse);
        let lowered = self.minus(ratio, half);
        let steps = self.cast(lowered, DType::I32);
        let covered = self.times(steps, b.value);
        Division {
            quotient: guess.map_or(steps, |guess| self.exact(AluOp::Add, guess, steps)),
            remainder: self.alu_as(AluOp::Subtract, rest, covered, DType::I32),
        }
    }

    /// Divides the magnitudes by two guesses from below, after which at most one divisor is left.
    fn by_any_divisor(&mut self, a: Side, b: Side) -> Division {
        let [a_is_negative, b_is_negative] =
            [a, b].map(|side| (!side.range.is_natural()).then(|| self.alu(AluOp::Less, side.value, 0.0)));
        let divisor = self.negated_if(b_is_negative, b.word);
        let divisor_value = self.view(divisor, DType::I32, DType::U32);
        let inverse = self.reciprocal(divisor_value);
        let inverse = self.times(inverse, SHORTFALL);

        let mut remainder = self.negated_if(a_is_negative, a.word);
        let guesses = [(); 2].map(|()| {
            let value = self.view(remainder, DType::I32, DType::U32);
            let rough = self.times(value, inverse);
            let lowered = self.plus(rough, -0.5);
            let guess = self.view(lowered, DType::U32, DType::I32);
            remainder = self.less_multiple(remainder, guess, divisor);
            guess
        });

        // The exact difference may wrap, but only where the rough one is far from zero.
        let exact = self.exact(AluOp::Subtract, remainder, divisor);
        let value = self.view(remainder, DType::I32, DType::U32);
        let rough = self.minus(value, divisor_value);
        let distance = self.activation(ActivationFunction::Abs, rough);
        let is_near = self.alu(AluOp::Less, distance, SHORT_DIVIDEND);
        let excess = self.select(is_near, exact, rough);
        let goes_once_more = self.alu(AluOp::GreaterEqual, excess, 0.0);
        let remainder = self.select_as(goes_once_more, exact, remainder, DType::I32);
        let later = self.alu_as(AluOp::Add, guesses[1], goes_once_more, DType::I32);
        let quotient = self.exact(AluOp::Add, guesses[0], later);

        let signs_differ =
            [a_is_negative, b_is_negative].into_iter().flatten().reduce(|a, b| self.alu(AluOp::NotEqual, a, b));
        let quotient = self.negated_if(signs_differ, quotient);
        let is_by_zero = self.alu(AluOp::Equal, b.value, 0.0);
        Division {
            quotient: self.select_as(is_by_zero, -1, quotient, DType::I32),
            remainder: self.negated_if(a_is_negative, remainder),
        }
    }

    /// `a - count × b`, wrapping.
    fn less_multiple(&mut self, a: NodeId, count: NodeId, b: NodeId) -> NodeId {
        let multiple = self.exact(AluOp::Multiply, count, b);
        self.exact(AluOp::Subtract, a, multiple)
    }

    fn negated_if(&mut self, condition: Option<NodeId>, word: NodeId) -> NodeId {
        let Some(condition) = condition else { return self.cast(word, DType::I32) };
        let negated = self.exact(AluOp::Subtract, 0, word);
        self.select_as(condition, negated, word, DType::I32)
    }
}
