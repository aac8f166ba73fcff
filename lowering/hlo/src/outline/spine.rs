//! A block as a sequence in which layers can be seen.
//!
//! Exporters put some ops wherever they like: a mask is made once or in every layer, and a weight is transposed at its
//! use or at the top. Those ops are *loose*: they count as part of each op that needs them, and are copied into its
//! layer, where they can be fused. Constants and slices of stacked weights differ from layer to layer, so they stay
//! outside. The other ops are the *spine*.

use std::ops::Range;

use floe_hlo::stablehlo::{AnyOp, ConstantOp, CustomCallOp};
use floe_mlir::{Block, Op, Value};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{
    fingerprint::{Fingerprint, Fingerprinter},
    repeats::{Item, find_runs},
};
use crate::expand_calls::{Marker, marker};

/// The most ops that are copied for the sake of one.
const MOST_LOOSE: usize = 64;

/// A layer may hand this many tensors past its neighbours, such as its keys and values, or take as many, such as a mask.
const MOST_CROSSING: usize = 6;

pub type Series = Vec<Range<usize>>;

pub struct Spine<'c> {
    pub block: Block<'c>,
    pub ops: Vec<Op<'c>>,
    pub loose: FxHashSet<Op<'c>>,
    items: Vec<Item>,
    /// The position of the last op that needs each value. The terminator comes after all.
    last_uses: FxHashMap<Value<'c>, usize>,
    /// The positions of the ops that call a function.
    calls: Vec<usize>,
}

/// What a loose op is computed from.
#[derive(Clone, Copy)]
struct Cone {
    size: usize,
    is_constant: bool,
}

impl<'c> Spine<'c> {
    pub fn of(block: Block<'c>, fingerprinter: &mut Fingerprinter<'c>) -> Self {
        let (ops, loose) = partition(block, fingerprinter);
        let fingerprints: Vec<Fingerprint> =
            ops.iter().chain([&block.terminator()]).map(|&op| fingerprinter.fingerprint(&[op], &loose)).collect();
        let positions: FxHashMap<Op, usize> = ops.iter().copied().zip(0..).collect();
        let last_uses = fingerprints
            .iter()
            .enumerate()
            .flat_map(|(at, fingerprint)| fingerprint.inputs.iter().map(move |&input| (input, at)))
            .collect();
        let item = |(op, fingerprint): (&Op<'c>, &Fingerprint<'c>)| Item {
            structure: fingerprint.structure,
            products: fingerprint.products,
            has_convolution: fingerprint.has_convolution,
            bytes: op.results().map(bytes).fold(0, i64::saturating_add),
            sources: fingerprint
                .inputs
                .iter()
                .filter_map(|input| positions.get(&input.defining_op()?).copied())
                .collect(),
        };
        let items = ops.iter().zip(&fingerprints).map(item).collect();
        let calls = ops.iter().positions(|&op| fingerprinter.callee(op).is_some()).collect();
        Self { block, ops, loose, items, last_uses, calls }
    }

    /// Lists of layers that follow each other: those to cut here, and those to find again after fusion. No two overlap.
    pub fn series(&self) -> (Vec<Series>, Vec<Series>) {
        let marked = self.marked_layers();
        if !marked.is_empty() {
            return (vec![marked], Vec::new());
        }
        let runs = find_runs(&self.items);
        let covered: FxHashSet<usize> = runs.iter().flatten().cloned().flatten().collect();
        let calls = self.calls.iter().copied().filter(|at| self.items[*at].products > 0 && !covered.contains(at));
        let uses = calls.clone().counts_by(|at| self.items[at].structure);
        let repeated = calls.filter(|&at| uses[&self.items[at].structure] > 1);
        runs.into_iter()
            .chain(repeated.map(|at| std::iter::once(at..at + 1).collect()))
            .partition(|it| self.stands_alone(it))
    }

    /// Whether these layers lose little if each is compiled without its neighbours. One with convolutions needs the same
    /// layouts as they, and a gradient would have to store whatever its two halves share.
    fn stands_alone(&self, layers: &[Range<usize>]) -> bool {
        let (first, last) = (&layers[0], &layers[layers.len() - 1]);
        let saved = self.ops[first.clone()].iter().flat_map(|op| op.results());
        let saved = saved.filter(|result| self.last_uses.get(result).is_some_and(|&at| at >= last.end));
        let items = &self.items[last.clone()];
        let restored = items.iter().flat_map(|item| &item.sources).filter(|&&source| source < first.start).unique();
        saved.count().max(restored.count()) <= MOST_CROSSING && !items.iter().any(|item| item.has_convolution)
    }

    /// The results that are needed after `range`: the position of each one's op in the range, and its number.
    pub fn passed_on(&self, range: Range<usize>) -> impl Iterator<Item = (usize, usize)> {
        let is_needed = move |result: Value<'c>| self.last_uses.get(&result).is_some_and(|&last| last >= range.end);
        let ops = self.ops[range.start..range.end].iter().enumerate();
        ops.flat_map(move |(position, op)| op.results().positions(is_needed).map(move |number| (position, number)))
    }

    /// From a start to the last end before the next start, since each tensor may have a marker of its own.
    fn marked_layers(&self) -> Vec<Range<usize>> {
        let (mut layers, mut start) = (Vec::<Range<usize>>::new(), None);
        for (at, &op) in self.ops.iter().enumerate() {
            match (CustomCallOp::cast(op).and_then(|call| marker(call.call_target_name())), start, layers.last_mut()) {
                (Some(Marker::Start), None, _) => start = Some(at),
                (Some(Marker::End), Some(first), _) => {
                    layers.push(first..at + 1);
                    start = None;
                }
                (Some(Marker::End), None, Some(layer)) => layer.end = at + 1,
                _ => {}
            }
        }
        layers
    }
}

fn bytes(value: Value<'_>) -> i64 {
    value.ty().element_count().saturating_mul(value.ty().element().byte_width().unwrap_or(8) as i64)
}

/// The spine and the loose ops.
fn partition<'c>(block: Block<'c>, fingerprinter: &mut Fingerprinter<'c>) -> (Vec<Op<'c>>, FxHashSet<Op<'c>>) {
    let (mut spine, mut cones, none) = (Vec::new(), FxHashMap::<Op, Cone>::default(), FxHashSet::default());
    for op in block.ops().take_while(|&op| op != block.terminator()).filter(|&op| !stays_outside(op)) {
        let fingerprint = fingerprinter.fingerprint(&[op], &none);
        let sources = fingerprint.inputs.iter().map(|input| cones.get(&input.defining_op()?).copied()).collect_vec();
        let size = 1 + sources.iter().flatten().map(|cone| cone.size).sum::<usize>();
        let is_constant = fingerprint.products == 0
            && !fingerprint.is_random
            && CustomCallOp::cast(op).is_none()
            && sources.iter().all(|cone| cone.is_some_and(|cone| cone.is_constant));
        if size <= MOST_LOOSE && (is_constant || is_view(op)) {
            cones.insert(op, Cone { size, is_constant });
        } else {
            spine.push(op);
        }
    }
    (spine, cones.into_keys().collect())
}

fn stays_outside(op: Op<'_>) -> bool {
    ConstantOp::cast(op).is_some()
        || matches!(AnyOp::cast(op), Some(AnyOp::Slice(slice)) if slice.operand().as_argument().is_some())
}

/// Whether the op gives its operand in another form that is no smaller.
fn is_view(op: Op<'_>) -> bool {
    use AnyOp::*;
    match AnyOp::cast(op) {
        Some(Convert(convert)) => bytes(convert.result()) >= bytes(convert.operand()),
        any => matches!(any, Some(Broadcast(_) | BroadcastInDim(_) | GetTupleElement(_) | Reshape(_) | Transpose(_))),
    }
}
