//! The back end: from kernels in plain program order to a schedule in which every buffer has its address.
//!
//! A [`floe_options::Builder`] is a list of [`passes`]. Each reads the module into [`program::Program`]s, which are
//! flat lists of steps, and writes them back with all that the next pass needs. [`build`] can run a whole list on the
//! same tables. The algorithms of [`allocation`] and [`scheduling`] know nothing of those, or of MLIR.

mod allocation;
mod build;
mod checker;
mod completion;
mod heuristics;
mod kernel_passes;
mod lists;
mod liveness;
mod memory;
mod passes;
mod program;
mod scheduling;
mod stage;
#[cfg(test)]
mod tests;
mod unroll_plan;
mod windows;

use floe_mlir::Pass;

pub static PASSES: &[&Pass] = &[
    &kernel_passes::assign_slots::PASS,
    &kernel_passes::split_instructions::PASS,
    &kernel_passes::allocate_stack::PASS,
    &kernel_passes::peephole::PASS,
    &kernel_passes::cut_collectives::PASS,
    &kernel_passes::check_groups::PASS,
    &kernel_passes::outline_repeats::PASS,
    &kernel_passes::share_kernels::PASS,
    &build::PASS,
    &passes::unroll::PASS,
    &passes::check_in_place::PASS,
    &passes::merge_transfers::PASS,
    &passes::interleave::PASS,
    &passes::split_buffers::PASS,
    &passes::forward_loads::PASS,
    &passes::dead_code::PASS,
    &passes::assign_dge::PASS,
    &passes::preschedule::PASS,
    &passes::allocate_psum::PASS,
    &passes::allocate_sbuf::PASS,
    &passes::rotate::PASS,
    &passes::schedule::PASS,
    &passes::allocate_hbm::PASS,
];
