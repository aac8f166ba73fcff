//! What the hardware allows an instruction to do.
//!
//! The rules look at one instruction at a time. Those about addresses apply once an operand has one, so the same
//! check serves before allocation, after it, and in the simulator.

mod addresses;
mod broken;
mod collective;
mod compute;
mod dma;
mod elementwise;
mod operands;
mod refused;
mod sequencer;
mod tensor;

use anyhow::{Result, anyhow};

use self::broken::{Broken, ensure};
pub use self::compute::{MAX_BN_STATS_ELEMENTS, MAX_SEARCH_ELEMENTS};
pub use self::refused::PAIR_ALIGNMENT;
pub use self::sequencer::check_semaphore;
use crate::{Instruction, Operand, Space, Target, Unit, View};

/// Refuses an instruction that `target` cannot run, with the first rule that it breaks.
///
/// Once it has passed, its operands have the shapes and types that its description promises.
pub fn check<A: Operand>(instruction: &Instruction<A>, target: &Target) -> Result<()> {
    let views = instruction.map(Operand::view);
    let verdict = check_views(&views, target).and_then(|()| refused::check(&views));
    verdict.map_err(|error| anyhow!("`{}`: {error}", instruction.mnemonic()))
}

/// As [`check`], for an instruction that selection makes or that goes to AWS's compiler.
pub fn check_new<A: Operand>(instruction: &Instruction<A>, target: &Target) -> Result<()> {
    check(instruction, target)?;
    refused::check_new(&instruction.map(Operand::view), target)
        .map_err(|error| anyhow!("`{}`: {error}", instruction.mnemonic()))
}

/// Whether [`check_new`] accepts `instruction`.
pub fn allows_new(instruction: &Instruction<View>, target: &Target) -> bool {
    check_views(instruction, target).is_ok()
        && refused::check(instruction).is_ok()
        && refused::check_new(instruction, target).is_ok()
}

/// As [`check`], for an instruction of a finished executable, which may hold the forms in [`refused`].
pub fn check_stored<A: Operand>(instruction: &Instruction<A>, target: &Target) -> Result<()> {
    check_views(&instruction.map(Operand::view), target)
        .map_err(|error| anyhow!("`{}`: {error}", instruction.mnemonic()))
}

fn check_views(instruction: &Instruction<View>, target: &Target) -> Result<(), Broken> {
    let (info, engine) = (instruction.info(), instruction.engine());
    ensure!(info.engines.contains(&engine), "it runs on {}, not on {engine}", alternatives(info.engines));
    ensure!(!instruction.meets_other_core() || target.max_cores > 1, "{} runs a program on one core", target.name);
    operands::check(instruction, target)?;
    match info.unit {
        Unit::Compute => compute::check(instruction, target),
        Unit::Dma => dma::check(instruction, target),
        Unit::Sequencer => sequencer::check(instruction, target),
    }
}

/// Refuses a buffer that does not fit in `space`, or cannot start at `address`. On chip, `bytes` is per partition.
pub fn check_buffer(space: Space, address: Option<u64>, bytes: u64, target: &Target) -> Result<()> {
    let (start, capacity, alignment) = (address.unwrap_or(0), target.capacity(space), target.alignment(space));
    anyhow::ensure!(
        start.is_multiple_of(alignment),
        "a buffer in {space} starts at a multiple of {alignment}, not at {start}"
    );
    let end = start.saturating_add(bytes);
    let each = if space == Space::Hbm { "" } else { " on each partition" };
    anyhow::ensure!(
        end <= capacity,
        "the buffer takes bytes {start}..{end} of {space}, which has {capacity} usable{each}"
    );
    Ok(())
}

/// Whether a compute operand that spans `partitions` may start on partition `first`.
pub fn may_start_on(first: u64, partitions: u64) -> bool {
    first.is_multiple_of(partition_alignment(partitions))
}

/// What the first partition of a compute operand that spans `partitions` is a multiple of.
pub fn partition_alignment(partitions: u64) -> u64 {
    partitions.clamp(32, 128).next_power_of_two()
}

/// Lists `items` as "a, b or c".
fn alternatives<T: ToString>(items: &[T]) -> String {
    let mut names: Vec<_> = items.iter().map(T::to_string).collect();
    let last = names.pop().unwrap_or_default();
    if names.is_empty() { last } else { format!("{} or {last}", names.join(", ")) }
}
