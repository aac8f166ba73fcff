//! The instruction of a `penguin.collective`.

use floe_isa::{Collective, DType, Instruction, Pattern};
use floe_mlir::{Op, Result, Value, bail};
use floe_penguin::CollectiveOp;
use floe_walrus::model::{Access, BufferId, Function};

/// `buffers` are those of its inputs and those of its results.
pub fn instruction(
    op: CollectiveOp<'_>,
    function: &Function,
    buffers: [Vec<BufferId>; 2],
) -> Result<Instruction<Access>> {
    let srcs = rows(*op, op.operands(), &buffers[0], function)?;
    let dsts = rows(*op, op.results(), &buffers[1], function)?;
    let exchange = op.exchange();
    Ok(Collective { kind: exchange.kind, dsts: &dsts, srcs: &srcs, groups: exchange.groups(), all_cores: false }.into())
}

/// An operand for each row of each of `matrices`.
fn rows<'c>(
    op: Op<'c>,
    matrices: impl IntoIterator<Item = Value<'c>>,
    buffers: &[BufferId],
    function: &Function,
) -> Result<Vec<Access>> {
    let mut operands = Vec::new();
    for (matrix, &buffer) in matrices.into_iter().zip(buffers) {
        // What the engines have no type for moves as words, or as bytes.
        let element = function[buffer].element;
        let dtype = element.dtype().unwrap_or(if element.bytes() < 4 { DType::U8 } else { DType::U32 });
        let shape = matrix.ty().shape();
        let length = shape[1] * (element.bytes() / dtype.bytes()) as i64;
        let Ok(count) = u32::try_from(length) else {
            bail!(op, "exchanges {length} elements at once, but the limit is 2^32")
        };
        operands
            .extend((0..shape[0]).map(|row| Access::new(buffer, row * length, Pattern::row_major(dtype, &[count]))));
    }
    Ok(operands)
}
