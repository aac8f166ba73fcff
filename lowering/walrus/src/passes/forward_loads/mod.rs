//! Drops a load whose data is still in SBUF, because an earlier transfer stored it from there or loaded it there.
//!
//! Whatever read the loaded tile reads the earlier one instead, so values that fit stay on the chip between kernels.
//! If a reader spans several earlier tiles, those become parts of the loaded one instead.
//! A store to a temporary that no load then needs is dropped too. This lengthens lives, so it runs before anything is
//! scheduled or allocated, and stops while SBUF still has room for trips to overlap.

mod pressure;
mod runs;

use std::ops::Range;

use floe_isa::Space;
use floe_mlir::Pass;
use floe_options::BackEndPass;
use floe_walrus::model::{BufferId, Role};
use itertools::Itertools;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use self::pressure::Pressure;
use self::runs::{AvailableCopies, StridedRun};
use crate::allocation::{meets, union};
use crate::heuristics::{FULLEST_PERCENT, SHORT_LIFE, SHORT_LIVED_PERCENT};
use crate::liveness::Liveness;
use crate::program::{Operand, Program, Use};
use crate::stage::{Result, Settings, Stage, VERIFY};
use crate::windows::windows;

/// In bytes. A tile may start at any multiple of this, whatever it is read as.
const WIDEST_ELEMENT: i64 = 4;

const SUMMARY: &str = "Read data that is still in SBUF instead of loading it again";

pub static STAGE: Stage = Stage::OnEach(run);
pub static PASS: Pass =
    Pass::on_module(BackEndPass::ForwardLoads.into_str(), SUMMARY, |op, options| STAGE.run(op, options))
        .options(&[VERIFY.spec]);

fn run(program: &mut Program, _: &Settings) -> Result<()> {
    if program.parameters_may_alias {
        return Ok(());
    }
    let (liveness, aliased) = (Liveness::of(program), program.aliased());
    let mut last_writes = vec![0; program.function.buffers.len()];
    for (position, &step) in (0..).zip(&program.steps) {
        program
            .uses(step)
            .filter(|used| used.role.writes())
            .for_each(|used| last_writes[used.buffer.index()] = position);
    }

    // Find the loads to drop in each window, in parallel.
    let in_use = liveness.in_use(program, Space::Sbuf, |tile| demand(program, &liveness, tile));
    let search = |window: Range<usize>| {
        let search = Search {
            program,
            liveness: &liveness,
            aliased: &aliased,
            last_writes: &last_writes,
            window: window.start as u32..window.end as u32,
            pressure: Pressure::new(window.start as u32, &in_use[window]),
            ends: FxHashMap::default(),
            copies: FxHashMap::default(),
            aliases: FxHashMap::default(),
            parts: FxHashMap::default(),
            wholes: FxHashSet::default(),
        };
        search.run()
    };
    let (aliases, parts): (Vec<_>, Vec<_>) = windows(program, &liveness).into_par_iter().map(search).unzip();

    // Drop them, and point the readers of their tiles at the earlier copies.
    let mut kept = vec![true; program.steps.len()];
    for (tile, alias) in aliases.into_iter().flatten() {
        let (&load, readers) = liveness.uses(tile).split_first().expect("the load uses its tile");
        kept[load as usize] = false;
        for &reader in readers {
            let operands = program.operands_mut(program.steps[reader as usize]).iter_mut();
            operands
                .filter(|operand| operand.buffer == tile)
                .for_each(|operand| *operand = alias.resolve(operand.offset));
        }
    }
    let parts: FxHashMap<BufferId, Operand> = parts.into_iter().flatten().collect();
    parts.values().for_each(|whole| kept[liveness.life(whole.buffer).start as usize] = false);
    for position in 0..program.steps.len() {
        program
            .operands_mut(program.steps[position])
            .iter_mut()
            .for_each(|operand| *operand = placed(*operand, &parts));
    }
    drop_unread_stores(program, &mut kept);
    program.retain(&kept);
    Ok(())
}

/// Where `operand` is, once each of `parts` lies in its whole.
fn placed(operand: Operand, parts: &FxHashMap<BufferId, Operand>) -> Operand {
    parts.get(&operand.buffer).map_or(operand, |start| start.moved(operand.offset))
}

/// The bytes to set aside for `tile` during its own life.
fn demand(program: &Program, liveness: &Liveness, tile: BufferId) -> i64 {
    let percent = if liveness.life(tile).len() <= SHORT_LIFE { SHORT_LIVED_PERCENT } else { 100 };
    (program[tile].bytes() * percent / 100) as i64
}

fn drop_unread_stores(program: &Program, kept: &mut [bool]) {
    let is_scratch = |used: &Use| {
        let buffer = &program[used.buffer];
        buffer.space == Space::Hbm && buffer.role == Role::Temporary && buffer.address.is_none()
    };
    let mut reads: FxHashMap<BufferId, Vec<Range<u64>>> = FxHashMap::default();
    let uses = program.steps.iter().zip(&*kept).filter(|(_, kept)| **kept).flat_map(|(&step, _)| program.uses(step));
    // A store at a run-time offset keeps what it misses, which the checker can only take for a read.
    let may_read = |used: &Use| used.role.reads() || used.bytes().is_none();
    for used in uses.filter(|used| used.slot.space == Space::Hbm && may_read(used) && is_scratch(used)) {
        reads.entry(used.buffer).or_default().push(used.bytes().unwrap_or(0..u64::MAX));
    }
    reads.values_mut().for_each(|reads| *reads = union(std::mem::take(reads)));
    for (&step, kept) in program.steps.iter().zip(kept) {
        if program.instruction(step).is_some_and(|instruction| instruction.is_meeting()) {
            continue;
        }
        let stored = program
            .uses(step)
            .next()
            .filter(|dst| dst.slot.space == Space::Hbm && !dst.role.reads() && dst.role.writes());
        if let Some((dst, bytes)) = stored.filter(is_scratch).and_then(|dst| Some((dst, dst.bytes()?))) {
            *kept &= reads.get(&dst.buffer).is_some_and(|reads| meets(reads, &bytes));
        }
    }
}

/// Where the bytes of a tile that is no longer loaded are: ranges of it in order, each with the place of its first
/// byte.
#[derive(Default)]
struct Alias(Vec<(Range<i64>, Operand)>);

impl Alias {
    fn push(&mut self, bytes: Range<i64>, at: Operand) {
        match self.0.last_mut() {
            Some((last, start)) if last.end == bytes.start && at == start.moved(last.end - last.start) => {
                last.end = bytes.end
            }
            _ => self.0.push((bytes, at)),
        }
    }

    fn part_at(&self, offset: i64) -> Option<&(Range<i64>, Operand)> {
        self.0.get(self.0.partition_point(|(bytes, _)| bytes.end <= offset)).filter(|(bytes, _)| bytes.start <= offset)
    }

    fn resolve(&self, offset: i64) -> Operand {
        let (bytes, at) = self.part_at(offset).expect("every read was checked to lie in one part");
        at.moved(offset - bytes.start)
    }
}

struct Search<'a> {
    program: &'a Program,
    liveness: &'a Liveness,
    aliased: &'a FxHashSet<BufferId>,
    /// For each buffer, a position.
    last_writes: &'a [u32],
    window: Range<u32>,
    pressure: Pressure,
    /// Of the lives that have been lengthened.
    ends: FxHashMap<BufferId, u32>,
    /// For each tensor, the parts of it that some tile holds too.
    copies: FxHashMap<BufferId, AvailableCopies>,
    aliases: FxHashMap<BufferId, Alias>,
    /// The tiles that are now computed straight into a later one, with where they start there, and those later ones.
    parts: FxHashMap<BufferId, Operand>,
    wholes: FxHashSet<BufferId>,
}

impl Search<'_> {
    fn run(mut self) -> (FxHashMap<BufferId, Alias>, FxHashMap<BufferId, Operand>) {
        let program = self.program;
        for position in self.window.clone() {
            let step = program.steps[position as usize];
            let Some(tensor) = program.uses(step).find(|used| used.slot.space == Space::Hbm) else { continue };
            let Some(mut runs) = runs::of(program, step, self.aliased) else {
                for written in program.uses(step).filter(|used| used.role.writes()) {
                    self.copies.entry(written.buffer).or_default().forget(written.bytes().unwrap_or(0..u64::MAX));
                }
                continue;
            };
            if tensor.role.writes() {
                for run in &mut runs {
                    run.tile =
                        self.aliases.get(&run.tile.buffer).map_or(run.tile, |alias| alias.resolve(run.tile.offset));
                    self.copies.entry(tensor.buffer).or_default().overwrite(run);
                }
            } else if self.forward(position, tensor.buffer, &runs) {
                continue;
            }
            let lasts = |run: &&StridedRun| {
                self.last_writes[run.tile.buffer.index()] <= position && self.is_within_window(run.tile.buffer)
            };
            let lasting: Vec<StridedRun> = runs.iter().filter(lasts).cloned().collect();
            lasting.into_iter().for_each(|run| self.copies.entry(tensor.buffer).or_default().insert(run));
        }
        (self.aliases, self.parts)
    }

    fn is_within_window(&self, tile: BufferId) -> bool {
        let life = self.liveness.life(tile);
        self.window.start <= life.start && life.end <= self.window.end
    }

    /// Drops the load of `runs` at `position`, if it can be.
    fn forward(&mut self, position: u32, tensor: BufferId, runs: &[StridedRun]) -> bool {
        let tile = runs[0].tile.buffer;
        let is_only_write = self.liveness.life(tile).start == position && self.last_writes[tile.index()] == position;
        if !is_only_write || !self.is_within_window(tile) {
            return false;
        }
        let Some(alias) = self.alias(tensor, runs) else { return false };
        let Some(ends) = self.last_reads(&runs[0], &alias) else { return self.join(tile, &alias) };
        if !self.make_room(tile, ends) {
            return false;
        }
        self.aliases.insert(tile, alias);
        true
    }

    fn alias(&self, tensor: BufferId, runs: &[StridedRun]) -> Option<Alias> {
        let copies = self.copies.get(&tensor)?;
        let mut alias = Alias::default();
        for run in runs {
            let mut done = 0;
            while done < run.length {
                let (at, length) = copies.find(run, done)?;
                let start = run.tile.offset + done as i64;
                alias.push(start..start + length as i64, placed(at, &self.parts));
                done += length;
            }
        }
        let is_in_order = alias.0.is_sorted_by_key(|(bytes, _)| bytes.start);
        if is_in_order { Some(alias) } else { None }
    }

    /// Where the life of each tile in `alias` would end, if every reader of the tile of `loaded` can read just one.
    fn last_reads(&self, loaded: &StridedRun, alias: &Alias) -> Option<Vec<(BufferId, u32)>> {
        let mut ends: Vec<(BufferId, u32)> = Vec::new();
        for &position in self.liveness.uses(loaded.tile.buffer)[1..].iter().rev() {
            let reads = self
                .program
                .uses(self.program.steps[position as usize])
                .filter(|used| used.buffer == loaded.tile.buffer);
            for read in reads {
                let Range { start, end } = read.bytes()?;
                let rows = read.slot.partitions();
                let (part, at) = alias.part_at(start as i64)?;
                let is_aligned = (at.offset - part.start) % read.slot.pattern.dtype.bytes() as i64 == 0;
                let has_rows = loaded.partitions.start <= rows.start && rows.end <= loaded.partitions.end;
                if end as i64 > part.end || !is_aligned || !has_rows {
                    return None;
                }
                if ends.iter().all(|&(known, _)| known != at.buffer) {
                    ends.push((at.buffer, position + 1));
                }
            }
        }
        Some(ends)
    }

    /// Makes each tile in `alias` a part of `whole`, if they fit side by side there and SBUF has room.
    fn join(&mut self, whole: BufferId, alias: &Alias) -> bool {
        let starts = alias.0.iter().map(|(bytes, at)| (bytes.start - at.offset, at.buffer));
        let starts = starts.sorted_unstable().dedup().collect_vec();
        let limits = starts.iter().skip(1).map(|&(start, _)| start).chain([self.bytes(whole)]);
        let fits = |(&(start, part), limit): (&(i64, BufferId), i64)| {
            (0..=limit - self.bytes(part)).contains(&start)
                && start % WIDEST_ELEMENT == 0
                && self.program[part].partitions() == self.program[whole].partitions()
                && !self.wholes.contains(&part)
        };
        if !starts.iter().map(|&(_, part)| part).all_unique() || !starts.iter().zip(limits).all(fits) {
            return false;
        }

        let life = |tile| self.liveness.life(tile).start..self.end_of(tile);
        let own = life(whole);
        let all = starts
            .iter()
            .map(|&(_, part)| life(part))
            .fold(own.clone(), |all, part| all.start.min(part.start)..all.end.max(part.end));
        let freed = starts.iter().map(|&(_, part)| (life(part), -self.bytes(part))).collect_vec();
        let longer = [all.start..own.start, own.end..all.end].map(|positions| (positions, self.bytes(whole)));
        if !self.trade(&longer, &freed) {
            return false;
        }
        self.ends.insert(whole, all.end);
        self.wholes.insert(whole);
        self.parts.extend(starts.into_iter().map(|(offset, part)| (part, Operand { buffer: whole, offset })));
        true
    }

    /// Trades the life of `dropped` for longer ones of the tiles in `ends`, unless SBUF would be too full.
    fn make_room(&mut self, dropped: BufferId, mut ends: Vec<(BufferId, u32)>) -> bool {
        ends.retain(|&(tile, end)| self.end_of(tile) < end);
        let longer = ends.iter().map(|&(tile, end)| (self.end_of(tile)..end, self.bytes(tile))).collect_vec();
        let freed = (self.liveness.life(dropped), -demand(self.program, self.liveness, dropped));
        let fits = self.trade(&longer, &[freed]);
        if fits {
            self.ends.extend(ends);
        }
        fits
    }

    /// Adds the bytes of both lists over their positions, unless SBUF would then be too full at those of `longer`.
    fn trade(&mut self, longer: &[(Range<u32>, i64)], freed: &[(Range<u32>, i64)]) -> bool {
        let changes = || longer.iter().chain(freed).cloned();
        changes().for_each(|(positions, bytes)| self.pressure.add(positions, bytes));
        let fullest = (self.program.target.capacity(Space::Sbuf) * FULLEST_PERCENT / 100) as i64;
        let fits = longer.iter().all(|(positions, _)| self.pressure.peak(positions.clone()) <= fullest);
        if !fits {
            changes().for_each(|(positions, bytes)| self.pressure.add(positions, -bytes));
        }
        fits
    }

    fn bytes(&self, tile: BufferId) -> i64 {
        self.program[tile].bytes() as i64
    }

    fn end_of(&self, tile: BufferId) -> u32 {
        self.ends.get(&tile).copied().unwrap_or(self.liveness.life(tile).end)
    }
}
