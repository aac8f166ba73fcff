//! Moves short-lived tiles from SBUF to PSUM, where that lets Vector read two operands in one cycle.
//!
//! Without fast modes, Vector takes two cycles for an element of each of two tiles in SBUF, and one if either is in
//! PSUM. A kernel without matmuls leaves PSUM empty, so what Vector both writes and reads can live there.
//!
//! A fast mode is as quick, but takes GpSimd's bus. So where GpSimd is busy too, as in `jax.random`, PSUM lets both work at once.

use std::ops::RangeInclusive;

use floe_isa::{Engine, Space, Target};
use floe_walrus::model::{BufferId, Function, Statement, walk};
use itertools::Itertools;
use rustc_hash::FxHashMap;

use crate::heuristics::{BUSY_GPSIMD_SHARE, LARGEST_PSUM_TEMPORARY_BANKS};
use crate::plan::{cost_in, obeys_rules};

pub fn move_to_psum(function: &mut Function, target: &Target) {
    if target.features.vector_fast_modes && !keeps_gpsimd_busy(function, target) {
        return;
    }
    let mut body = std::mem::take(&mut function.body);
    move_within(&mut body, function, target);
    function.body = body;
}

/// Whether GpSimd has nearly as much to do as Vector, going by one trip of each loop.
fn keeps_gpsimd_busy(function: &Function, target: &Target) -> bool {
    let mut busy = [0.0; Engine::COUNT];
    walk(&function.body, &mut |statement| {
        if let Statement::Instruction(instruction, _) = statement
            && !instruction.is_dma()
            && matches!(instruction.engine(), Engine::Vector | Engine::GpSimd)
        {
            busy[instruction.engine() as usize] += cost_in(function, instruction, target).busy;
        }
    });
    busy[Engine::GpSimd as usize] > BUSY_GPSIMD_SHARE * busy[Engine::Vector as usize]
}

/// Moves the tiles of `body` that no inner loop uses, in the order in which they are made.
fn move_within(body: &mut Vec<Statement>, function: &mut Function, target: &Target) {
    let mut users = FxHashMap::<BufferId, Vec<usize>>::default();
    for (position, statement) in body.iter_mut().enumerate() {
        walk(std::slice::from_ref(statement), &mut |inner| {
            if let Statement::Instruction(instruction, _) = inner {
                instruction.for_each_operand(|_, access| users.entry(access.buffer).or_default().push(position));
            }
        });
        if let Statement::For { body, .. } = statement {
            move_within(body, function, target);
        }
    }

    let mut taken = vec![0; body.len()];
    let mut places = (0..body.len()).collect_vec();
    let tiles = body
        .iter()
        .enumerate()
        .filter_map(|(at, it)| if let Statement::Alloc(tile) = it { Some((at, *tile)) } else { None });
    // What Scalar hands to Vector there has its banks already.
    for (allocation, tile) in tiles.sorted_by_key(|&(_, tile)| function[tile].space != Space::Psum) {
        let Some(positions) = users.get(&tile) else { continue };
        let life: RangeInclusive<usize> = positions[0]..=positions[positions.len() - 1];
        let banks = function[tile].bytes().div_ceil(target.psum.bank_bytes);
        if function[tile].space == Space::Psum {
            taken[life].iter_mut().for_each(|taken| *taken += banks);
            continue;
        }
        let has_room = taken[life.clone()].iter().all(|&taken| taken + banks <= target.psum.banks.into());
        let spans_a_loop = body[life.clone()].iter().any(|statement| matches!(statement, Statement::For { .. }));
        if function[tile].element.bytes() != 4 || banks > LARGEST_PSUM_TEMPORARY_BANKS || !has_room || spans_a_loop {
            continue;
        }
        let users = positions.iter().dedup().map(|&position| &body[position]).collect_vec();
        let Some(before_ns) = time_on_vector(&users, function, target) else { continue };
        function[tile].space = Space::Psum;
        if time_on_vector(&users, function, target).is_some_and(|after_ns| after_ns < before_ns) {
            places[allocation] = positions[0];
            taken[life].iter_mut().for_each(|taken| *taken += banks);
        } else {
            function[tile].space = Space::Sbuf;
        }
    }
    // A plan's estimate counts a tile from its allocation. In a long chain of operations they all come first.
    if !places.is_sorted() {
        *body = places.into_iter().zip(body.drain(..)).sorted_by_key(|(place, _)| *place).map(|(_, it)| it).collect();
    }
}

/// The time of `statements`, if they are all legal instructions of Vector. Scalar would have to share PSUM's port.
fn time_on_vector(statements: &[&Statement], function: &Function, target: &Target) -> Option<f64> {
    let time = |statement: &&Statement| {
        let Statement::Instruction(instruction, _) = statement else { return None };
        let is_on_vector = !instruction.is_dma() && instruction.engine() == Engine::Vector;
        let cost = (is_on_vector && obeys_rules(function, instruction, target))
            .then(|| cost_in(function, instruction, target))?;
        let holds_up_gpsimd = target.features.vector_fast_modes && cost.paths.has_sbuf();
        Some(if holds_up_gpsimd { 2.0 * cost.busy } else { cost.busy })
    };
    statements.iter().map(time).sum()
}
