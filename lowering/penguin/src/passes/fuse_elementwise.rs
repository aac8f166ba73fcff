//! `penguin-fuse-elementwise`: the fusions that always pay, so that no cost model is asked about them.
//!
//! A view (a transpose, a broadcast, a slice, a widening) or a generated tensor (a constant, an iota, a mask) is
//! computed at every load of it. A nest that repeats an earlier one is a view of it. Any other elementwise nest moves
//! into its only consumer, if that reads each element once.
//!
//! It runs first, and leaves the later passes a tenth of the kernels. They weigh what it passes over, so it is they
//! that say why a fusion is refused.

use crate::ir::{self, ValueTable};
use crate::kernel::Source;
use floe_mlir::{Op, Options, Pass, Result};
use floe_penguin::{NestOp, UpdateOp};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::fusion::{KernelGraph, KernelId};
use crate::heuristics::{
    MANY_TRANSPOSES, MOST_GENERATING_NODES, SHALLOW_CONTRACTION, SHALLOWER_FACTOR, SMALLEST_COPIED_TRANSPOSE,
};
use crate::kernel::{Address, AxisSet, Expr, Kernel, Operator, TensorId};

pub static PASS: Pass =
    Pass::on_function("penguin-fuse-elementwise", "Fuse views and elementwise nests into their consumers", run);

/// `fused` takes the place of `consumer`, and computes `producer` too.
struct Fusion {
    producer: KernelId,
    consumer: KernelId,
    fused: Kernel,
}

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let mut kernels = KernelGraph::read(function);

    // Forwards, so that a chain of views is one view by the time that a kernel reads it.
    let mut first_to_compute = FxHashMap::default();
    for id in kernels.ids() {
        let Some(producer) = kernels.producer(id) else { continue };
        if !is_free(producer.kernel) {
            let signature = producer.kernel.signature().without_fast_math();
            let computation = (kernels.block(id), signature, producer.kernel.operands());
            let first = *first_to_compute.entry(computation).or_insert(id);
            if first != id {
                merge_twins(&mut kernels, first, id);
            }
        } else if let Some(fusion) = matmul_into_transpose(&kernels, id) {
            apply(&mut kernels, fusion);
        }
        inline_if_free(&mut kernels, id);
    }

    // Backwards, so that the paths of a diamond have joined by the time that its top is reached.
    for id in kernels.ids().rev() {
        match into_sole_consumer(&kernels, id) {
            Some(fusion) => apply(&mut kernels, fusion),
            None => kernels.prune(id),
        }
    }
    kernels.write();
    drop_copies(function);
    merge_twin_pads(function);
    Ok(())
}

/// Lets what is no kernel, such as the function's return, use a computed tensor in the place of its plain copy.
fn drop_copies(function: Op<'_>) {
    let mut table = ValueTable::new(function.context());
    for op in ir::tensor_ops(function).into_iter().filter(|&op| NestOp::cast(op).is_some() && op.result_count() == 1) {
        let Some(kernel) = table.rewritable(op) else { continue };
        let Expr::Load(Source::Tensor(tensor), address) = &kernel.graph[kernel.results[0]].expr else { continue };
        let (source, ty) = (table[*tensor], op.result(0).ty());
        let is_alike = source.ty().element() == ty.element() && source.ty().element_count() == ty.element_count();
        let is_computed = NestOp::defining(source).is_some_and(|writer| writer.block() == op.block());
        if is_alike && is_computed && *address == kernel.written() {
            table.stand_for(op, *tensor);
        }
    }
}

/// Lets the users of an update of a constant tensor take an earlier one that stores the same. A convolution and the
/// gradient of its filter each pad its input.
fn merge_twin_pads(function: Op<'_>) {
    let mut table = ValueTable::new(function.context());
    let mut first_to_store = FxHashMap::default();
    for op in ir::tensor_ops(function).into_iter().filter(|&op| UpdateOp::cast(op).is_some()) {
        let is_pad = |kernel: &Kernel| kernel.store.as_ref().is_some_and(|store| store.background.is_some());
        let Some(kernel) = table.rewritable(op).filter(is_pad) else { continue };
        let computation = (op.block(), op.result(0).ty().element(), kernel.signature(), kernel.operands());
        let result = table.tensor(op.result(0));
        let first = *first_to_store.entry(computation).or_insert(result);
        if first != result {
            table.stand_for(op, first);
        }
    }
    ir::erase_unused(function);
}

fn apply(kernels: &mut KernelGraph, fusion: Fusion) {
    kernels.replace(fusion.consumer, fusion.fused);
    kernels.prune(fusion.producer);
}

/// Makes `repeat` a view of the result of `first`, which computes the same.
fn merge_twins(kernels: &mut KernelGraph, first: KernelId, repeat: KernelId) {
    let (Some(original), Some(twin)) = (kernels.producer(first), kernels.kernel(repeat)) else { return };
    let merged = original.kernel.standing_for(twin);
    let view = twin.copy_of(original.result);
    kernels.replace(first, merged);
    kernels.replace(repeat, view);
}

/// Computes a view or a generated tensor in each kernel that reads it.
fn inline_if_free(kernels: &mut KernelGraph, id: KernelId) {
    let Some(producer) = kernels.producer(id) else { return };
    if !is_free(producer.kernel) {
        return;
    }
    let tensor = producer.result;
    let inlined = producer.kernel.repeatable().expect("what is free has no reduction");
    kernels.replace(id, inlined.clone());
    for reader in kernels.readers(tensor) {
        if let Some(consumer) = kernels.kernel(reader)
            && !kernels.would_be_copied_for(reader, &inlined)
            && let Ok(fused) = consumer.inlining(tensor, &inlined)
            && !starves_tensor(consumer, &fused)
            && !repeats_transpose(consumer, tensor, &inlined)
        {
            kernels.replace(reader, fused);
        }
    }
    kernels.prune(id);
}

/// Whether a view has cut what a matmul sums over into axes that are all too short to fill the rows of Tensor.
fn starves_tensor(consumer: &Kernel, fused: &Kernel) -> bool {
    let depth = |kernel: &Kernel| {
        let products = kernel.reductions().filter(|(_, sum)| kernel.graph.matmul_factors(sum).is_some());
        products.flat_map(|(_, sum)| sum.axes.iter().map(|&axis| kernel.graph.extent(axis))).max()
    };
    depth(consumer)
        .zip(depth(fused))
        .is_some_and(|(before, after)| after <= SHALLOW_CONTRACTION && after * SHALLOWER_FACTOR <= before)
}

/// Whether `view` is a transpose that `consumer` would do many times over. A matmul keeps its operands on the chip.
fn repeats_transpose(consumer: &Kernel, tensor: TensorId, view: &Kernel) -> bool {
    let Some(&last) = view.axes.last() else { return false };
    let has_other_runs = |address: &Address| address.linear.terms().iter().any(|term| term.1 == 1);
    let transposes = view.loads().any(|(.., address)| address.linear.coefficient(last) > 1 && has_other_runs(address));
    let repeats =
        |address: &Address| consumer.points() / MANY_TRANSPOSES >= consumer.graph.points(address.linear.axes());
    transposes
        && view.points() >= SMALLEST_COPIED_TRANSPOSE
        && consumer.is_elementwise()
        && consumer.addresses_of(tensor).into_iter().any(repeats)
}

/// Whether `kernel` is a view or a generated tensor, which costs no more to compute than to load.
fn is_free(kernel: &Kernel) -> bool {
    let is_view = kernel.graph.nodes().all(|(_, node)| match &node.expr {
        Expr::Load(_, address) => address.data.is_empty(),
        Expr::Apply(operator, _) => matches!(operator, Operator::ExtF | Operator::ExtSI | Operator::Bitcast),
        _ => false,
    });
    let is_generated = kernel.is_elementwise() && kernel.loads().next().is_none();
    is_view || (is_generated && kernel.graph.size() <= MOST_GENERATING_NODES)
}

/// Fuses a matmul into the view `id`, if that only transposes it. A `dot_general` puts its axes in a fixed order, and a
/// transpose after it says which order the user had in mind.
fn matmul_into_transpose(kernels: &KernelGraph, id: KernelId) -> Option<Fusion> {
    let view = kernels.kernel(id)?;
    let (_, tensor, address) = view.loads().exactly_one().ok()?;
    let matmul = kernels.writer(tensor)?;
    let product = kernels.movable_producer(matmul).ok()?.kernel;
    if !product.has_matmul() {
        return None;
    }
    let reads_each_once = product.points() == view.points() && address.linear.axes() == AxisSet::of(&view.axes);
    if !reads_each_once || *address == view.written() {
        return None;
    }
    // Another consumer would need the product in its first order.
    if kernels.consumers(matmul).len() > 1 {
        return None;
    }
    let fused = view.inlining(tensor, product).ok()?;
    // An axis that both factors have, as the channels of a depthwise convolution, would be stored across the partitions.
    let (innermost, graph) = (*fused.axes.last()?, &fused.graph);
    let is_batch =
        fused.matmuls().any(|(_, factors)| factors.iter().all(|&factor| graph[factor].axes.contains(innermost)));
    (!is_batch).then_some(Fusion { producer: matmul, consumer: id, fused })
}

/// Fuses the elementwise kernel `id` into its only consumer, if that repeats none of its work.
fn into_sole_consumer(kernels: &KernelGraph, id: KernelId) -> Option<Fusion> {
    let producer = kernels.movable_producer(id).ok()?;
    let [consumer] = kernels.consumers(id)[..] else { return None };
    // A matmul reads its operands again for each block.
    if !producer.kernel.is_elementwise() || consumer.kernel.has_matmul() {
        return None;
    }
    if !reads_each_once(consumer.kernel, producer.result, producer.kernel.points()) {
        return None;
    }
    // A gather or a scatter limits how the kernel can be laid out, and that may or may not be worth it.
    if is_irregular(producer.kernel) || is_irregular(consumer.kernel) {
        return None;
    }
    let fused = consumer.kernel.inlining(producer.result, producer.kernel).ok()?;
    Some(Fusion { producer: id, consumer: consumer.id, fused })
}

/// Whether `consumer` has one load of `tensor`, which reaches none of its `elements` twice.
fn reads_each_once(consumer: &Kernel, tensor: TensorId, elements: i64) -> bool {
    let [address] = consumer.addresses_of(tensor)[..] else { return false };
    // A scalar is computed outside every loop.
    if elements == 1 {
        return true;
    }
    let graph = &consumer.graph;
    let inner_loops = consumer.reductions().map(|(id, reduction)| graph[id].axes | AxisSet::of(&reduction.axes));
    let visits = inner_loops.map(|axes| graph.points(axes)).fold(consumer.points(), i64::max);
    visits <= elements && graph.points(address.linear.axes()) == visits
}

fn is_irregular(kernel: &Kernel) -> bool {
    let scatters = kernel.store.as_ref().is_some_and(|store| !store.unique || store.combined.is_some());
    kernel.gathers() || scatters
}
