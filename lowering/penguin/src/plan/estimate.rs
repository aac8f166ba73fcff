//! How long a kernel's code will take once the back end has overlapped it.
//!
//! Engines, DMA and ports work at once, so the busiest of them sets the pace. That needs a second copy of each tile
//! that a loop refills. Where SBUF has no room for one, the time to fill the tile shows.

use floe_isa::contention::{PathLoad, hbm_ns};
use floe_isa::cost::{Cost, cost};
use floe_isa::{DgeLevel, Engine, Instruction, Space, Target, View, rules};
use floe_walrus::model::{Access, BufferId, Function, Statement, walk};

use super::Machine;
use smallvec::SmallVec;

use crate::heuristics::{
    CONTENTION_NORM, EXPOSED_ENDS, IMPERFECT_OVERLAP, INSTRUCTION_PENALTY_NS, PORT_WAITING, SBUF_RESERVE,
    SHORT_INSTRUCTION_NS, SHORT_INSTRUCTION_PENALTY_NS, SMALLEST_STREAMED_PIECE_BYTES, STREAMED_READS,
    VECTOR_SCALAR_WAITING,
};
use crate::reason::Infeasible;

pub struct Estimate {
    pub ns: f64,
    /// The greatest share of SBUF or PSUM that it needs at once. Above 1 it does not fit.
    pub fullness: f64,
    /// Which of the two that is.
    pub fullest: Space,
}

fn views<'a>(function: &Function, instruction: &'a Instruction<Access>) -> Instruction<View<'a>> {
    instruction.map(|access| View {
        partition: access.partition,
        ..View::unplaced(function[access.buffer].space, &access.pattern)
    })
}

pub fn cost_in(function: &Function, instruction: &Instruction<Access>, target: &Target) -> Cost {
    cost(&views(function, instruction), target)
}

pub fn obeys_rules(function: &Function, instruction: &Instruction<Access>, target: &Target) -> bool {
    rules::allows_new(&views(function, instruction), target)
}

/// Checks that every instruction obeys the hardware and the DGE levels.
pub fn check_legal(function: &Function, machine: Machine) -> Result<(), Infeasible> {
    let mut verdict = Ok(());
    walk(&function.body, &mut |statement| {
        if let Statement::Instruction(instruction, _) = statement
            && verdict.is_ok()
        {
            verdict = check_instruction(function, instruction, machine);
        }
    });
    verdict
}

fn check_instruction(
    function: &Function,
    instruction: &Instruction<Access>,
    machine: Machine,
) -> Result<(), Infeasible> {
    if let Some(indirection) = instruction.indirection() {
        let level = if indirection.per_row { DgeLevel::VectorDynamicOffsets } else { DgeLevel::ScalarDynamicOffset };
        if !machine.dge_levels.contains(level) {
            return Err(Infeasible::DgeLevelOff(level));
        }
    }
    if !obeys_rules(function, instruction, machine.target) {
        return Err(Infeasible::BreaksRule { mnemonic: instruction.opcode().info().mnemonic });
    }
    Ok(())
}

/// The time and the memory of `function`, when `cores` run code like it at once and share HBM.
pub fn estimate(function: &Function, target: &Target, cores: usize) -> Estimate {
    // Add up the time of each resource, and find the most memory that is live at once.
    let tiles = vec![TileUse::default(); function.buffers.len()];
    let mut tally = Tally { function, target, busy: Busy::default(), tiles, positions: Vec::new() };
    let [sbuf, psum] = tally.body(&function.body, 1.0);
    let Busy { engines, ref dma, hbm_bytes, issue, paths, instructions, short_instructions } = tally.busy;

    // The busiest resource sets the pace.
    let dma = dma.iter().copied().fold(hbm_ns(target, cores, hbm_bytes), f64::max);
    let gpsimd = engines[Engine::GpSimd as usize];
    let [vector, scalar] = [Engine::Vector, Engine::Scalar].map(|engine| engines[engine as usize]);
    let both = vector.max(scalar) + VECTOR_SCALAR_WAITING * vector.min(scalar);
    // A port that outlasts both its engines changes hands all the time.
    let is_contested = target.features.shared_psum_port && paths.busiest_ns() > vector.max(scalar);
    let port = paths.busiest_ns() * (1.0 + if is_contested { PORT_WAITING } else { 0.0 });
    let tensor = engines[Engine::Tensor as usize];
    let loads = [
        tensor + target.timing.array.throttle.map_or(0.0, |throttle| throttle.warming_up_ns(tensor)),
        both.max(port),
        dma,
        if target.features.hardware_dge { issue.max(gpsimd) } else { issue + gpsimd },
    ];
    let pace = loads.iter().map(|load| load.powi(CONTENTION_NORM)).sum::<f64>().powf(1.0 / f64::from(CONTENTION_NORM));

    // The rest of the work is hidden, but for the first loads, the last stores, and tiles without a second copy.
    let rest = (engines.iter().sum::<f64>() + dma + issue - pace).max(0.0);
    let ends: f64 = tally.tiles.iter().map(|tile| tile.transfer_ns / tile.allocations.max(1.0)).sum();
    // While the first block arrives and the last one leaves, one block's share of all else cannot be hidden either.
    let block_share = ends / tally.tiles.iter().map(|tile| tile.transfer_ns).sum::<f64>().max(1.0);
    let sbuf_capacity = target.capacity(Space::Sbuf) as f64 * (1.0 - SBUF_RESERVE);
    let ns = pace
        + INSTRUCTION_PENALTY_NS * instructions
        + SHORT_INSTRUCTION_PENALTY_NS * short_instructions
        + IMPERFECT_OVERLAP * rest
        + EXPOSED_ENDS * ends.min(block_share * rest)
        + tally.stalls(sbuf_capacity - sbuf).min(rest);

    let sbuf_share = sbuf / sbuf_capacity;
    let psum_share = psum / target.capacity(Space::Psum) as f64;
    let fullest = if psum_share > sbuf_share { Space::Psum } else { Space::Sbuf };
    Estimate { ns, fullness: sbuf_share.max(psum_share), fullest }
}

#[derive(Default)]
struct Busy {
    engines: [f64; Engine::COUNT],
    /// By DMA engine. Narrow transfers to other partitions run side by side.
    dma: SmallVec<[f64; 16]>,
    hbm_bytes: f64,
    issue: f64,
    paths: PathLoad,
    instructions: f64,
    short_instructions: f64,
}

#[derive(Clone, Default)]
struct TileUse {
    /// How often it is allocated.
    allocations: f64,
    /// Over all its allocations: the time to fill it or to store it, and the transfers' part of that.
    turnover_ns: f64,
    transfer_ns: f64,
    /// The bytes of a partition that are read, over all its allocations, and the most that one instruction touches.
    read_bytes: f64,
    piece_bytes: f64,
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
    /// Adds up `body`, and gives the most bytes of a partition that it holds at once, in SBUF and in PSUM.
    fn body(&mut self, body: &[Statement], executions: f64) -> [f64; 2] {
        let depth = self.positions.len();
        self.positions.push(0);
        let mut nested = vec![[0.0; 2]; body.len()];
        for (position, statement) in body.iter().enumerate() {
            self.positions[depth] = position;
            match statement {
                Statement::Alloc(tile) => {
                    self.tiles[tile.index()] =
                        TileUse { allocations: executions, depth, last_use: position, ..TileUse::default() }
                }
                Statement::Instruction(instruction, _) => self.instruction(instruction, executions),
                Statement::For { trips, body, .. } => nested[position] = self.body(body, executions * *trips as f64),
                _ => unreachable!("a kernel has no calls or branches"),
            }
        }
        self.positions.pop();

        // Every last use is known now, so a second walk can follow the live bytes.
        let mut live = [0.0; 2];
        let mut peak = [0.0f64; 2];
        let mut ending = vec![[0.0; 2]; body.len()];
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
        let buffer = &self.function[tile];
        let alignment = self.target.alignment(buffer.space);
        buffer.bytes().div_ceil(alignment) as f64 * alignment as f64
    }

    fn instruction(&mut self, instruction: &Instruction<Access>, executions: f64) {
        let cost = cost_in(self.function, instruction, self.target);
        // A copy on the chip has static descriptors, and is one of several that fill a tile side by side.
        let on_chip =
            cost.transfer.as_ref().filter(|it| it.hbm_bytes == 0 && matches!(instruction, Instruction::DmaCopy(_)));
        let ns = executions
            * match (on_chip, &cost.transfer) {
                (Some(copy), _) => copy.total_ns / f64::from(self.target.dma.engines),
                (_, Some(transfer)) => transfer.longest_ns(),
                _ => cost.busy,
            };
        self.busy.instructions += executions;
        if let Some(transfer) = &cost.transfer {
            self.busy.dma.resize(self.target.dma.engines as usize, 0.0);
            self.busy.dma.iter_mut().zip(transfer.shares_ns()).for_each(|(busy, share)| *busy += executions * share);
            self.busy.hbm_bytes += executions * transfer.hbm_bytes as f64;
            let dma = &self.target.timing.dma;
            self.busy.issue +=
                executions * if on_chip.is_some() { dma.static_descriptors } else { dma.software_dge }.busy_ns;
        } else {
            let is_short = matches!(cost.engine, Engine::Vector | Engine::Scalar) && cost.busy < SHORT_INSTRUCTION_NS;
            self.busy.short_instructions += if is_short { executions } else { 0.0 };
            self.busy.engines[cost.engine as usize] += ns;
            self.busy.paths.add(&cost, executions);
        }
        // What a store adds, such as a bias, may be the same tile each time.
        let addend = match instruction {
            Instruction::DmaCompute(sum) if sum.vector_offset.is_none() => sum.srcs.last().map(|last| last.buffer),
            _ => None,
        };
        let operands = instruction.operands();
        for (access, role) in operands.iter().filter(|(access, _)| self.function[access.buffer].space != Space::Hbm) {
            let tile = &mut self.tiles[access.buffer.index()];
            let is_read = operands.iter().any(|(other, role)| other.buffer == access.buffer && role.reads());
            let bytes = (access.pattern.free_elements() * access.pattern.dtype.bytes()) as f64;
            tile.read_bytes += if role.reads() { executions * bytes } else { 0.0 };
            tile.piece_bytes = tile.piece_bytes.max(bytes);
            tile.last_use = self.positions[tile.depth];
            let is_moved = cost.transfer.is_some() && on_chip.is_none() && Some(access.buffer) != addend;
            tile.turnover_ns += if is_moved || !is_read { ns } else { 0.0 };
            tile.transfer_ns += if is_moved { ns } else { 0.0 };
        }
    }

    /// The waiting that is left when `spare` bytes of each partition go to the second copies that help most.
    fn stalls(&self, mut spare: f64) -> f64 {
        struct SecondCopy {
            bytes: f64,
            saved_ns: f64,
        }
        let mut copies = Vec::new();
        for (id, tile) in (0..).map(BufferId).zip(&self.tiles) {
            if tile.allocations > 1.0 && self.function[id].space == Space::Sbuf {
                let saved_ns = tile.turnover_ns * (1.0 - 1.0 / tile.allocations);
                // A long row that is read once gives up its room piece by piece.
                let is_long = tile.piece_bytes >= SMALLEST_STREAMED_PIECE_BYTES && tile.transfer_ns == 0.0;
                let is_streamed = is_long && tile.read_bytes <= STREAMED_READS * tile.allocations * self.bytes(id);
                let bytes = if is_streamed { self.bytes(id).min(tile.piece_bytes) } else { self.bytes(id) };
                copies.push(SecondCopy { bytes, saved_ns });
            }
        }
        copies.sort_by(|a, b| (b.saved_ns / b.bytes).total_cmp(&(a.saved_ns / a.bytes)));

        let mut waiting_ns = 0.0;
        for copy in copies {
            let covered = (spare / copy.bytes).clamp(0.0, 1.0);
            spare -= copy.bytes;
            waiting_ns += copy.saved_ns * (1.0 - covered);
        }
        waiting_ns
    }
}
