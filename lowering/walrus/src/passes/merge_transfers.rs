//! Merges consecutive small copies that step evenly through the same two buffers into one.
//!
//! That saves their issues, and where the pieces touch it makes longer runs, which the DMA engines move much faster. It
//! runs before buffers are split, while the pieces are still in one.

use floe_isa::{Dim, Instruction, Pattern, Space, rules};
use floe_mlir::Pass;
use floe_options::BackEndPass;
use floe_walrus::model::BufferId;
use rustc_hash::FxHashSet;

use crate::heuristics::LARGEST_MERGED_BYTES;
use crate::program::{FormId, Program, Slot, Step};
use crate::stage::{Result, Settings, Stage, VERIFY};

const SUMMARY: &str = "Merge consecutive small copies into one";

pub static STAGE: Stage = Stage::OnEach(run);
pub static PASS: Pass =
    Pass::on_module(BackEndPass::MergeTransfers.into_str(), SUMMARY, |op, options| STAGE.run(op, options))
        .options(&[VERIFY.spec]);

fn run(program: &mut Program, _: &Settings) -> Result<()> {
    let mut kept = vec![true; program.steps.len()];
    let (aliased, mut position) = (program.aliased(), 0);
    while position < program.steps.len() {
        let mut merged = 1;
        if let Some((count, strides)) = series(program, &program.steps[position..], &aliased)
            && let Some(form) = repeated(program, program.steps[position], count, strides)
        {
            merged = count as usize;
            program.steps[position].form = form;
            kept[position + 1..position + merged].fill(false);
        }
        position += merged;
    }
    program.retain(&kept);
    Ok(())
}

/// How many of the first `steps` can be merged, and the bytes from one to the next in `dst` and in `src`.
fn series(program: &Program, steps: &[Step], aliased: &FxHashSet<BufferId>) -> Option<(u32, [i64; 2])> {
    let second = steps.get(1).filter(|second| second.form == steps[0].form)?;
    let Some(Instruction::DmaCopy(copy)) = program.instruction(steps[0]) else { return None };
    let &[dst, src] = program.operands(steps[0]) else { return None };
    let is_aliased = [dst, src].iter().any(|operand| aliased.contains(&operand.buffer));
    let rows_match = copy.dst.pattern.partitions() == copy.src.pattern.partitions();
    if is_aliased || copy.dst.space == copy.src.space || !rows_match {
        return None;
    }

    let strides = [program.operands(*second)[0].offset - dst.offset, program.operands(*second)[1].offset - src.offset];
    let most = LARGEST_MERGED_BYTES / (copy.dst.pattern.free_elements() * copy.dst.pattern.dtype.bytes());
    let continues = |&(at, step): &(i64, &Step)| {
        step.form == steps[0].form
            && program.operands(*step) == [dst.moved(at * strides[0]), src.moved(at * strides[1])]
    };
    let count = (0..most as i64).zip(steps).take_while(continues).count() as u32;
    if count > 1 && are_apart(&copy.dst, count, strides[0]) { Some((count, strides)) } else { None }
}

/// Whether `count` copies of `dst`, `stride` bytes apart, share no byte, so that their order does not matter.
fn are_apart(dst: &Slot, count: u32, stride: i64) -> bool {
    let [row, all] =
        [Space::Sbuf, dst.space].map(|walked_as| dst.pattern.byte_span(walked_as)).map(|span| span.end - span.start);
    let pitch = dst.pattern.dims[0].stride * dst.pattern.dtype.bytes() as i64;
    stride >= all || stride >= row && stride * i64::from(count) <= pitch
}

/// The form of the copy `step` with a dimension more, if the hardware has room for one.
fn repeated(program: &mut Program, step: Step, count: u32, strides: [i64; 2]) -> Option<FormId> {
    let mut instruction = program.instruction(step)?.clone();
    instruction.for_each_operand_mut(|_, Slot { index, pattern, .. }| {
        pattern.dims.insert(1, Dim::new(strides[*index] / pattern.dtype.bytes() as i64, count));
        *pattern = Pattern::simplified(pattern);
    });
    rules::check(&instruction, program.target).ok()?;
    Some(program.edited(step, |edited| *edited = instruction))
}
