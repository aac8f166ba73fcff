//! Chooses among each kernel's ways to use two cores, so that a tensor tends to be read by the core that wrote it.
//!
//! Such a tensor needs no barrier, and may stay in SBUF. This only weighs costs. `walrus-split-cores` finds from the
//! transfers themselves where the cores must meet.

use std::cmp::Reverse;

use floe_isa::contention::hbm_ns;
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Choice;
use crate::heuristics::{
    AFFINITY_SWEEPS, BARRIERS_AFTER_A_MATMUL, EXPOSED_LOAD, LEAST_SHARE_BESIDE_LOADS, MOST_CONSUMERS,
    RESIDENT_SHARE_OF_SBUF,
};
use crate::kernel::{Address, Kernel, NodeId, TensorId};
use crate::plan::Machine;

/// A kernel that has a plan.
pub struct Candidate<'a> {
    pub kernel: &'a Kernel,
    pub results: Vec<TensorId>,
    /// Whether it is in a loop or a branch, which both cores must then enter and leave together.
    pub is_in_control: bool,
    /// The quickest first.
    pub choices: &'a [Choice],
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

impl Owner {
    fn period(self) -> Option<i64> {
        if let Self::Split { period, .. } = self { Some(period) } else { None }
    }
}

/// The owners of a kernel's results and of its operands, under one of its choices.
struct Owners {
    written: Owner,
    read: Vec<(TensorId, Owner)>,
}

impl Owners {
    fn of(kernel: &Kernel, choice: &Choice) -> Self {
        let kernel = kernel.with_axes(choice.change);
        let owner = |address: &Address| {
            let Some(shard) = choice.plan.shard else { return Owner::First };
            match address.linear.coefficient(shard.axis) {
                0 => Owner::Both,
                step => Owner::Split { boundary: step * shard.cut, period: step * kernel.graph.extent(shard.axis) },
            }
        };
        let read = kernel.loads().map(|(_, tensor, address)| (tensor, owner(address))).collect();
        Self { written: owner(&kernel.written()), read }
    }
}

/// A tensor that one candidate writes and another reads.
struct Edge {
    producer: usize,
    consumer: usize,
    tensor: TensorId,
    /// What it costs if the tensor passes between the cores.
    crossing_ns: f64,
}

impl Edge {
    fn crosses(&self, producer: &Owners, consumer: &Owners) -> bool {
        consumer.read.iter().any(|&(tensor, owner)| tensor == self.tensor && owner != producer.written)
    }
}

/// For each candidate, the position of the choice to take.
pub fn pick(candidates: &[Candidate], machine: Machine) -> Vec<usize> {
    let quickest = vec![0; candidates.len()];
    if candidates.iter().all(|candidate| candidate.choices.len() < 2) {
        return quickest;
    }
    let all_owners = |it: &Candidate| it.choices.iter().map(|choice| Owners::of(it.kernel, choice)).collect_vec();
    let owners = candidates.iter().map(all_owners).collect_vec();
    let edges = edges(candidates, machine);
    let readers = edges.iter().map(|edge| edge.tensor).counts();
    let edges_at = edges.iter().flat_map(|edge| [(edge.producer, edge), (edge.consumer, edge)]).into_group_map();

    let uses = candidates.iter().flat_map(|candidate| candidate.kernel.operands()).counts();
    let is_kept = |tensor: TensorId| uses[&tensor] > MOST_CONSUMERS && !readers.contains_key(&tensor);
    let own_ns = |(candidate, owners): (&Candidate, &Vec<Owners>)| {
        let ways = candidate.choices.iter().zip(owners);
        ways.map(|(choice, owners)| without_kept_loads(candidate.kernel, choice, owners, machine, is_kept))
            .collect_vec()
    };
    let own_ns = candidates.iter().zip(&owners).map(own_ns).collect_vec();

    // The time of the kernel `own` under one of its choices, and that of the barriers which its neighbours' picks then need.
    let total_ns = |own: usize, position: usize, picks: &[usize]| {
        let owners_of = |kernel: usize| &owners[kernel][if kernel == own { position } else { picks[kernel] }];
        let mut crossed = FxHashSet::default();
        let mut crossing_ns = 0.0;
        for edge in edges_at.get(&own).into_iter().flatten() {
            // One barrier serves all the readers of a tensor.
            if edge.crosses(owners_of(edge.producer), owners_of(edge.consumer)) && crossed.insert(edge.tensor) {
                let is_one_of_many = edge.consumer == own && readers[&edge.tensor] > MOST_CONSUMERS;
                crossing_ns += edge.crossing_ns / if is_one_of_many { readers[&edge.tensor] as f64 } else { 1.0 };
            }
        }
        // A kernel that only goes on with what each core has just computed needs no start or meeting of its own.
        let choice = &candidates[own].choices[position];
        let goes_on = |edge: &&Edge| {
            let [producer, consumer] = [edge.producer, own].map(owners_of);
            edge.consumer == own && producer.written != Owner::First && !edge.crosses(producer, consumer)
        };
        let stalls = &machine.target.stalls;
        let sharing_ns = match choice.plan.shard {
            Some(_) if edges_at.get(&own).is_some_and(|edges| edges.iter().any(goes_on)) => -stalls.second_core_ns,
            Some(_) if candidates[own].is_in_control => stalls.core_barrier_ns,
            _ => 0.0,
        };
        (own_ns[own][position] + sharing_ns, crossing_ns)
    };

    // One kernel after another takes what is best beside its neighbours as they are.
    let settle = |mut picks: Vec<usize>| {
        for _ in 0..AFFINITY_SWEEPS {
            for (own, candidate) in candidates.iter().enumerate() {
                let times = (0..candidate.choices.len()).map(|position| total_ns(own, position, &picks));
                let totals = times.map(|(own_ns, crossing_ns)| own_ns + crossing_ns);
                picks[own] = totals.position_min_by(f64::total_cmp).expect("a candidate has a choice");
            }
        }
        // Both ends of an edge have counted it.
        let times = picks.iter().enumerate().map(|(own, &position)| total_ns(own, position, &picks));
        (times.map(|(own_ns, crossing_ns)| own_ns + crossing_ns / 2.0).sum::<f64>(), picks)
    };

    // A chain of short kernels gains from a second core only as a whole, which no single change would find.
    let first_shared = |it: &Candidate| it.choices.iter().position(|choice| choice.plan.shard.is_some()).unwrap_or(0);
    // Nor would one find that all of them do best to divide their rows.
    let outermost =
        |ways: &Vec<Owners>| ways.iter().position_min_by_key(|way| Reverse(way.written.period())).unwrap_or(0);
    let starts = [quickest, candidates.iter().map(first_shared).collect(), owners.iter().map(outermost).collect()];
    starts.map(settle).into_iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are three").1
}

/// The time of `choice` if the operands that many kernels read, as the weights of a recurrence, are in SBUF already.
fn without_kept_loads(
    kernel: &Kernel,
    choice: &Choice,
    owners: &Owners,
    machine: Machine,
    is_kept: impl Fn(TensorId) -> bool,
) -> f64 {
    let load_ns = |(load, tensor, _): (NodeId, TensorId, &Address)| {
        let node = &kernel.graph[load];
        let bytes = kernel.graph.points(node.axes) as f64 * node.dtype.bytes() as f64;
        let is_halved = owners.read.iter().any(|read| read.0 == tensor && matches!(read.1, Owner::Split { .. }));
        let stays = is_kept(tensor) && bytes <= RESIDENT_SHARE_OF_SBUF * machine.sbuf_bytes() as f64;
        let own_bytes = if is_halved { bytes / 2.0 } else { bytes };
        if stays { hbm_ns(machine.target, 2, own_bytes) } else { 0.0 }
    };
    // Tensor's work was hidden behind those loads.
    (choice.ns - kernel.loads().map(load_ns).sum::<f64>()).max(LEAST_SHARE_BESIDE_LOADS * choice.ns)
}

fn edges(candidates: &[Candidate], machine: Machine) -> Vec<Edge> {
    let mut producers = FxHashMap::default();
    for (position, candidate) in candidates.iter().enumerate() {
        producers.extend(candidate.results.iter().map(|&tensor| (tensor, position)));
    }
    let mut edges = Vec::new();
    for (consumer, candidate) in candidates.iter().enumerate() {
        for tensor in candidate.kernel.operands() {
            if let Some(&producer) = producers.get(&tensor) {
                let crossing_ns = crossing_ns(candidates[producer].kernel, machine);
                edges.push(Edge { producer, consumer, tensor, crossing_ns });
            }
        }
    }
    edges
}

/// A barrier, and the load of a result that could otherwise have stayed in SBUF.
fn crossing_ns(producer: &Kernel, machine: Machine) -> f64 {
    let bytes = producer.result_bytes() as f64;
    let could_stay = bytes <= machine.sbuf_bytes() as f64;
    let load_ns = if could_stay { bytes / machine.target.timing.dma.hbm_bytes_per_ns } else { 0.0 };
    let barriers = if producer.has_matmul() { BARRIERS_AFTER_A_MATMUL } else { 1.0 };
    barriers * machine.target.stalls.core_barrier_ns + EXPOSED_LOAD * load_ns
}
