//! Cuts the reductions of a tensor into *parts*, one for each of its rows, which the kernel that makes it can compute.
//!
//! A variance needs the mean of all rows, and a sum of exponentials their maximum. There each row takes a centre of its
//! own, and the reader corrects for the difference.

use floe_isa::DType::F32;
use floe_penguin::FastMath;
use itertools::Itertools;

use super::inline::AXIS_LIMIT;
use super::{Axes, AxisSet, Expr, Graph, Kernel, Linear, NodeId, Operator, Reduction, Source, TensorId};
use crate::heuristics::{PART_ROWS, PREFERRED_PART_ROW};

/// A tensor cut into rows, and the reductions of each row that its readers have asked for.
pub struct Parts<'a> {
    tensor: TensorId,
    size: i64,
    row: i64,
    /// Whether another tensor exists before this one does.
    is_early: &'a dyn Fn(TensorId) -> bool,
    /// Each has an element for every row. A later one may read an earlier one, as its stand-in.
    kernels: Vec<Kernel>,
    /// The tensors that are [means](Graph::is_mean) of it.
    means: &'a [TensorId],
}

/// A reduction that takes each element of the tensor once, in a kernel whose axes do not straddle a row.
struct Pass {
    node: NodeId,
    reduction: Reduction,
    operator: Operator,
    /// Of the tensor.
    load: NodeId,
    /// The axes that count the rows, outermost first, and those that run along one.
    across: Axes,
    along: Axes,
}

impl<'a> Parts<'a> {
    /// For `tensor`, the result of `producer`. `None` if no length of a row suits both that and the `readers`.
    pub fn new<'k>(
        producer: &Kernel,
        tensor: TensorId,
        readers: impl Iterator<Item = &'k Kernel>,
        is_early: &'a dyn Fn(TensorId) -> bool,
        means: &'a [TensorId],
    ) -> Option<Self> {
        let size = producer.points();
        let run = readers.flat_map(|reader| reader.reduced_runs(tensor, size)).min()?;
        let written = producer.written().linear;
        let fits =
            |row: &i64| run % row == 0 && written.terms().iter().all(|&(_, step)| step % row == 0 || row % step == 0);
        // Whole strips suit a matmul's columns.
        let rank = |&row: &i64| (row != run && row % PART_ROWS.start() != 0, (row - PREFERRED_PART_ROW).abs());
        let row = PART_ROWS.filter(fits).min_by_key(rank)?;
        Some(Self { tensor, size, row, is_early, kernels: Vec::new(), means })
    }

    pub fn count(&self) -> usize {
        self.kernels.len()
    }

    /// `reader` with its reductions of the tensor taken from parts, which have the numbers of the stand-ins. `None` if it
    /// has none that could be.
    pub fn reading(&mut self, reader: &Kernel) -> Option<Kernel> {
        let mut kernel = reader.aligned_with(self.tensor, &[self.size / self.row, self.row])?;
        let mut redirects = Vec::new();
        for pass in kernel.reductions().filter_map(|(node, _)| self.pass(&kernel, node)).collect_vec() {
            kernel.graph.here = kernel.graph[pass.node].location;
            let Some(term) = self.term_of_a_row(&mut kernel, &pass) else { continue };
            // The reduction starts from its operator's identity, as every fold does.
            let rest = pass.reduction.axes.iter().copied().filter(|axis| !pass.along.contains(axis)).collect();
            redirects.push((pass.node, kernel.graph.folded(pass.operator, rest, term)));
        }
        kernel.graph.here = reader.graph.here;
        (!redirects.is_empty()).then(|| kernel.redirected(&redirects))
    }

    /// `producer` with the parts as its summaries.
    pub fn host(&self, producer: &Kernel) -> Option<Kernel> {
        let mut graph = Graph::new(producer.graph.here);
        let axes = Axes::from_slice(&[self.size / self.row, self.row].map(|extent| graph.new_axis(extent)));
        let dtype = |kernel: &Kernel| kernel.graph[kernel.results[0]].dtype;
        let whole = graph.load(self.tensor, Linear::row_major(&axes, &graph.extents), dtype(producer));
        let parts = TensorId::stand_ins().zip(&self.kernels).collect_vec();
        let summaries = parts.iter().map(|&(part, kernel)| graph.load(part, Linear::variable(axes[0]), dtype(kernel)));
        let results = [whole].into_iter().chain(summaries).collect();
        let summaries = vec![AxisSet::of(&axes[..1]); parts.len()];
        let copy = Kernel { summaries, ..Kernel::new(graph, axes, results, None) };
        let host = parts.iter().rev().try_fold(copy, |host, &(part, kernel)| host.inlining(part, kernel).ok())?;
        let host = host.staged(self.tensor)?.inlining(self.tensor, producer).ok()?;
        Some(host.with_rows_staged().unwrap_or(host))
    }

    fn pass(&self, kernel: &Kernel, node: NodeId) -> Option<Pass> {
        let graph = &kernel.graph;
        let (operator, load) = kernel.whole_pass(node, self.tensor, self.size)?;
        let Expr::Reduce(reduction) = graph[node].expr.clone() else { return None };
        let address = graph[load].expr.linear()?;
        let axes = address.axes().iter().sorted_by_key(|&axis| -address.coefficient(axis));
        let (across, along): (Axes, Axes) = axes.partition(|&axis| address.coefficient(axis) >= self.row);
        let is_reduced = along.iter().all(|axis| reduction.axes.contains(axis));
        (is_reduced && graph.extents.len() < AXIS_LIMIT).then_some(Pass {
            node,
            reduction: *reduction,
            operator,
            load,
            across,
            along,
        })
    }

    /// What one row adds to `pass`.
    fn term_of_a_row(&mut self, kernel: &mut Kernel, pass: &Pass) -> Option<NodeId> {
        let body = pass.reduction.bodies[0];
        let is_late = |expr: &Expr<_>| match *expr {
            Expr::Load(Source::Tensor(tensor), _) => tensor != self.tensor && !(self.is_early)(tensor),
            Expr::Load(Source::Local(_), _) | Expr::Reduce(_) => true,
            _ => false,
        };
        if !kernel.graph.any_under(body, |node| is_late(&node.expr)) {
            kernel.make_repeatable(&kernel.used_inside_and_after(pass.node))?;
            return Some(self.part(&mut kernel.graph, pass, pass.operator, body));
        }
        let graph = &mut kernel.graph;
        let (function, operands) = graph.as_apply(body).filter(|_| pass.operator == Operator::AddF)?;
        let (Operator::SubF, &[x, centre]) = graph.as_apply(*operands.iter().all_equal_value().ok()?)? else {
            return None;
        };
        let is_deviation = graph.unwidened(x) == pass.load && !graph[centre].axes.meets(AxisSet::of(&pass.along));
        match function {
            _ if !is_deviation || graph[body].dtype != F32 => None,
            Operator::Exp => Some(self.exponentials(graph, pass, x, centre)),
            Operator::MulF if graph.is_mean(centre, self.tensor, self.means) => self.squares(graph, pass, x, centre),
            _ => None,
        }
    }

    /// The sum of exp(`x` - `centre`) over a row. Its own maximum is kept finite, so that no infinity meets itself.
    fn exponentials(&mut self, graph: &mut Graph<Operator>, pass: &Pass, x: NodeId, centre: NodeId) -> NodeId {
        let peak = self.part(graph, pass, Operator::MaximumF, x);
        let bounds = [(Operator::MaximumF, f32::MIN), (Operator::MinimumF, f32::MAX)];
        let peak = bounds.into_iter().fold(peak, |peak, (operator, bound)| graph.with_float(operator, peak, bound));
        let [term, scale] = [[x, peak], [peak, centre]].map(|[from, to]| graph.decay(from, to));
        let sum = self.part(graph, pass, Operator::AddF, term);
        graph.apply(Operator::MulF, &[sum, scale], F32)
    }

    /// The sum of (`x` - `centre`)² over a row, if `x` has 16 bits and its rows are being summed too.
    ///
    /// The row's own mean is rounded to those bits. Its deviations are then exact, and zero if the row is constant.
    fn squares(&mut self, graph: &mut Graph<Operator>, pass: &Pass, x: NodeId, centre: NodeId) -> Option<NodeId> {
        let narrow = graph[pass.load].dtype;
        self.find(&row_kernel(graph, pass, Operator::AddF, x)).filter(|_| narrow.bytes() == 2)?;
        let length = self.row as f32;
        let sum = self.part(graph, pass, Operator::AddF, x);
        let own = graph.with_float(Operator::MulF, sum, length.recip());
        let own = graph.converted(own, narrow);
        let own = graph.converted(own, F32);
        let deviation = graph.apply(Operator::SubF, &[x, own], F32);
        let square = graph.apply_with(Operator::MulF, &[deviation, deviation], F32, FastMath::CONTRACT);
        let squares = self.part(graph, pass, Operator::AddF, square);

        // Σ(x - centre)² = Σ(x - own)² + shift * (2 Σ(x - own) + length * shift)
        let shift = graph.apply(Operator::SubF, &[own, centre], F32);
        let [all_own, all_shifts] = [own, shift].map(|each| graph.with_float(Operator::MulF, each, length));
        let deviations = graph.apply(Operator::SubF, &[sum, all_own], F32);
        let twice = graph.with_float(Operator::MulF, deviations, 2.0);
        let factor = graph.apply(Operator::AddF, &[twice, all_shifts], F32);
        let correction = graph.apply(Operator::MulF, &[shift, factor], F32);
        Some(graph.apply(Operator::AddF, &[squares, correction], F32))
    }

    /// A load of the part that folds `term` along each row.
    fn part(&mut self, graph: &mut Graph<Operator>, pass: &Pass, operator: Operator, term: NodeId) -> NodeId {
        let kernel = row_kernel(graph, pass, operator, term);
        let position = self.find(&kernel).unwrap_or_else(|| {
            self.kernels.push(kernel);
            self.kernels.len() - 1
        });
        let part = TensorId::stand_ins().nth(position).expect("they never end");
        graph.load(part, Linear::row_major(&pass.across, &graph.extents), graph[term].dtype)
    }

    fn find(&self, kernel: &Kernel) -> Option<usize> {
        let identity = |kernel: &Kernel| (kernel.signature(), kernel.operands());
        let wanted = identity(kernel);
        self.kernels.iter().position(|known| identity(known) == wanted)
    }
}

fn row_kernel(graph: &Graph<Operator>, pass: &Pass, operator: Operator, term: NodeId) -> Kernel {
    let mut graph = graph.clone();
    let total = graph.folded(operator, pass.along.clone(), term);
    Kernel::nest(graph, &pass.across, &[total])
}

impl Graph<Operator> {
    /// Whether `node` sums elements of `tensor` or of its other `means`, up to a constant factor. It is then finite only
    /// if the sums of its rows are.
    pub fn is_mean(&self, node: NodeId, tensor: TensorId, means: &[TensorId]) -> bool {
        let is_mean = |node| self.is_mean(node, tensor, means);
        match (&self[node].expr, self.as_apply(node)) {
            (_, Some((Operator::ExtF | Operator::TruncF, &[x]))) => is_mean(x),
            (_, Some((Operator::MulF | Operator::DivF, &[x, by]))) => self.as_constant(by).is_some() && is_mean(x),
            (Expr::Load(Source::Tensor(read), _), _) => means.contains(read),
            (Expr::Reduce(sum), _) if self.combining_operator(&sum.combined) == Some(Operator::AddF) => {
                let term = self.unwidened(sum.bodies[0]);
                matches!(self[term].expr, Expr::Load(Source::Tensor(read), _) if read == tensor) || is_mean(term)
            }
            _ => false,
        }
    }
}

impl Kernel {
    /// For each reduction that passes over all of `tensor`: how many consecutive elements go into one result.
    fn reduced_runs(&self, tensor: TensorId, size: i64) -> impl Iterator<Item = i64> {
        self.reductions().filter_map(move |(node, reduction)| {
            let (_, load) = self.whole_pass(node, tensor, size)?;
            let kept = self.graph[load].expr.linear()?.terms().iter().filter(|term| !reduction.axes.contains(&term.0));
            Some(kept.map(|term| term.1).min().unwrap_or(size))
        })
    }

    /// If the reduction `node` folds floats, and takes each element of `tensor` once: its operator, and that load.
    fn whole_pass(&self, node: NodeId, tensor: TensorId, size: i64) -> Option<(Operator, NodeId)> {
        let graph = &self.graph;
        let Expr::Reduce(reduction) = &graph[node].expr else { return None };
        let operator = graph.combining_operator(&reduction.combined).filter(|it| it.float_fold().is_some())?;
        let own = AxisSet::of(&reduction.axes);
        let under = graph.use_counts(&reduction.bodies);
        let loads = self.loads().filter(|&(load, read, _)| read == tensor && under[load.index()] > 0);
        let (load, _, address) = loads.filter(|&(load, ..)| graph[load].axes.meets(own)).exactly_one().ok()?;
        let all = graph[node].axes | own;
        let as_stored: Axes = all.iter().sorted_by_key(|&axis| -address.linear.coefficient(axis)).collect();
        let is_whole = *address == Linear::row_major(&as_stored, &graph.extents).into() && graph.points(all) == size;
        (is_whole && graph.matmul_factors(reduction).is_none()).then_some((operator, load))
    }
}
