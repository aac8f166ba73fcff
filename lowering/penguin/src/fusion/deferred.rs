//! Divides the product of a softmax and a matrix, instead of the softmax itself.
//!
//! Σ (e / s) v is (Σ e v) / s, which is a pass over far fewer elements. The exponentials are then used by the matmul
//! and by their own sum alone, so they are kept in the matmul's type.

use floe_isa::DType;
use floe_penguin::FastMath;

use crate::kernel::{AxisSet, Expr, Kernel, NodeId, Nodes, Operator, Reduction, Source};

/// A matmul with a factor that is a row of exponentials over their sum.
struct Softmax {
    matmul: NodeId,
    /// The matmul's other factor.
    other: NodeId,
    /// The local tensor of exponentials, and the factor's load of it.
    local: NodeId,
    load: NodeId,
    divisor: NodeId,
    /// What the quotient is rounded to.
    dtype: DType,
}

impl Kernel {
    /// This kernel with the division of a softmax moved after its matmul, or else as it is.
    pub fn with_division_deferred(mut self) -> Self {
        let found = self
            .matmuls()
            .find_map(|(matmul, [a, b])| self.softmax(matmul, a, b).or_else(|| self.softmax(matmul, b, a)));
        let Some(softmax) = found else { return self };
        let graph = &mut self.graph;
        let Expr::Local { axes, body } = graph[softmax.local].expr.clone() else { unreachable!("it was matched") };
        let Expr::Reduce(sum) = graph[softmax.matmul].expr.clone() else { unreachable!("it was matched") };

        // Keep the exponentials in the matmul's type.
        let wide = graph[body].dtype;
        graph.here = graph[body].location;
        let body = graph.narrowed_weight(body, softmax.dtype);
        let narrow = graph.add(Expr::Local { axes, body }, softmax.dtype);

        // Every load of the old row reads the new one, and widens it.
        let mut redirects = Vec::new();
        let mut exponential = softmax.load;
        if narrow != softmax.local {
            for (load, node) in graph.clone().nodes() {
                if let Expr::Load(Source::Local(local), address) = &node.expr
                    && *local == softmax.local
                {
                    let narrow_load = graph.add(Expr::Load(Source::Local(narrow), address.clone()), softmax.dtype);
                    if load == softmax.load {
                        exponential = narrow_load;
                    }
                    redirects.push((load, graph.converted(narrow_load, wide)));
                }
            }
        }

        // Multiply by the exponentials themselves, and divide the product.
        let dtype = graph[softmax.matmul].dtype;
        graph.here = graph[softmax.matmul].location;
        let exponential = graph.converted(exponential, dtype);
        let term = graph.apply_with(Operator::MulF, &[exponential, softmax.other], dtype, FastMath::CONTRACT);
        let product = graph.reduce(Reduction { bodies: Nodes::from_slice(&[term]), ..*sum })[0];
        redirects.push((softmax.matmul, graph.over_sum(product, softmax.divisor)));
        self.redirected(&redirects)
    }

    /// The parts of `factor`, if it is a softmax whose division can move after `matmul`.
    fn softmax(&self, matmul: NodeId, factor: NodeId, other: NodeId) -> Option<Softmax> {
        let graph = &self.graph;
        let rounded = graph.beneath(factor, Operator::ExtF);
        let quotient = graph.beneath(rounded, Operator::TruncF);
        let (Operator::DivF, &[load, divisor]) = graph.as_apply(quotient)? else { return None };
        let Expr::Load(Source::Local(local), _) = graph[load].expr else { return None };
        let Expr::Local { axes, body } = &graph[local].expr else { return None };
        let &[along] = &axes[..] else { return None };

        // The divisor can leave the sum only if it is the same for every term.
        if graph[divisor].axes.meets(AxisSet::of(graph[matmul].expr.binds())) {
            return None;
        }
        // The quotient will never be computed, so nothing may depend on its rounding.
        if !graph.may_stay_wide(rounded) || !graph.may_stay_wide(quotient) || !self.has_private_rows(factor) {
            return None;
        }
        graph.clone().scores_of_quotient(*body, divisor, along)?;
        Some(Softmax { matmul, other, local, load, divisor, dtype: graph[rounded].dtype })
    }
}
