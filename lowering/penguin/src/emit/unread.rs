//! Shrinks the tiles that nothing reads.
//!
//! Scalar sums a row only on the way to writing it. Where the sum is all that is wanted, the row goes out as bytes, and
//! leaves its room to tiles that the engines are waiting for. The sum is taken before that rounding.

use floe_isa::{Activation, DType, Instruction, Space, Target};
use floe_walrus::model::{Access, Function, Statement, walk, walk_mut};

use crate::plan::{cost_in, obeys_rules};

const NARROWEST: DType = DType::U8;

pub fn shrink(function: &mut Function, target: &Target) {
    // For each buffer, whether all its uses so far could be narrower.
    let mut is_unread = vec![false; function.buffers.len()];
    walk(&function.body, &mut |statement| match statement {
        Statement::Alloc(tile) => is_unread[tile.index()] = function[*tile].space == Space::Sbuf,
        Statement::Instruction(instruction, _) => instruction.for_each_operand(|_, access| {
            if is_unread[access.buffer.index()] && !may_narrow(instruction, access, function, target) {
                is_unread[access.buffer.index()] = false;
            }
        }),
        other => other.for_each_buffer(|buffer| is_unread[buffer.index()] = false),
    });

    walk_mut(&mut function.body, &mut |statement| {
        if let Statement::Instruction(Instruction::Activation(sum), _) = statement
            && is_unread[sum.dst.buffer.index()]
        {
            sum.dst.pattern.dtype = NARROWEST;
            function.buffers[sum.dst.buffer.index()].element = NARROWEST.into();
        }
    });
}

/// Whether `access` is the row that `instruction` writes as it sums, and bytes would be as quick.
fn may_narrow(instruction: &Instruction<Access>, access: &Access, function: &Function, target: &Target) -> bool {
    let Instruction::Activation(sum @ Activation { reduce_res: Some(_), .. }) = instruction else { return false };
    if !std::ptr::eq(access, &sum.dst) {
        return false;
    }
    let mut narrow = sum.clone();
    narrow.dst.pattern.dtype = NARROWEST;
    let narrow = narrow.into();
    obeys_rules(function, &narrow, target)
        && cost_in(function, &narrow, target).busy <= cost_in(function, instruction, target).busy
}
