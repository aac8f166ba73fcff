//! How long a kernel's code will take once the back end has overlapped it.
//!
//! Engines, DMA and ports work at once, so the busiest of them sets the pace. That needs a second copy of each tile
//! that a loop refills. Where SBUF has no room for one, the time to fill the tile shows.

use floe_isa::cost::{Cost, cost};
use floe_isa::{Engine, Instruction, Space, Target, View, rules};
use floe_walrus::model::{Access, BufferId, Function, Statement, walk};

use super::Machine;

/// The share of the other resources' time that a schedule fails to hide. It also favours plans that do less.
const IMPERFECT_OVERLAP: f64 = 0.05;
const CONTENTION_NORM: i32 = 8;
/// The share of their common time for which Vector and Scalar wait for each other, as they work on one chain.
const TAKING_TURNS: f64 = 0.3;
/// The share of the first loads and the last stores that neighbouring kernels do not hide.
const EXPOSED_ENDS: f64 = 0.8;
/// The share of SBUF that is left to the allocator's gaps and to the kernels before and after.
const SBUF_RESERVE: f64 = 0.04;

/// Of two plans that are as fast, the one with fewer instructions compiles sooner and is smaller.
const INSTRUCTION_NS: f64 = 1.5;

pub struct Estimate {
    pub ns: f64,
    /// The greatest share of SBUF or PSUM that it needs at once. Above 1 it does not fit.
    pub fullness: f64,
}

fn views<'a>(function: &Function, instruction: &'a Instruction<Access>) -> Instruction<View<'a>> {
    instruction.map(|access| View::unplaced(function[access.buffer].space, &access.pattern))
}

pub fn cost_in(function: &Function, instruction: &Instruction<Access>, target: &Target) -> Cost {
    cost(&views(function, instruction), target)
}

pub fn obeys_rules(function: &Function, instruction: &Instruction<Access>, target: &Target) -> bool {
    rules::check(&views(function, instruction), target).is_ok()
}

/// Whether every instruction obeys the hardware and the DGE levels.
pub fn is_legal(function: &Function, machine: Machine) -> bool {
    let mut is_legal = true;
    walk(&function.body, &mut |statement| {
        if let (true, Statement::Instruction(instruction, _)) = (is_legal, statement) {
            let permits = |per_row| if per_row { machine.vector_offsets } else { machine.scalar_offsets };
            is_legal = instruction.indirection().is_none_or(|indirection| permits(indirection.per_row))
                && obeys_rules(function, instruction, machine.target);
        }
    });
    is_legal
}

/// `cores` run code like this at once, and share HBM.
pub fn estimate(function: &Function, target: &Target, cores: usize) -> Estimate {
    let tiles = vec![TileUse::default(); function.buffers.len()];
    let mut tally = Tally { function, target, busy: Busy::default(), tiles, positions: Vec::new() };
    let [sbuf, psum] = tally.body(&function.body, 1.0);
    let capacity = target.capacity(Space::Sbuf) as f64 * (1.0 - SBUF_RESERVE);

    let Busy { engines, dma, hbm_bytes, issue, psum_port, sbuf_port, instructions } = tally.busy;
    let dma = dma.max(cores as f64 * hbm_bytes / target.timing.dma.hbm_bytes_per_ns);
    let gpsimd = engines[Engine::GpSimd as usize];
    let [vector, scalar] = [Engine::Vector, Engine::Scalar].map(|engine| engines[engine as usize]);
    let both = vector.max(scalar) + TAKING_TURNS * vector.min(scalar);
    let loads = [
        engines[Engine::Tensor as usize],
        both.max(psum_port).max(sbuf_port),
        dma,
        if target.features.hardware_dge { issue.max(gpsimd) } else { issue + gpsimd },
    ];
    // Nearly the greatest of them, but two that are level are seldom both kept busy.
    let pace = loads.iter().map(|load| load.powi(CONTENTION_NORM)).sum::<f64>().powf(1.0 / f64::from(CONTENTION_NORM));
    let rest = (engines.iter().sum::<f64>() + dma + issue - pace).max(0.0);
    let ends: f64 = tally.tiles.iter().map(|tile| tile.transfer_ns / tile.lives.max(1.0)).sum();
    Estimate {
        ns: pace
            + INSTRUCTION_NS * instructions
            + IMPERFECT_OVERLAP * rest
            + EXPOSED_ENDS * ends.min(rest)
            + tally.stalls(capacity - sbuf).min(rest),
        fullness: (sbuf / capacity).max(psum / target.capacity(Space::Psum) as f64),
    }
}

#[derive(Clone, Copy, Default)]
struct Busy {
    engines: [f64; Engine::COUNT],
    dma: f64,
    hbm_bytes: f64,
    issue: f64,
    psum_port: f64,
    sbuf_port: f64,
    instructions: f64,
}

#[derive(Clone, Default)]
struct TileUse {
    /// How often it is made.
    lives: f64,
    /// Over all its lives: the time to write it for the first time or to store it, and the transfers' part of that.
    turnover_ns: f64,
    transfer_ns: f64,
    /// The nesting of the body that makes it, and the last statement there that uses it.
    depth: usize,
    last_use: usize,
}

struct Tally<'a> {
    function: &'a Function,
    target: &'a Target,
    busy: Busy,
    tiles: Vec<TileUse>,
    /// The current statement of each open body.
    positions: Vec<usize>,
}

impl Tally<'_> {
    /// The most bytes of a partition that `body` holds at once, in SBUF and in PSUM.
    fn body(&mut self, body: &[Statement], executions: f64) -> [f64; 2] {
        let depth = self.positions.len();
        self.positions.push(0);
        let mut nested = vec![[0.0; 2]; body.len()];
        for (position, statement) in body.iter().enumerate() {
            self.positions[depth] = position;
            match statement {
                Statement::Alloc(tile) => {
                    self.tiles[tile.index()] =
                        TileUse { lives: executions, depth, last_use: position, ..TileUse::default() }
                }
                Statement::Instruction(instruction, _) => self.instruction(instruction, executions),
                Statement::For { trips, body, .. } => nested[position] = self.body(body, executions * *trips as f64),
                _ => unreachable!("a kernel has no calls or branches"),
            }
        }
        self.positions.pop();

        let (mut live, mut peak, mut ending) = ([0.0; 2], [0.0f64; 2], vec![[0.0; 2]; body.len()]);
        for (position, statement) in body.iter().enumerate() {
            if let Statement::Alloc(tile) = statement {
                let memory = usize::from(self.function[*tile].space == Space::Psum);
                live[memory] += self.bytes(*tile);
                ending[self.tiles[tile.index()].last_use][memory] += self.bytes(*tile);
            }
            for memory in 0..2 {
                peak[memory] = peak[memory].max(live[memory] + nested[position][memory]);
                live[memory] -= ending[position][memory];
            }
        }
        peak
    }

    fn bytes(&self, tile: BufferId) -> f64 {
        let (buffer, alignment) = (&self.function[tile], self.target.alignment(self.function[tile].space));
        buffer.bytes().div_ceil(alignment) as f64 * alignment as f64
    }

    fn instruction(&mut self, instruction: &Instruction<Access>, executions: f64) {
        let cost = cost_in(self.function, instruction, self.target);
        let ns = executions * cost.transfer.as_ref().map_or(cost.busy, |transfer| transfer.longest_ns());
        self.busy.instructions += executions;
        if let Some(transfer) = &cost.transfer {
            self.busy.dma += ns;
            self.busy.hbm_bytes += executions * transfer.hbm_bytes as f64;
            self.busy.issue += executions * self.target.timing.dma.dge_issue_ns;
        } else {
            self.busy.engines[cost.engine as usize] += ns;
            // The PSUM port is handed over only when the last results have landed.
            self.busy.psum_port += if cost.ports.psum { ns + executions * cost.tail } else { 0.0 };
            self.busy.sbuf_port += if cost.ports.sbuf { ns } else { 0.0 };
        }
        // What a store adds, such as a bias, may be the same tile each time.
        let addend = match instruction {
            Instruction::DmaCompute(sum) if sum.vector_offset.is_none() => sum.srcs.last().map(|last| last.buffer),
            _ => None,
        };
        let operands = instruction.operands();
        for (access, _) in operands.iter().filter(|(access, _)| self.function[access.buffer].space != Space::Hbm) {
            let tile = &mut self.tiles[access.buffer.index()];
            let is_read = operands.iter().any(|(other, role)| other.buffer == access.buffer && role.reads());
            tile.last_use = self.positions[tile.depth];
            let is_moved = cost.transfer.is_some() && Some(access.buffer) != addend;
            tile.turnover_ns += if is_moved || !is_read { ns } else { 0.0 };
            tile.transfer_ns += if is_moved { ns } else { 0.0 };
        }
    }

    /// The waiting that is left when `spare` bytes of each partition go to the second copies that help most.
    fn stalls(&self, mut spare: f64) -> f64 {
        let refilled = (0..)
            .map(BufferId)
            .zip(&self.tiles)
            .filter(|(id, tile)| tile.lives > 1.0 && self.function[*id].space == Space::Sbuf);
        let mut copies: Vec<_> =
            refilled.map(|(id, tile)| (self.bytes(id), tile.turnover_ns * (1.0 - 1.0 / tile.lives))).collect();
        copies.sort_by(|a, b| (b.1 / b.0).total_cmp(&(a.1 / a.0)));
        let stall = |(bytes, ns): (f64, f64)| {
            let covered = (spare / bytes).clamp(0.0, 1.0);
            spare -= bytes;
            ns * (1.0 - covered)
        };
        copies.into_iter().map(stall).sum()
    }
}
