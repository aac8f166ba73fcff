//! Keeps a value the same in every place that computes it.
//!
//! Which roundings selection skips, and the order in which it adds, depend on the code around a node and on the plan.
//! Two copies of a node would therefore differ in their last places, and `t == max(t)` would match nothing. So what is
//! computed twice rounds at every step. A sum is computed twice only if it is a matmul that one instruction can add up,
//! and selection keeps to that instruction where the product has no `contract`.

use std::hash::Hash;

use floe_penguin::FastMath;

use super::{AxisSet, Graph, Kernel, NodeId, Operator, Reduction};

/// A reciprocal is the same wherever it is taken.
const REPEATABLE: FastMath = FastMath { afn: true, arcp: true, ..FastMath::NONE };
/// The terms that one matmul instruction adds, on every target.
const SHORT_SUM: i64 = 128;

impl<O: Clone + Eq + Hash> Graph<O> {
    /// Whether one instruction can add up all of a matmul's `reduction`.
    pub fn is_short_sum(&self, reduction: &Reduction) -> bool {
        matches!(reduction.axes[..], [axis] if self.extent(axis) <= SHORT_SUM)
    }
}

impl Kernel {
    /// The form in which every copy gives the same bits. `None` if a result depends on the order of a reduction.
    pub fn repeatable(&self) -> Option<Self> {
        let mut kernel = self.clone();
        kernel.make_repeatable(&self.roots())?;
        Some(kernel)
    }

    /// The same, for `roots` and what they need.
    pub(super) fn make_repeatable(&mut self, roots: &[NodeId]) -> Option<()> {
        let uses = self.graph.use_counts(roots);
        for (id, reduction) in self.reductions() {
            let has_floats = reduction.inits.iter().any(|&init| self.graph[init].dtype.is_float());
            let operator = self.graph.combining_operator(&reduction.combined);
            let is_extreme = matches!(operator, Some(Operator::MaximumF | Operator::MinimumF));
            let is_short_matmul = self.graph.is_short_sum(reduction) && self.matmuls().any(|(matmul, _)| matmul == id);
            if uses[id.index()] > 0 && has_floats && !is_extreme && !is_short_matmul {
                return None;
            }
        }
        let needed: Vec<_> = self.graph.nodes().map(|(id, _)| id).filter(|id| uses[id.index()] > 0).collect();
        needed.into_iter().for_each(|id| self.graph.restrict(id, REPEATABLE));
        Some(())
    }

    /// How many short sums of products may have copies elsewhere, and yet are no matmuls.
    pub(super) fn sums_that_may_differ(&self) -> usize {
        let may_differ = |&(id, reduction): &(NodeId, &Reduction)| {
            let term = reduction.bodies[0];
            matches!(self.graph.as_apply(term), Some((Operator::MulF, _)))
                && self.graph.combining_operator(&reduction.combined) == Some(Operator::AddF)
                && !self.graph[term].fast_math.contract
                && self.graph.points(AxisSet::of(&reduction.axes)) <= SHORT_SUM
                && self.matmuls().all(|(matmul, _)| matmul != id)
        };
        self.reductions().filter(may_differ).count()
    }

    /// This kernel as exact as `twin` too, which differs from it only in its flags.
    pub fn standing_for(&self, twin: &Self) -> Self {
        let mut kernel = self.clone();
        twin.graph.nodes().for_each(|(id, node)| kernel.graph.restrict(id, node.fast_math));
        kernel
    }
}
