//! Copies of whole tensors, from HBM to HBM.

use std::ops::Range;

use floe_isa::{DType, DmaCopy, Pattern};
use floe_walrus::model::{Access, Buffer, BufferId, Function, LocId, Role, Statement};

/// A copy is cut into runs of this many bytes, which the DMA engines share.
const RUN_BYTES: u64 = 8192;
/// A shorter copy is over before the cores could meet.
const LEAST_SHARED_BYTES: u64 = 1 << 20;

/// How much of a copy of `bytes` the first of `cores` does.
pub fn first_share(bytes: u64, cores: u32) -> u64 {
    if cores > 1 && bytes >= LEAST_SHARED_BYTES { bytes / RUN_BYTES / 2 * RUN_BYTES } else { bytes }
}

pub fn transfers(from: BufferId, to: BufferId, bytes: Range<u64>, location: LocId) -> impl Iterator<Item = Statement> {
    let (runs, rest) = ((bytes.end - bytes.start) / RUN_BYTES, (bytes.end - bytes.start) % RUN_BYTES);
    let parts = [(bytes.start, [runs, RUN_BYTES]), (bytes.end - rest, [1, rest])];
    parts.into_iter().filter(|part| !part.1.contains(&0)).map(move |(start, shape)| {
        let pattern = Pattern::row_major(DType::U8, &shape.map(|count| count as u32));
        let side = |buffer| Access::new(buffer, start as i64, pattern.clone());
        Statement::Instruction(DmaCopy::new(side(to), side(from)).into(), location)
    })
}

/// A kernel that copies `bytes` of one tensor like `tensor` to another.
pub fn on_second_core(tensor: &Buffer, bytes: Range<u64>, location: LocId) -> Function {
    let mut kernel = Function { core: 1, location, ..Function::default() };
    let [from, to] = [Role::Input, Role::Output].map(|role| kernel.add_parameter(tensor.clone().with_role(role)));
    Function { body: transfers(from, to, bytes, location).collect(), ..kernel }
}
