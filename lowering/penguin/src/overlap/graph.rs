//! The ops of a block, with what each must follow and about how long it takes.

use floe_isa::{CollectiveKind, Target};
use floe_mlir::{Block, Op, Type, Value};
use floe_penguin::{AnyOp, CollectiveOp, Exchange, axes};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::bufferize::{destination, owner};

/// Ops go by their positions. The terminator is not among them.
pub struct Graph<'c> {
    pub target: &'static Target,
    pub ops: Vec<Op<'c>>,
    pub nodes: Vec<Node<'c>>,
}

pub struct Node<'c> {
    /// The earlier ops that it must follow.
    pub needs: Vec<usize>,
    /// For how long it keeps the engines busy.
    pub ns: f64,
    /// The HBM that its results take.
    pub bytes: u64,
    pub message: Option<Message<'c>>,
}

/// What a collective sends.
pub struct Message<'c> {
    pub exchange: Exchange,
    pub element: Type<'c>,
    pub rows: i64,
    /// Of the whole tensors.
    pub bytes: u64,
}

impl<'c> Message<'c> {
    fn of(op: CollectiveOp<'c>) -> Self {
        let [given, got] = [bytes(op.operands()), bytes(op.results())];
        let rows = op.operands().map(|input| input.ty().shape()[0]).sum();
        Self { exchange: op.exchange(), element: op.operand(0).ty().element(), rows, bytes: given.max(got) }
    }

    /// Whether the two could be one instruction, were they both ready.
    pub fn is_like(&self, other: &Self) -> bool {
        self.exchange == other.exchange
            && self.element == other.element
            && self.exchange.kind != CollectiveKind::Permute
    }
}

impl<'c> Graph<'c> {
    pub fn of(block: Block<'c>, target: &'static Target, cores: u32) -> Self {
        let ops = block.ops().take_while(|&op| op != block.terminator()).collect_vec();
        let positions: FxHashMap<Op, usize> = ops.iter().copied().zip(0..).collect();
        let mut readers: FxHashMap<Value, Vec<usize>> = FxHashMap::default();
        let (mut nodes, mut fence, mut since_fence) = (Vec::new(), None, Vec::new());
        for (position, &op) in ops.iter().enumerate() {
            let read =
                op.walk().flat_map(Op::operands).filter(|value| !value.is_defined_inside(op)).unique().collect_vec();
            let mut needs = read.iter().filter_map(|value| positions.get(&value.defining_op()?).copied()).collect_vec();
            // An update that came before another reader of its tensor would have to copy that.
            for overwritten in (0..op.result_count()).filter_map(|result| destination(op, result)) {
                needs.extend(readers.get(&owner(overwritten)).into_iter().flatten());
            }
            // Control and calls may hold collectives of their own, which none of the block's may pass.
            let message = CollectiveOp::cast(op).map(Message::of);
            if message.is_some() {
                needs.extend(fence);
                since_fence.push(position);
            } else if op.dialect() == "scf" || op.name() == "func.call" {
                needs.extend(since_fence.drain(..).chain(fence.replace(position)));
            }
            let ns = if message.is_some() { 0.0 } else { estimate(op, &read, target, cores) };
            let is_in_place = |result: &usize| ns == 0.0 && message.is_none() || destination(op, *result).is_some();
            let made = (0..op.result_count()).filter(|result| !is_in_place(result)).map(|result| op.result(result));
            nodes.push(Node { needs, ns, bytes: bytes(made), message });
            for tensor in read.into_iter().filter(|value| value.ty().is_tensor() && !is_view(op)) {
                readers.entry(owner(tensor)).or_default().push(position);
            }
        }
        // The last reader of an argument may give its result that argument's place, so it stays the last.
        for argument in block.arguments() {
            if let Some((&last, earlier)) = readers.get(&argument).and_then(|readers| readers.split_last())
                && nodes[last].message.is_none()
            {
                nodes[last].needs.extend(earlier);
            }
        }
        for (position, node) in nodes.iter_mut().enumerate() {
            node.needs = node.needs.iter().copied().filter(|&need| need != position).unique().collect();
        }
        Self { target, ops, nodes }
    }

    /// The time of one collective like `message`, of so many `bytes`.
    pub fn link_ns(&self, message: &Message, bytes: u64) -> f64 {
        self.target.fabric.ns(message.exchange.kind, message.exchange.groups(), bytes)
    }
}

fn bytes<'c>(values: impl IntoIterator<Item = Value<'c>>) -> u64 {
    let tensors = values.into_iter().map(Value::ty).filter(|ty| ty.is_tensor());
    tensors.map(|ty| ty.element_count() as u64 * ty.element().byte_width().unwrap_or(1) as u64).sum()
}

/// Whether `op` becomes no instruction.
fn is_view(op: Op<'_>) -> bool {
    matches!(AnyOp::cast(op), Some(AnyOp::Reshape(_) | AnyOp::Empty(_) | AnyOp::Load(_))) || op.dialect() == "arith"
}

/// A roofline, which is enough to tell work that hides a collective from work that does not.
fn estimate<'c>(op: Op<'c>, read: &[Value<'c>], target: &Target, cores: u32) -> f64 {
    if is_view(op) {
        return 0.0;
    }
    let points = |op: Op| axes(op).iter().map(|axis| axis.extent as f64).product::<f64>();
    let repeats = |inner: Op| inner.ancestors().map(points).product();
    let steps = op.walk().filter(|inner| inner.region_count() > 0).map(repeats).fold(1.0, f64::max);
    // An update or a slice touches no more than it has points.
    let touched = |tensor: Value<'c>| (bytes([tensor]) as f64).min(4.0 * steps);
    let moved: f64 = read.iter().copied().chain(op.results()).map(touched).sum();
    let ns = (2.0 * steps / target.peak_flops_per_ns()).max(moved / target.peak_dma_bytes_per_ns());
    target.stalls.kernel_boundary_ns + ns / f64::from(cores)
}
