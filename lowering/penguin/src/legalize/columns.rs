//! Adds the columns of a long sum to each other first, as in a normalisation's gradient. Each would cost a pass.

use floe_isa::DType;

use super::Legalizer;
use crate::kernel::{NodeId, Operator};

/// Each level of a chain looks at the levels under it, so it looks at no more than this.
const MOST_TERMS: usize = 8;

impl Legalizer<'_> {
    /// The sum `id` with its columns gathered, if it has two and may be reassociated.
    pub(super) fn with_columns_gathered(&mut self, id: NodeId) -> Option<NodeId> {
        let source = self.source;
        let is_loose_sum = |node: NodeId| {
            matches!(source.as_apply(node), Some((Operator::AddF, _)))
                && source[node].dtype == DType::F32
                && source[node].fast_math.contract
                && source[node].axes == source[id].axes
        };
        let mut terms = is_loose_sum(id).then(|| source[id].expr.operands())?;
        while terms.len() < MOST_TERMS
            && let Some(at) = terms.iter().position(|&term| is_loose_sum(term) && self.uses[term.index()] == 1)
        {
            let inner = terms.remove(at);
            terms.insert_many(at, source[inner].expr.operands());
        }
        let (rows, columns): (Vec<_>, Vec<_>) = terms.into_iter().partition(|&it| source[it].axes == source[id].axes);
        let [first, second] = columns[..] else { return None };
        if rows.is_empty() || source[first].axes != source[second].axes {
            return None;
        }

        // Columns that cancel are there for the rounding between them, which an exponential would turn into an overflow.
        let is_under = |node: NodeId, roots: &[NodeId]| source.use_counts(roots)[node.index()] > 0;
        let exponentials =
            source.nodes().filter(|&(node, _)| matches!(source.as_apply(node), Some((Operator::Exp, _))));
        let exponentials: Vec<_> = exponentials.map(|(node, _)| node).collect();
        if is_under(first, &[second]) || is_under(second, &[first]) || is_under(id, &exponentials) {
            return None;
        }

        // The column goes to the first row, whose instruction may have a stage for it.
        let [first, second] = [first, second].map(|column| self.lower(column));
        let column = self.out.plus(first, second);
        Some(rows.into_iter().fold(column, |sum, row| {
            let row = self.lower(row);
            self.out.plus(row, sum)
        }))
    }
}
