//! What a transfer asks of each DMA engine, from its patterns alone.
//!
//! A descriptor moves one run that is contiguous on both sides. The engine that serves a run's SBUF partition moves
//! it, and runs from HBM to HBM are dealt out in turn.

use std::ops::Range;

use crate::generated::{any_compute, any_sequencer};
use crate::timing::Issue;
use crate::{Collective, CollectiveKind, DgeMode, Instruction, Queue, Space, Target, View};

#[derive(Clone, Debug, PartialEq)]
pub struct Transfer {
    pub queue: Option<Queue>,
    pub issue: Issue,
    pub is_software_dge: bool,
    /// From the last byte until the semaphore's update.
    pub completion_ns: f64,
    pub descriptors: u64,
    /// What it reads from HBM and writes to it.
    pub hbm_bytes: u64,
    /// The time for which it holds the DMA engines, summed over them.
    pub total_ns: f64,
    /// For a collective: from when all of its devices are ready until it is done.
    pub collective_ns: Option<f64>,
    /// The partitions that share the work equally, unless it is dealt out in turn.
    partitions: Option<Range<u32>>,
    engines: u32,
    partitions_per_engine: u32,
}

impl Transfer {
    pub(super) fn of(instruction: &Instruction<View>, target: &Target) -> Option<Self> {
        let dma = &target.timing.dma;
        let (dst, srcs, slowdown) = match instruction {
            Instruction::DmaCopy(i) => (&i.dst, std::slice::from_ref(&i.src), None),
            Instruction::Sendrecv(i) => (&i.dst, std::slice::from_ref(&i.src), None),
            Instruction::DmaCompute(i) => (&i.dst, &i.srcs[..], None),
            Instruction::DmaFma(i) => (&i.dst, &i.srcs[..], None),
            Instruction::DmaTranspose(i) => {
                let slowdown = if i.src.space == Space::Hbm { dma.transpose_from_hbm } else { dma.transpose_from_sbuf };
                (&i.dst, std::slice::from_ref(&i.src), Some(slowdown))
            }
            any_compute!() | any_sequencer!() => return None,
            _ => return Some(Self::of_collective(&instruction.collective()?, instruction.queue(), target)),
        };
        let on_chip = [dst].into_iter().chain(srcs).find(|side| side.space == Space::Sbuf);
        let in_hbm = [dst].into_iter().chain(srcs).filter(|side| side.space == Space::Hbm);
        let mode = match instruction.dge_mode() {
            Some(DgeMode::Unknown) if !instruction.has_runtime_address() => DgeMode::None,
            mode => mode.unwrap_or(DgeMode::None),
        };
        let stores = dst.space == Space::Hbm;
        let mut transfer = Self {
            // Until its mode is chosen, it is not known which transfers it will follow.
            queue: instruction.queue().filter(|_| instruction.dge_mode() != Some(DgeMode::Unknown)),
            issue: dma.issue(mode),
            is_software_dge: mode == DgeMode::Swdge,
            completion_ns: if stores { dma.store_completion_ns } else { dma.load_completion_ns },
            descriptors: 0,
            hbm_bytes: in_hbm.fold(0, |total, side| total.saturating_add(side.pattern.bytes())),
            total_ns: 0.0,
            collective_ns: None,
            partitions: on_chip
                .map(|side| side.partition.into()..u32::from(side.partition) + side.pattern.partitions()),
            engines: target.dma.engines,
            partitions_per_engine: target.partitions / target.dma.engines,
        };
        for src in srcs {
            let descriptors = if slowdown.is_some() { transposed_runs(dst, src) } else { shared_runs(dst, src) };
            let bytes = dst.pattern.bytes().max(src.pattern.bytes()) as f64;
            let each = bytes / descriptors as f64;
            let merging = if on_chip.is_none() && each < dma.burst_bytes { dma.partial_burst_ns } else { 0.0 };
            transfer.descriptors += descriptors;
            transfer.total_ns += slowdown.unwrap_or(1.0) * descriptors as f64 * dma.descriptor_ns(each).max(merging);
        }
        Some(transfer)
    }

    /// The DMA engines move what crosses the links at their usual rate, beside their other work (assumed).
    fn of_collective(collective: &Collective<View>, queue: Option<Queue>, target: &Target) -> Self {
        let (dma, bytes) = (&target.timing.dma, collective.bytes());
        let from_others = 1.0 - 1.0 / collective.groups.size as f64;
        let crossings = match collective.kind {
            CollectiveKind::AllReduce(_) => 2.0 * from_others,
            CollectiveKind::Permute => 1.0,
            _ => from_others,
        };
        let cores = if collective.all_cores { target.max_cores } else { 1 };
        let moved = crossings * bytes as f64 / f64::from(cores);
        // The measured times hold the way from the trigger to the data, and from the data to the semaphore.
        let busy_ns = dma.static_descriptors.busy_ns;
        Self {
            queue,
            issue: Issue { busy_ns, start_ns: busy_ns },
            is_software_dge: false,
            completion_ns: 0.0,
            descriptors: target.dma.engines.into(),
            hbm_bytes: moved as u64,
            total_ns: moved / dma.bytes_per_ns,
            collective_ns: Some(target.fabric.ns(collective.kind, collective.groups, bytes)),
            partitions: None,
            engines: target.dma.engines,
            partitions_per_engine: target.partitions / target.dma.engines,
        }
    }

    /// The time for which it holds each DMA engine.
    pub fn shares_ns(&self) -> impl Iterator<Item = f64> {
        (0..self.engines).map(|engine| self.engine_ns(engine))
    }

    fn engine_ns(&self, engine: u32) -> f64 {
        let (share, whole) = match &self.partitions {
            Some(rows) => {
                let first = engine * self.partitions_per_engine;
                let served = rows.end.min(first + self.partitions_per_engine).saturating_sub(rows.start.max(first));
                (served.into(), rows.len() as u64)
            }
            None => (self.descriptors.saturating_sub(engine.into()).div_ceil(self.engines.into()), self.descriptors),
        };
        self.total_ns * share as f64 / whole as f64
    }

    /// The time for which it holds the engine that has most to do.
    pub fn longest_ns(&self) -> f64 {
        self.shares_ns().fold(0.0, f64::max)
    }
}

/// A run ends wherever either side's does. Between two ranges of HBM, it also ends with each row of `dst`.
fn shared_runs(dst: &View, src: &View) -> u64 {
    let elements = dst.pattern.elements();
    let (mut written, read) = (dst.pattern.contiguous_run(dst.space), src.pattern.contiguous_run(src.space));
    if (dst.space, src.space) == (Space::Hbm, Space::Hbm) && !dst.pattern.free_dims().is_empty() {
        written = written.min(dst.free_elements());
    }
    let both = num_integer::lcm(written, read);
    elements / written + elements / read - elements / both
}

/// A transpose is costed from the copy that would fill `dst`, as long as it too reads consecutive elements.
fn transposed_runs(dst: &View, src: &View) -> u64 {
    let scattered = src.pattern.dims.last().is_some_and(|dim| dim.count > 1 && dim.stride != 1);
    dst.pattern.elements() / if scattered { 1 } else { dst.pattern.contiguous_run(dst.space) }
}
