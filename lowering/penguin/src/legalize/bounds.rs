//! Bounds on floats that are never negative. An activation may take a value that is known to lie within its range.

use floe_isa::DType;

use crate::kernel::{Expr, Graph, NodeId, Operator, Source};

/// The value is from `least` to `greatest`, unless it is infinite or NaN. It is never below zero.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub least: f64,
    pub greatest: f64,
}

const ANY: Bounds = Bounds { least: 0.0, greatest: f32::MAX as f64 };
/// Divisors are short expressions, and a shared operand would otherwise be visited once for each path to it.
const DEEPEST: u32 = 6;

impl Graph<Operator> {
    pub(super) fn bounds(&self, node: NodeId) -> Option<Bounds> {
        self.bounds_within(node, DEEPEST)
    }

    fn bounds_within(&self, node: NodeId, depth: u32) -> Option<Bounds> {
        use Operator::*;
        let of = |operand: NodeId| self.bounds_within(operand, depth.checked_sub(1)?);
        let (least, greatest) = match &self[node].expr {
            Expr::Constant(_) => self.as_constant(node).filter(|&value| value >= 0.0).map(|value| (value, value))?,
            Expr::Load(Source::Local(local), _) => return of(self[*local].expr.operands()[0]),
            Expr::Apply(operator, operands) => match (operator, &operands[..]) {
                (Exp | AbsF, _) => return Some(ANY),
                (MulF, [a, b]) if a == b => return Some(ANY),
                (ExtF | TruncF, &[x]) => of(x).map(|x| (x.least, x.greatest))?,
                (Sqrt, &[x]) => of(x).or(Some(ANY)).map(|x| (x.least.sqrt(), x.greatest.sqrt()))?,
                (AddF, &[a, b]) => of(a).zip(of(b)).map(|(a, b)| (a.least + b.least, a.greatest + b.greatest))?,
                (MaximumF, &[a, b]) => (of(a).or(of(b))?.least.max(of(b).map_or(0.0, |b| b.least)), ANY.greatest),
                _ => return None,
            },
            _ => return None,
        };
        // Rounding is monotonic, and a value may also stay wider than its type.
        let dtype = self[node].dtype;
        let rounded = |bound: f64| f64::from(dtype.decode(dtype.encode(bound as f32)));
        let greatest = greatest.max(rounded(greatest)).min(ANY.greatest);
        matches!(dtype, DType::F32 | DType::BF16 | DType::F16)
            .then(|| Bounds { least: least.min(rounded(least)), greatest })
    }
}
