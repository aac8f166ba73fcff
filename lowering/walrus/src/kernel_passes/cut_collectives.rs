//! Cuts a large collective into pieces, so that the first runs while the kernel before it computes the rest, and the
//! kernel after it starts before the last has come.
//!
//! Each piece pays the links' latency again, so the pass plays each number of pieces against the times at which those
//! kernels write and read each part. It only cuts: the schedulers start a piece once its sources are written. It runs
//! on the kernels of both cores, before `walrus-split-cores` gives each core the same pieces.

use floe_isa::{Collective, CollectiveKind, Pattern, Space, Target};
use floe_mlir::Pass;
use floe_walrus::model::{Access, Function, Module, Statement};

use super::edit;
use super::progress::{Progress, Touch};
use crate::heuristics::{LEAST_CUT_BYTES, LEAST_GAIN_OF_CUTTING, MOST_PIECES};

pub static PASS: Pass = Pass::on_module(
    "walrus-cut-collectives",
    "Cut large collectives into pieces that overlap their neighbours",
    |op, _| {
        edit(op, |module, target, _| {
            // Programs that were written for each core must keep the same collectives.
            if module.entries().len() == 1 {
                let cut = |function| Cutter { module, target, function }.body(&function.body);
                let bodies = Vec::from_iter(module.functions.iter().map(cut));
                module.functions.iter_mut().zip(bodies).for_each(|(function, body)| function.body = body);
            }
        })
    },
);

struct Cutter<'a> {
    module: &'a Module,
    target: &'static Target,
    function: &'a Function,
}

/// The least that a piece can be.
struct Part {
    dst: Access,
    src: Access,
    /// When the kernel before has written it, and when the kernel after first reads it, each from its own start.
    ready: f64,
    needed: f64,
}

impl Cutter<'_> {
    /// Devices that have taken different arms of a branch may meet, so those are left as they are.
    fn body(&self, body: &[Statement]) -> Vec<Statement> {
        let mut cut = Vec::new();
        for (position, statement) in body.iter().enumerate() {
            match statement {
                Statement::Instruction(instruction, location)
                    if let Some(collective) = instruction.collective()
                        && let Some(pieces) = self.pieces(&collective, &body[..position], &body[position + 1..]) =>
                {
                    for piece in pieces {
                        let (dsts, srcs): (Vec<_>, Vec<_>) = piece.into_iter().unzip();
                        cut.push(Statement::Instruction(
                            Collective { dsts: &dsts, srcs: &srcs, ..collective }.into(),
                            *location,
                        ));
                    }
                }
                Statement::While { .. } => {
                    let mut repeat = statement.clone();
                    repeat.bodies_mut().for_each(|nested| *nested = self.body(nested));
                    cut.push(repeat);
                }
                _ => cut.push(statement.clone()),
            }
        }
        cut
    }

    /// The results and the sources of each piece, unless it is best left whole.
    fn pieces(
        &self,
        collective: &Collective<Access>,
        before: &[Statement],
        after: &[Statement],
    ) -> Option<Vec<Vec<(Access, Access)>>> {
        let Collective { kind, dsts, srcs, groups, .. } = *collective;
        let bytes = |dst: &Access, src: &Access| dst.pattern.bytes().max(src.pattern.bytes());
        let is_plain =
            |access: &Access| self.function[access.buffer].space == Space::Hbm && access.offset.terms.is_empty();
        let is_apart = dsts.iter().all(|dst| srcs.iter().all(|src| src.buffer != dst.buffer));
        let total: u64 = dsts.iter().zip(srcs).map(|(dst, src)| bytes(dst, src)).sum();
        if total < LEAST_CUT_BYTES || !is_apart || !dsts.iter().chain(srcs).all(is_plain) {
            return None;
        }
        let (dsts, srcs): (Vec<_>, Vec<_>) = divided(collective).into_iter().unzip();
        let producer =
            Progress::of(&self.kernel(before.iter().rev()), &srcs, Touch::LastWrite, self.module, self.target);
        let consumer = Progress::of(&self.kernel(after.iter()), &dsts, Touch::FirstRead, self.module, self.target);
        // Other work has been put behind it, and hides it whole.
        if consumer.ns > 0.0 && consumer.times.iter().all(Option::is_none) {
            return None;
        }
        let part = |(dst, src, ready, needed): (Access, Access, &Option<f64>, &Option<f64>)| Part {
            dst,
            src,
            ready: ready.unwrap_or(0.0),
            needed: needed.unwrap_or(consumer.ns),
        };
        let mut parts = Vec::from_iter(itertools::izip!(dsts, srcs, &producer.times, &consumer.times).map(part));
        let (ready, needed) =
            (spread(parts.iter().map(|part| part.ready)), spread(parts.iter().map(|part| part.needed)));
        let key = |part: &Part| if ready >= needed { part.ready } else { part.needed };
        parts.sort_by(|a, b| key(a).total_cmp(&key(b)));

        // When the kernel after can start, and never wait.
        let start = |&length: &usize| {
            let (mut links_free, mut start) = (0.0f64, producer.ns);
            for piece in parts.chunks(length) {
                let sending =
                    self.target.fabric.ns(kind, groups, piece.iter().map(|part| bytes(&part.dst, &part.src)).sum());
                links_free = piece.iter().map(|part| part.ready).fold(links_free, f64::max) + sending;
                start = piece.iter().map(|part| links_free - part.needed).fold(start, f64::max);
            }
            start
        };
        let lengths = (0..=MOST_PIECES.ilog2()).map(|halvings| parts.len().div_ceil(1 << halvings));
        let length = lengths.min_by(|a, b| start(a).total_cmp(&start(b)))?;
        let gain = start(&parts.len()) - start(&length);
        let operands = |piece: &[Part]| piece.iter().map(|part| (part.dst.clone(), part.src.clone())).collect();
        (gain > LEAST_GAIN_OF_CUTTING * self.target.fabric.ns(kind, groups, total))
            .then(|| parts.chunks(length).map(operands).collect())
    }

    /// The calls of the first kernel in `statements`: one for each core that shares it.
    fn kernel<'s>(&self, statements: impl Iterator<Item = &'s Statement>) -> Vec<&'s Statement> {
        let mut calls: Vec<&Statement> = Vec::new();
        for statement in statements.filter(|statement| !matches!(statement, Statement::Alloc(_))) {
            match (statement, calls.first()) {
                (Statement::Call { .. }, None) => calls.push(statement),
                (Statement::Call { arguments, .. }, Some(Statement::Call { arguments: same, .. }))
                    if arguments == same =>
                {
                    calls.push(statement)
                }
                _ => break,
            }
        }
        calls
    }
}

fn spread(times: impl Iterator<Item = f64> + Clone) -> f64 {
    times.clone().fold(0.0, f64::max) - times.fold(f64::INFINITY, f64::min)
}

/// Its results with their sources. An all-reduce treats each element alone, so its operands can be cut anywhere.
fn divided(collective: &Collective<Access>) -> Vec<(Access, Access)> {
    /// In elements, so that no two parts share a word.
    const GRAIN: u64 = 1024;
    let operands = collective.dsts.iter().zip(collective.srcs);
    if !matches!(collective.kind, CollectiveKind::AllReduce(_)) {
        return operands.map(|(dst, src)| (dst.clone(), src.clone())).collect();
    }
    let total: u64 = collective.srcs.iter().map(|src| src.pattern.elements()).sum();
    let step = total.div_ceil(2 * MOST_PIECES).next_multiple_of(GRAIN).min(1 << 31);
    let mut parts = Vec::new();
    for (dst, src) in operands {
        let count = src.pattern.elements();
        parts.extend((0..count).step_by(step as usize).map(|start| {
            let pattern = Pattern::row_major(src.pattern.dtype, &[step.min(count - start) as u32]);
            [dst, src]
                .map(|whole| Access::new(whole.buffer, whole.offset.constant + start as i64, pattern.clone()))
                .into()
        }));
    }
    parts
}
