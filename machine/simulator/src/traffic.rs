//! The least HBM traffic that a program could have: each input, constant and output once, as far as it is touched at all.

use std::cmp::Reverse;

use floe_executable::{Executable, Operand};
use floe_isa::{Instruction, Space};

pub struct Traffic {
    /// By address.
    tensors: Vec<Tensor>,
}

struct Tensor {
    address: u64,
    bytes: u64,
    /// Two where an output takes the place of a donated input.
    passes: u64,
    moved: u64,
}

impl Traffic {
    pub fn new(executable: &Executable) -> Self {
        let boundary = executable.given().chain(executable.outputs.iter().map(|it| (it.address, it.bytes())));
        let constants = executable.constants.iter().map(|it| (it.address, it.data.len() as u64));
        let all = boundary.chain(constants).filter(|&(_, bytes)| bytes > 0);
        let mut tensors: Vec<_> = all.map(|(address, bytes)| Tensor { address, bytes, passes: 1, moved: 0 }).collect();
        tensors.sort_by_key(|tensor| (tensor.address, Reverse(tensor.bytes)));
        tensors.dedup_by(|output, donor| {
            let is_shared = output.address == donor.address;
            donor.passes += u64::from(is_shared);
            is_shared
        });
        Self { tensors }
    }

    /// Counts one execution, with its registers added to its addresses.
    pub fn observe(&mut self, instruction: &Instruction<Operand>) {
        if matches!(instruction, Instruction::CoreBarrier(_)) {
            return;
        }
        let is_indirect = instruction.indirection().is_some();
        instruction.for_each_operand(|_, operand| {
            if operand.space == Space::Hbm {
                let after = self.tensors.partition_point(|tensor| tensor.address <= operand.address);
                let holder = self.tensors[..after].last_mut().filter(|it| operand.address - it.address < it.bytes);
                // A broadcast reads the same bytes many times. The rows of a gather only seem to.
                let span = operand.pattern.byte_span(Space::Hbm);
                let reach = if is_indirect { u64::MAX } else { span.end.abs_diff(span.start) };
                let bytes = operand.pattern.bytes().min(reach);
                holder.into_iter().for_each(|tensor| tensor.moved = tensor.moved.saturating_add(bytes));
            }
        });
    }

    pub fn compulsory_bytes(&self) -> u64 {
        let once = |tensor: &Tensor| tensor.bytes.saturating_mul(tensor.passes).min(tensor.moved);
        self.tensors.iter().map(once).fold(0, u64::saturating_add)
    }
}
