//! Splits an on-chip buffer whose accesses fall into separate pieces.
//!
//! A kernel that keeps a block of tiles names it as one buffer, to index it in loops. Once unrolled, each tile can have
//! a life of its own: the next block's first tile can then be loaded as soon as this block's is finished with, and
//! smaller buffers leave fewer gaps. It runs before anything looks at lives.

use std::ops::Range;

use floe_isa::Space;
use floe_mlir::Pass;
use floe_options::BackEndPass;
use floe_walrus::model::{Buffer, BufferId};

use crate::heuristics::SMALLEST_PIECE;
use crate::program::Program;
use crate::stage::{Result, Settings, Stage, VERIFY};

const SUMMARY: &str = "Give each separate piece of an on-chip buffer a life of its own";

pub static STAGE: Stage = Stage::OnEach(run);
pub static PASS: Pass =
    Pass::on_module(BackEndPass::SplitBuffers.into_str(), SUMMARY, |op, options| STAGE.run(op, options))
        .options(&[VERIFY.spec]);

fn run(program: &mut Program, _: &Settings) -> Result<()> {
    let mut replacements: Vec<Vec<(u64, BufferId)>> = Vec::new();
    for (id, pieces) in program.buffer_ids().zip(find_pieces(program)) {
        let add = |bytes: Range<u64>| {
            let whole = &program[id];
            let shape = [whole.partitions(), (bytes.end - bytes.start).div_ceil(whole.element.bytes())];
            let piece = Buffer { shape: shape.into(), ..whole.clone() };
            (bytes.start, program.add_buffer(piece, program.notes[id.index()].depth))
        };
        replacements.push(if pieces.len() > 1 { pieces.into_iter().map(add).collect() } else { Vec::new() });
    }
    for position in 0..program.steps.len() {
        for operand in program.operands_mut(program.steps[position]) {
            let pieces = &replacements[operand.buffer.index()];
            let reached = pieces.partition_point(|&(start, _)| start as i64 <= operand.offset);
            if let Some(&(start, piece)) = pieces[..reached].last() {
                operand.buffer = piece;
                operand.offset -= start as i64;
            }
        }
    }
    Ok(())
}

/// For each buffer, the ranges of bytes that no access leaves, in order. Each starts on an aligned address.
fn find_pieces(program: &Program) -> Vec<Vec<Range<u64>>> {
    let mut pieces: Vec<Vec<Range<u64>>> = vec![Vec::new(); program.function.buffers.len()];
    let can_split = |buffer: &Buffer| {
        buffer.space != Space::Hbm
            && buffer.address.is_none()
            && buffer.bytes() > SMALLEST_PIECE.max(program.target.alignment(buffer.space))
    };
    let can_split: Vec<bool> = program.function.buffers.iter().map(can_split).collect();
    for used in program.steps.iter().flat_map(|&step| program.uses(step)).filter(|used| can_split[used.buffer.index()])
    {
        let Range { start, end } = used.bytes().expect("on-chip operands stay within their patterns");
        let spans = &mut pieces[used.buffer.index()];
        let span = start - start % program.target.alignment(used.slot.space)..end;
        if spans.last().is_none_or(|last| span.start < last.start || last.end < span.end) {
            spans.push(span);
        }
    }
    for spans in &mut pieces {
        spans.sort_unstable_by_key(|span| span.start);
        spans.dedup_by(|next, piece| {
            let joins = next.start < piece.end.max(piece.start + SMALLEST_PIECE);
            if joins {
                piece.end = piece.end.max(next.end);
            }
            joins
        });
    }
    pieces
}
