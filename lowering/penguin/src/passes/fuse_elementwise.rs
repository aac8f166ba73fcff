//! `penguin-fuse-elementwise`: the fusions that always pay, so that no cost model is asked about them.
//!
//! A view (a transpose, a broadcast, a slice, a widening) or a generated tensor (a constant, an iota, a mask) is
//! computed at every load of it. A nest that repeats an earlier one is a view of it. Any other elementwise nest moves into its only consumer, if that reads each element
//! once. It runs first, and leaves the later passes a tenth of the kernels.

use floe_mlir::{Op, Options, Pass, Result};

use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::fusion::{Flow, KernelId};
use crate::kernel::{AxisSet, Expr, Kernel, Operator};

pub static PASS: Pass =
    Pass::on_function("penguin-fuse-elementwise", "Fuse views and elementwise nests into their consumers", run);

/// A generated tensor with more nodes is cheaper to load than to compute at each use.
const MOST_GENERATING_NODES: usize = 12;

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let mut flow = Flow::read(function);
    let mut computed = FxHashMap::default();
    for id in flow.ids() {
        if let Some((kernel, _)) = flow.producer(id).filter(|found| !is_free(found.0)) {
            let computation = (flow.block(id), kernel.signature().without_fast_math(), kernel.operands());
            let first = *computed.entry(computation).or_insert(id);
            if let Some((original, result)) = flow.producer(first).filter(|_| first != id) {
                let merged = original.standing_for(kernel);
                let view = kernel.copy_of(result);
                flow.replace(first, merged);
                flow.replace(id, view);
            }
        } else if let Some((matmul, fused)) = into_transpose(&flow, id) {
            flow.replace(id, fused);
            flow.prune(matmul);
        }
        let Some((producer, tensor)) = flow.producer(id).filter(|found| is_free(found.0)) else { continue };
        let producer = producer.repeatable().expect("what is free has no reduction");
        flow.replace(id, producer.clone());
        for reader in flow.readers(tensor) {
            if let Some(fused) = flow.kernel(reader).and_then(|consumer| consumer.inlining(tensor, &producer)) {
                flow.replace(reader, fused);
            }
        }
        flow.prune(id);
    }
    for id in flow.ids().rev() {
        if let Some((reader, fused)) = into_sole_reader(&flow, id) {
            flow.replace(reader, fused);
        }
        flow.prune(id);
    }
    flow.write();
    Ok(())
}

fn is_free(kernel: &Kernel) -> bool {
    let is_view = kernel.graph.nodes().all(|(_, node)| match &node.expr {
        Expr::Load(_, address) => address.data.is_empty(),
        Expr::Apply(operator, _) => matches!(operator, Operator::ExtF | Operator::ExtSI | Operator::Bitcast),
        _ => false,
    });
    is_view
        || (kernel.is_elementwise() && kernel.loads().next().is_none() && kernel.graph.size() <= MOST_GENERATING_NODES)
}

/// A `dot_general` puts its axes in a fixed order, and a transpose after it says which order the user had in mind.
fn into_transpose(flow: &Flow, id: KernelId) -> Option<(KernelId, Kernel)> {
    let view = flow.producer(id)?.0;
    let (_, tensor, address) = view.loads().exactly_one().ok()?;
    let matmul = flow.writer(tensor)?;
    let producer = flow.producer(matmul).filter(|found| found.0.has_matmul() && found.0.points() == view.points())?.0;
    let permutes = *address != view.written() && address.linear.axes() == AxisSet::of(&view.axes);
    Some((matmul, (permutes && flow.consumers(matmul)?.len() == 1).then(|| view.inlining(tensor, producer))??))
}

fn into_sole_reader(flow: &Flow, id: KernelId) -> Option<(KernelId, Kernel)> {
    let ((producer, tensor), (reader, consumer)) =
        (flow.producer(id)?, flow.consumers(id)?.into_iter().exactly_one().ok()?);
    let [address] = consumer.addresses_of(tensor)[..] else { return None };
    let loops = consumer.reductions().map(|(id, reduction)| consumer.graph[id].axes | AxisSet::of(&reduction.axes));
    let visits = loops.chain([AxisSet::of(&consumer.axes)]).map(|axes| consumer.graph.points(axes)).max()?;
    let is_read_once = producer.points() == 1
        || (visits <= producer.points() && consumer.graph.points(address.linear.axes()) == visits);
    // A gather or a scatter limits how the kernel can be laid out, and that may or may not be worth it.
    let is_plain = |kernel: &Kernel| {
        !kernel.gathers() && kernel.store.as_ref().is_none_or(|store| store.unique && store.combined.is_none())
    };
    let pays =
        producer.is_elementwise() && is_read_once && !consumer.has_matmul() && is_plain(producer) && is_plain(consumer);
    Some((reader, pays.then(|| consumer.inlining(tensor, producer))??))
}
