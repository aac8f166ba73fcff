//! Chooses among each kernel's ways to use two cores, so that a tensor tends to be read by the core that wrote it.
//!
//! Such a tensor needs no barrier, and may stay in SBUF. This only weighs costs. `walrus-split-cores` finds from the
//! transfers themselves where the cores must meet.

use floe_isa::Target;
use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::Choice;
use crate::kernel::{Address, Kernel, TensorId};

/// What a barrier costs: the pipelines on both sides of it drain and fill.
pub const MEETING_NS: f64 = 3500.0;
/// The share of the time to load a tensor that shows when it cannot stay on the chip.
const EXPOSED_LOAD: f64 = 0.5;
const SWEEPS: usize = 3;

pub struct Candidate<'a> {
    pub kernel: &'a Kernel,
    pub results: Vec<TensorId>,
    /// Whether it is in a loop or a branch, which both cores must then enter and leave together.
    pub is_in_control: bool,
    /// The quickest first.
    pub ways: &'a [Choice],
}

/// Which core touches each element of a tensor.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    First,
    Both,
    /// Of every `period` elements, the second core has those from `boundary` on.
    Split {
        boundary: i64,
        period: i64,
    },
}

/// The owners of a kernel's results and of its operands, in one of its ways.
struct Owners {
    written: Owner,
    read: Vec<(TensorId, Owner)>,
}

impl Owners {
    fn of(kernel: &Kernel, way: &Choice) -> Self {
        let kernel = kernel.with_axes(way.change);
        let owner = |address: &Address| match way.plan.shard.map(|it| (it, address.linear.coefficient(it.axis))) {
            None => Owner::First,
            Some((_, 0)) => Owner::Both,
            Some((shard, step)) => {
                Owner::Split { boundary: step * shard.cut, period: step * kernel.graph.extent(shard.axis) }
            }
        };
        let read = kernel.loads().map(|(_, tensor, address)| (tensor, owner(address))).collect();
        Self { written: owner(&kernel.written()), read }
    }
}

struct Edge {
    producer: usize,
    consumer: usize,
    tensor: TensorId,
    /// If the tensor passes between the cores.
    ns: f64,
}

/// For each candidate, the position of the way to take.
pub fn agree(candidates: &[Candidate], target: &Target) -> Vec<usize> {
    let mut picks = vec![0; candidates.len()];
    if candidates.iter().all(|candidate| candidate.ways.len() < 2) {
        return picks;
    }
    let all_owners = |it: &Candidate| it.ways.iter().map(|way| Owners::of(it.kernel, way)).collect_vec();
    let (owners, edges) = (candidates.iter().map(all_owners).collect_vec(), edges(candidates, target));
    let at_kernel = edges.iter().flat_map(|edge| [(edge.producer, edge), (edge.consumer, edge)]).into_group_map();
    // Each kernel in turn takes what is best beside its neighbours as they are.
    for own in (0..SWEEPS).flat_map(|_| 0..candidates.len()) {
        let total = |way: &usize| {
            let owners_of = |kernel: usize| &owners[kernel][if kernel == own { *way } else { picks[kernel] }];
            let crosses = |edge: &&&Edge| {
                let (written, read) = (owners_of(edge.producer).written, &owners_of(edge.consumer).read);
                read.iter().any(|&(tensor, owner)| tensor == edge.tensor && owner != written)
            };
            // One barrier serves all the readers of a tensor.
            let crossing = at_kernel.get(&own).into_iter().flatten().filter(crosses).unique_by(|edge| edge.tensor);
            let Choice { plan, ns, .. } = &candidates[own].ways[*way];
            let control_ns = if candidates[own].is_in_control && plan.shard.is_some() { MEETING_NS } else { 0.0 };
            ns + control_ns + crossing.map(|edge| edge.ns).sum::<f64>()
        };
        picks[own] = (0..owners[own].len()).min_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or(0);
    }
    picks
}

fn edges(candidates: &[Candidate], target: &Target) -> Vec<Edge> {
    let planned = || candidates.iter().enumerate().filter(|(_, candidate)| !candidate.ways.is_empty());
    let producers: FxHashMap<TensorId, usize> =
        planned().flat_map(|(own, it)| it.results.iter().map(move |&tensor| (tensor, own))).collect();
    let on_chip = (target.sbuf.usable_bytes * u64::from(target.partitions)) as f64;
    let edge = |(consumer, tensor): (usize, TensorId)| {
        let producer = *producers.get(&tensor)?;
        let kernel = candidates[producer].kernel;
        let bytes = kernel.points() as f64 * kernel.graph[kernel.results[0]].dtype.bytes() as f64;
        let load_ns = if bytes <= on_chip { bytes / target.timing.dma.hbm_bytes_per_ns } else { 0.0 };
        Some(Edge { producer, consumer, tensor, ns: MEETING_NS + EXPOSED_LOAD * load_ns })
    };
    let reads = planned().flat_map(|(own, it)| it.kernel.operands().into_iter().map(move |tensor| (own, tensor)));
    reads.filter_map(edge).collect()
}
