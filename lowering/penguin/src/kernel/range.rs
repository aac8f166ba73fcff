//! The values that each integer node can take.
//!
//! Vector and Scalar compute in fp32, so they are exact only to 2^24. Most integers in a model are indices far below
//! that, and a range proves it.

use floe_isa::DType;

use super::{BOOL, Expr, Graph, NodeId, Operator};

/// Inclusive, and in the signed reading of the bits. Products of 32-bit ends only need to be known as too large, so
/// `f64` serves.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub low: f64,
    pub high: f64,
}

impl Range {
    pub fn of_type(dtype: DType) -> Self {
        let half = 2f64.powi(8 * dtype.bytes() as i32 - 1);
        match dtype {
            BOOL => Self { low: 0.0, high: 1.0 },
            _ if dtype.is_float() => Self { low: f64::NEG_INFINITY, high: f64::INFINITY },
            _ => Self { low: -half, high: half - 1.0 },
        }
    }

    /// For the bits of an integer type, read as unsigned.
    pub fn of_unsigned(dtype: DType) -> Self {
        Self { low: 0.0, high: 2f64.powi(8 * dtype.bytes() as i32) - 1.0 }
    }

    pub fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    pub fn ends(self) -> (f64, f64) {
        (self.low, self.high)
    }

    pub fn within(self, outer: Self) -> bool {
        self.low >= outer.low && self.high <= outer.high
    }

    /// Whether fp32 holds every value, and tells each from any other 32-bit integer.
    pub fn is_small(self) -> bool {
        self.magnitude() < f64::from(1 << 24)
    }

    pub fn is_natural(self) -> bool {
        self.low >= 0.0
    }

    /// The range of `operation`, for one that takes its extremes at the corners.
    fn corners(self, other: Self, operation: impl Fn(f64, f64) -> f64) -> Self {
        let values = [self.low, self.high].map(|left| [other.low, other.high].map(|right| operation(left, right)));
        let fold = |pick: fn(f64, f64) -> f64| values.into_iter().flatten().reduce(pick).unwrap_or_default();
        Self { low: fold(f64::min), high: fold(f64::max) }
    }

    /// The range of `operator`'s result before it wraps around, where that is known. `from` is its operand's type.
    fn unwrapped(operator: Operator, from: DType, operands: &[Self]) -> Option<Self> {
        use Operator::*;
        let natural = operands.iter().all(|range| range.is_natural());
        Some(match (operator, operands) {
            (AddI, &[a, b]) => a.corners(b, |a, b| a + b),
            (SubI, &[a, b]) => a.corners(b, |a, b| a - b),
            (MulI, &[a, b]) => a.corners(b, |a, b| a * b),
            (MaxSI, &[a, b]) => a.corners(b, f64::max),
            (MinSI, &[a, b]) => a.corners(b, f64::min),
            (MaxUI, &[a, b]) if natural => a.corners(b, f64::max),
            (MinUI | AndI, &[a, b]) if natural => Self { low: 0.0, high: a.high.min(b.high) },
            (MinUI | AndI, &[a, b]) if a.is_natural() || b.is_natural() => {
                Self { low: 0.0, high: if a.is_natural() { a.high } else { b.high } }
            }
            (Select, &[_, a, b]) => Self { low: a.low.min(b.low), high: a.high.max(b.high) },
            (OrI | XOrI, &[a, b]) if natural => {
                Self { low: 0.0, high: (a.high.max(b.high) as u64 + 1).next_power_of_two() as f64 - 1.0 }
            }
            (ShLI, &[a, b]) if natural && b.high < 32.0 => Self { low: 0.0, high: a.high * b.high.exp2() },
            (ShRUI | ShRSI, &[a, b]) if a.is_natural() || operator == ShRUI => {
                let high = if a.is_natural() { a.high } else { Self::of_unsigned(from).high };
                Self { low: 0.0, high: (high / b.low.max(0.0).exp2()).floor() }
            }
            (DivSI | DivUI, &[a, b]) if b.low > 0.0 && (natural || operator == DivSI) => {
                a.corners(b, |a, b| (a / b).trunc())
            }
            (RemSI, &[a, b]) if b.low > 0.0 => Self { low: a.low.clamp(1.0 - b.high, 0.0), high: b.high - 1.0 },
            (RemUI, &[_, b]) if b.low > 0.0 => Self { low: 0.0, high: b.high - 1.0 },
            (ExtSI | TruncI, &[a]) => a,
            (ExtUI, &[a]) if natural => a,
            (ExtUI, _) => Self::of_unsigned(from),
            _ => return None,
        })
    }
}

pub struct Ranges(Vec<Range>);

impl Ranges {
    pub fn of(graph: &Graph<Operator>) -> Self {
        let mut ranges = Self(Vec::with_capacity(graph.size()));
        for (id, node) in graph.nodes() {
            let whole = Range::of_type(node.dtype);
            let known = match &node.expr {
                Expr::Constant(_) => graph.as_constant(id).map(|value| Range { low: value, high: value }),
                Expr::Index(linear) => {
                    let (low, high) = linear.bounds(&graph.extents);
                    Some(Range { low: low as f64, high: high as f64 })
                }
                Expr::Apply(operator, operands) => ranges.unwrapped(graph, *operator, operands),
                _ => None,
            };
            ranges.0.push(known.filter(|range| !node.dtype.is_float() && range.within(whole)).unwrap_or(whole));
        }
        ranges
    }

    pub fn at(&self, node: NodeId) -> Range {
        self.0[node.index()]
    }

    pub fn unwrapped(&self, graph: &Graph<Operator>, operator: Operator, operands: &[NodeId]) -> Option<Range> {
        Range::unwrapped(
            operator,
            graph[operands[0]].dtype,
            &operands.iter().map(|&operand| self.at(operand)).collect::<Vec<_>>(),
        )
    }
}
