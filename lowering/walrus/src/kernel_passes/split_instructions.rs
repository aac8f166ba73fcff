//! Cuts copies and elementwise instructions over very long rows into several.
//!
//! All of an instruction's tiles must be in SBUF at once, and nothing can use a part of its result early. Once it is
//! cut, the back end gives each piece of those tiles a life of its own, so the pieces overlap and need not all fit.

use floe_isa::{Dim, Instruction, Shape};
use floe_mlir::Pass;
use floe_walrus::model::{Access, Buffer, Statement};

use super::{Calls, edit, rewrite_bodies};
use crate::heuristics::PIECES_IN_SBUF;

pub static PASS: Pass =
    Pass::on_module("walrus-split-instructions", "Cut instructions over very long rows into several", |op, _| {
        edit(op, |module, target, _| {
            let skips = Calls::of(module).skips_allocators(module);
            let longest = (target.sbuf.usable_bytes / PIECES_IN_SBUF + 1).next_power_of_two() / 2;
            for (function, _) in module.functions.iter_mut().zip(skips).filter(|&(_, skips)| !skips) {
                let split = |statement| split(statement, &function.buffers, longest);
                rewrite_bodies(&mut function.body, &mut |body| body.into_iter().flat_map(split).collect());
            }
        })
    });

/// No operand of the pieces takes more than `longest` bytes of a partition.
fn split(statement: Statement, buffers: &[Buffer], longest: u64) -> Vec<Statement> {
    let Statement::Instruction(instruction, location) = &statement else { return vec![statement] };
    let Some((length, width)) =
        row(instruction, buffers).filter(|&(length, width)| u64::from(length) * width > longest)
    else {
        return vec![statement];
    };
    let step = (longest / width) as u32;
    let piece = |start: u32| {
        let mut piece = instruction.clone();
        piece.for_each_operand_mut(|field, access| {
            if field.shape != Shape::Column {
                let stride = access.pattern.dims[1].stride;
                access.offset.constant += stride * i64::from(start);
                access.pattern.dims[1] = Dim::new(stride, step.min(length - start));
            }
        });
        Statement::Instruction(piece, *location)
    };
    (0..length).step_by(step as usize).map(piece).collect()
}

/// The length of the rows and their widest element, if each element of the result needs only the same one of the
/// inputs.
fn row(instruction: &Instruction<Access>, buffers: &[Buffer]) -> Option<(u32, u64)> {
    use Instruction::*;
    let is_elementwise = matches!(
        instruction,
        DmaCopy(_)
            | Activation(_)
            | TensorTensor(_)
            | TensorScalar(_)
            | ScalarTensorTensor(_)
            | Reciprocal(_)
            | TensorCopy(_)
            | Memset(_)
    );
    let dst = instruction.operands().first()?.0;
    let &[_, Dim { count: length, .. }] = &dst.pattern.dims[..] else { return None };
    let mut holds = is_elementwise && instruction.accumulators().is_none() && instruction.indirection().is_none();
    let mut width = 1;
    instruction.for_each_operand(|field, access| {
        let [own, written] = [access, dst].map(|access| &buffers[access.buffer.index()]);
        let may_overlap =
            access.buffer == dst.buffer || own.space == written.space && own.address.and(written.address).is_some();
        // An early piece must not overwrite what a later one reads.
        holds &= access == dst || !may_overlap;
        if field.shape != Shape::Column {
            holds &= matches!(access.pattern.dims[..], [_, Dim { count, .. }] if count == length);
            width = width.max(access.pattern.dtype.bytes());
        }
    });
    if holds { Some((length, width)) } else { None }
}
