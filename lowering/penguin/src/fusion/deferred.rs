//! Divides the product of a softmax and a matrix, instead of the softmax itself.
//!
//! Σ (e / s) v is (Σ e v) / s, which is a pass over far fewer elements. The exponentials are then used by the matmul
//! and by their own sum alone, so they are kept in the matmul's type.

use floe_isa::DType;
use floe_penguin::FastMath;

use crate::kernel::{AxisSet, Expr, Kernel, NodeId, Nodes, Operator, Reduction, Source};

/// A matmul's factor that is a row of exponentials over their sum.
struct Softmax {
    /// The local tensor of exponentials, and the factor's load of it.
    local: NodeId,
    load: NodeId,
    divisor: NodeId,
    /// What the quotient is rounded to.
    dtype: DType,
}

impl Kernel {
    pub(super) fn with_division_deferred(self) -> Self {
        let found = self.matmuls().find_map(|(matmul, [a, b])| {
            [(a, b), (b, a)]
                .into_iter()
                .find_map(|(factor, other)| Some((matmul, self.softmax(matmul, factor)?, other)))
        });
        let Some((matmul, softmax, other)) = found else { return self };
        let mut kernel = self;
        let graph = &mut kernel.graph;
        let (Expr::Local { axes, body }, Expr::Reduce(sum)) =
            (graph[softmax.local].expr.clone(), graph[matmul].expr.clone())
        else {
            unreachable!("they were matched as such")
        };

        let (wide, mut redirects) = (graph[body].dtype, Vec::new());
        graph.here = graph[body].location;
        let body = graph.narrowed_weight(body, softmax.dtype);
        let narrow = graph.add(Expr::Local { axes, body }, softmax.dtype);
        let mut exponential = softmax.load;
        for (load, node) in graph.clone().nodes().filter(|_| narrow != softmax.local) {
            if let Expr::Load(Source::Local(local), address) = &node.expr
                && *local == softmax.local
            {
                let narrow_load = graph.add(Expr::Load(Source::Local(narrow), address.clone()), softmax.dtype);
                exponential = if load == softmax.load { narrow_load } else { exponential };
                redirects.push((load, graph.converted(narrow_load, wide)));
            }
        }

        let dtype = graph[matmul].dtype;
        graph.here = graph[matmul].location;
        let exponential = graph.converted(exponential, dtype);
        let bodies =
            Nodes::from_slice(&[graph.apply_with(Operator::MulF, &[exponential, other], dtype, FastMath::CONTRACT)]);
        let product = graph.reduce(Reduction { bodies, ..*sum })[0];
        redirects.push((matmul, graph.over_sum(product, softmax.divisor)));
        kernel.redirected(&redirects)
    }

    fn softmax(&self, matmul: NodeId, factor: NodeId) -> Option<Softmax> {
        let graph = &self.graph;
        let under =
            |node, operator| graph.as_apply(node).filter(|found| found.0 == operator).map_or(node, |found| found.1[0]);
        let rounded = under(factor, Operator::ExtF);
        let quotient = under(rounded, Operator::TruncF);
        let (Operator::DivF, &[load, divisor]) = graph.as_apply(quotient)? else { return None };
        let Expr::Load(Source::Local(local), _) = graph[load].expr else { return None };
        let Expr::Local { axes, body } = &graph[local].expr else { return None };
        let &[along] = &axes[..] else { return None };

        let is_column = !graph[divisor].axes.meets(AxisSet::of(graph[matmul].expr.binds()));
        let may_vanish = graph.may_stay_wide(rounded) && graph.may_stay_wide(quotient);
        if !is_column || !may_vanish || !self.has_private_rows(factor) {
            return None;
        }
        graph.clone().scores_of_quotient(*body, divisor, along)?;
        Some(Softmax { local, load, divisor, dtype: graph[rounded].dtype })
    }
}
