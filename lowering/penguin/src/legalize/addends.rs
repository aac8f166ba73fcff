//! Adds a bias and a residual to each other before the matmul that they follow, so that only one sum waits for Tensor.

use floe_isa::AluOp;

use super::Legalizer;
use crate::kernel::{Expr, NodeId, Operator};

impl Legalizer<'_> {
    /// The sum `id` of a matmul and two other terms, with those added first, if it may be reassociated.
    pub(super) fn with_addends_first(&mut self, id: NodeId) -> Option<NodeId> {
        // Only a fast mode makes the first sum cheap.
        if !self.machine.target.features.vector_fast_modes {
            return None;
        }
        let source = self.source;
        let terms = |node: NodeId| match source.as_apply(node)? {
            (Operator::AddF, &[a, b]) if source[node].fast_math.contract => Some([[a, b], [b, a]]),
            _ => None,
        };
        let is_matmul = |node: NodeId| {
            let wide = if let Some((Operator::TruncF, &[wide])) = source.as_apply(node) { wide } else { node };
            matches!(&source[wide].expr, Expr::Reduce(sum) if source.matmul_factors(sum).is_some())
        };
        let is_load = |node: NodeId| matches!(source[source.unwidened(node)].expr, Expr::Load(..));
        let [product, first, second] = terms(id)?.into_iter().find_map(|[inner, second]| {
            let [product, first] = terms(inner)?.into_iter().find(|&[product, _]| is_matmul(product))?;
            (self.uses[inner.index()] == 1 && is_load(first) && is_load(second)).then_some([product, first, second])
        })?;
        let [first, second] = [first, second].map(|term| self.lower(term));
        let addends = self.out.plus(first, second);
        let product = self.lower(product);
        let sum = self.out.alu_as(AluOp::Add, product, addends, source[id].dtype);
        let sum = self.out.cast(sum, source[id].dtype);
        self.out.set_fast_math(sum, source[id].fast_math);
        Some(sum)
    }
}
