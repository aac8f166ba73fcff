//! Follows unwritten bytes through a transfer that only copies them.
//!
//! A spill or a copy of a tensor moves all of it, though some may not have been written yet. That is harmless, as
//! long as those bytes stay unwritten in the copy.

use std::ops::Range;

use floe_executable::Operand;
use floe_isa::{Instruction, Space};

use super::access::{HBM_ROWS, Rows};
use super::history::History;

/// The destination and the source, if `instruction` copies bits between known places.
pub fn sides(instruction: &Instruction<Operand>) -> Option<(&Operand, &Operand)> {
    let Instruction::DmaCopy(copy) = instruction else { return None };
    let is_direct = instruction.indirection().is_none() && copy.dst.is_fixed() && copy.src.is_fixed();
    (is_direct && copy.dst.pattern.dtype == copy.src.pattern.dtype).then_some((&copy.dst, &copy.src))
}

/// The unwritten bytes of `src`, counted in the order of its walk.
pub fn gaps(src: &Operand, history: &History) -> Vec<Range<u64>> {
    let mut gaps = Vec::new();
    for (offset, rows, bytes) in pieces(src, 0..src.pattern.bytes()) {
        let walked = |address| offset + (address - bytes.start);
        gaps.extend(history.gaps(bytes.clone(), rows).map(|(gap, _)| walked(gap.start)..walked(gap.end)));
    }
    gaps
}

pub fn forget(dst: &Operand, gaps: Vec<Range<u64>>, history: &mut History) {
    for (_, rows, bytes) in gaps.into_iter().flat_map(|gap| pieces(dst, gap)) {
        history.set_written(bytes, rows, false);
    }
}

/// Where a stretch of an operand's walk lies: for each contiguous piece, its offset in the walk and its place.
fn pieces(operand: &Operand, walked: Range<u64>) -> impl Iterator<Item = (u64, Rows, Range<u64>)> {
    let (pattern, width) = (&operand.pattern, operand.pattern.dtype.bytes());
    let run = pattern.contiguous_run(operand.space);
    let run_bytes = run * width;
    (walked.start / run_bytes..walked.end.div_ceil(run_bytes)).map(move |number| {
        let (mut rest, mut address) = (number * run, operand.address);
        for dim in pattern.address_dims(operand.space).iter().rev() {
            address = address.wrapping_add_signed((rest % u64::from(dim.count)) as i64 * dim.stride * width as i64);
            rest /= u64::from(dim.count);
        }
        let rows = if operand.space == Space::Hbm { HBM_ROWS } else { 1 << (u64::from(operand.partition) + rest) };
        let first = number * run_bytes;
        let (start, end) = (walked.start.max(first), walked.end.min(first + run_bytes));
        (start, rows, address + (start - first)..address + (end - first))
    })
}
