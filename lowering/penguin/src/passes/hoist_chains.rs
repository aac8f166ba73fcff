//! `penguin-hoist-chains`: moves a long chain of small work above the matmul before it, if it needs nothing from there.
//!
//! That is the random draw of a sampler. Each link waits for the last, so the chain takes long and keeps no engine busy.
//! The back end overlaps only what lies close together, and would leave it at the end. It runs after fusion, which has
//! put the chain into the kernel that uses it.

use floe_mlir::{Builder, Op, Options, Pass, Result};
use floe_penguin::{AnyOp, NestOp};
use indexmap::IndexSet;
use itertools::Itertools;

use crate::heuristics::{LARGEST_HOISTED_RESULT, SHORTEST_HOISTED_CHAIN};
use crate::ir::{self, ValueTable};
use crate::kernel::{AxisSet, Expr, Kernel, Linear, NodeId, Source, TensorId};

pub static PASS: Pass =
    Pass::on_function("penguin-hoist-chains", "Hide long chains of small work behind a matmul", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let mut matmul: Option<Op> = None;
    for op in ir::tensor_ops(function).into_iter().filter(|&op| NestOp::cast(op).is_some()) {
        let mut table = ValueTable::new(function.context());
        let Some(kernel) = table.rewritable(op) else { continue };
        if !is_small(&kernel) {
            matmul = kernel.has_matmul().then_some(op).or(matmul);
        } else if let Some(matmul) = matmul.filter(|matmul| matmul.block() == op.block())
            && kernel.graph.size() >= SHORTEST_HOISTED_CHAIN
        {
            hoist(op, kernel, matmul, &mut table);
        }
    }
    Ok(())
}

fn is_small(kernel: &Kernel) -> bool {
    kernel.graph.nodes().all(|(_, node)| kernel.graph.points(node.axes) <= LARGEST_HOISTED_RESULT)
}

fn hoist<'c>(op: Op<'c>, mut kernel: Kernel, matmul: Op<'c>, table: &mut ValueTable<'c>) {
    let early = kernel.operands().into_iter().filter(|&operand| needs(&[operand], matmul, table).is_some());
    let Some(end) = longest_chain(&kernel, &early.collect_vec()) else { return };
    let axes = kernel.axes.iter().copied().filter(|&axis| kernel.graph[end].axes.contains(axis)).collect_vec();
    let chain = Kernel::nest(kernel.graph.clone(), &axes, &[end]);

    let needed = needs(&chain.operands(), matmul, table).expect("each of them is early");
    needed.into_iter().for_each(|earlier| Builder::before(matmul).move_op(earlier));
    let result = table.insert_before(matmul, &chain)[0];
    let load = kernel.graph.load(result, Linear::row_major(&axes, &kernel.graph.extents), kernel.graph[end].dtype);
    table.replace(op, &kernel.redirected(&[(end, load)]), None);
}

/// The node that ends the most work on the `early` tensors alone, if that is much and nothing else shares in it.
fn longest_chain(kernel: &Kernel, early: &[TensorId]) -> Option<NodeId> {
    let graph = &kernel.graph;
    let mut is_early = Vec::with_capacity(graph.size());
    for (_, node) in graph.nodes() {
        let is_late = match node.expr {
            Expr::Load(Source::Tensor(tensor), _) => !early.contains(&tensor),
            // A combiner's work exists only inside it.
            Expr::Argument(..) => true,
            _ => false,
        };
        is_early.push(!is_late && node.expr.operands().iter().all(|operand| is_early[operand.index()]));
    }
    let everywhere = graph.use_counts(&kernel.roots());
    let length = |end: NodeId| {
        let inside = graph.use_counts(&[end]);
        let computed = graph.nodes().filter(|(id, node)| inside[id.index()] > 0 && !node.expr.operands().is_empty());
        let computed = computed.map(|(id, _)| id).collect_vec();
        computed.iter().all(|&id| id == end || inside[id.index()] == everywhere[id.index()]).then_some(computed.len())
    };
    let parallel = AxisSet::of(&kernel.axes);
    let ends = graph.nodes().filter(|(id, node)| is_early[id.index()] && node.axes.within(parallel));
    let ends = ends.map(|(id, _)| id).filter(|&id| graph.as_apply(id).is_some());
    let (end, length) = ends.filter_map(|end| Some((end, length(end)?))).max_by_key(|&(_, length)| length)?;
    (length >= SHORTEST_HOISTED_CHAIN).then_some(end)
}

/// The ops from `matmul` on that `tensors` need, in their order, if all of them are small.
fn needs<'c>(tensors: &[TensorId], matmul: Op<'c>, table: &mut ValueTable<'c>) -> Option<Vec<Op<'c>>> {
    let is_later = |writer: &Op<'c>| writer.block() == matmul.block() && !writer.is_before(matmul);
    let writers = tensors.iter().filter_map(|&tensor| table[tensor].defining_op());
    let mut ops: IndexSet<Op> = writers.filter(is_later).collect();
    let mut visited = 0;
    while let Some(&op) = ops.get_index(visited) {
        visited += 1;
        if !matches!(AnyOp::cast(op), Some(AnyOp::Reshape(_) | AnyOp::Empty(_))) {
            table.rewritable(op).filter(is_small)?;
        }
        ops.extend(op.walk().flat_map(Op::operands).filter_map(|operand| operand.defining_op()).filter(is_later));
    }
    Some(ops.into_iter().sorted_by(|a, b| b.is_before(*a).cmp(&a.is_before(*b))).collect())
}
