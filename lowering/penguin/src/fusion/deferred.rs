//! Divides the product of a softmax and a matrix, instead of the softmax itself.
//!
//! Σ (e / s) v is (Σ e v) / s, which is a pass over far fewer elements. The exponentials are then used by the matmul
//! and by their own sum alone, so they are kept in the matmul's type.

use floe_isa::DType;

use crate::kernel::{AxisSet, Expr, Kernel, NodeId, Nodes, Operator, Reduction, Source};

/// A matmul's factor that is a row of exponentials over a column.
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
        let body = graph.converted(body, softmax.dtype);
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
        let [exponential, divisor] = [exponential, softmax.divisor].map(|node| graph.converted(node, dtype));
        let bodies = Nodes::from_slice(&[graph.apply(Operator::MulF, &[exponential, other], dtype)]);
        let product = graph.reduce(Reduction { bodies, ..*sum })[0];
        redirects.push((matmul, graph.apply(Operator::DivF, &[product, divisor], dtype)));
        kernel.redirected(&redirects)
    }

    fn softmax(&self, matmul: NodeId, factor: NodeId) -> Option<Softmax> {
        let graph = &self.graph;
        let under =
            |node, operator| graph.as_apply(node).filter(|found| found.0 == operator).map_or(node, |found| found.1[0]);
        let rounded = under(factor, Operator::ExtF);
        let (Operator::DivF, &[load, divisor]) = graph.as_apply(under(rounded, Operator::TruncF))? else { return None };
        let Expr::Load(Source::Local(local), _) = graph[load].expr else { return None };
        let (Operator::Exp, &[exponent]) = graph.as_apply(graph[local].expr.operands()[0])? else { return None };
        let (Operator::SubF, &[_, peak]) = graph.as_apply(exponent)? else { return None };
        // Without its maximum taken off, a sum of exponentials could overflow where that of the quotients would not.
        let is_bounded = matches!(&graph[peak].expr, Expr::Reduce(fold) if graph.combining_operator(&fold.combined) == Some(Operator::MaximumF));
        let is_column = !graph[divisor].axes.meets(AxisSet::of(graph[matmul].expr.binds()));
        let dtype = graph[rounded].dtype;
        (is_bounded && is_column && dtype.bytes() > 1).then_some(Softmax { local, load, divisor, dtype })
    }
}
