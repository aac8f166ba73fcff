//! Copies of whole tensors, from HBM to HBM.

use std::ops::Range;

use floe_isa::{DType, DmaCopy, Pattern};
use floe_walrus::model::{Access, Buffer, BufferId, Function, LocId, Role, Statement};
use num_integer::Integer;

use crate::heuristics::{COPY_RUN_BYTES, LEAST_SHARED_COPY_BYTES};

/// How much of a copy of `bytes` the first of `cores` does.
pub fn first_share(bytes: u64, cores: u32) -> u64 {
    if cores > 1 && bytes >= LEAST_SHARED_COPY_BYTES { bytes / COPY_RUN_BYTES / 2 * COPY_RUN_BYTES } else { bytes }
}

/// The transfers that copy `bytes`: one for the whole runs, and one for what is left.
pub fn transfers(from: BufferId, to: BufferId, bytes: Range<u64>, location: LocId) -> Vec<Statement> {
    let transfer = |start: u64, runs: u64, run_bytes: u64| {
        let pattern = Pattern::row_major(DType::U8, &[runs as u32, run_bytes as u32]);
        let side = |buffer| Access::new(buffer, start as i64, pattern.clone());
        Statement::Instruction(DmaCopy::new(side(to), side(from)).into(), location)
    };
    let (runs, rest) = (bytes.end - bytes.start).div_rem(&COPY_RUN_BYTES);
    let mut statements = Vec::new();
    if runs > 0 {
        statements.push(transfer(bytes.start, runs, COPY_RUN_BYTES));
    }
    if rest > 0 {
        statements.push(transfer(bytes.end - rest, 1, rest));
    }
    statements
}

/// A kernel that copies `bytes` of one tensor like `tensor` to another.
pub fn on_second_core(tensor: &Buffer, bytes: Range<u64>, location: LocId) -> Function {
    let mut kernel = Function { core: 1, location, ..Function::default() };
    let [from, to] = [Role::Input, Role::Output]
        .map(|role| kernel.add_parameter(Buffer { donor: None, ..tensor.clone() }.with_role(role)));
    Function { body: transfers(from, to, bytes, location), ..kernel }
}
