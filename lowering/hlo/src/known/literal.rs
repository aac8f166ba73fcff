//! What one look at the op that makes a tensor tells, for passes that run before the program is simplified.

use floe_hlo::{stablehlo::AnyOp, to_dims};
use floe_mlir::{Attribute, Value};

/// The value of every element, if the tensor is a constant that only repeats one.
pub fn splat(mut tensor: Value<'_>) -> Option<Attribute<'_>> {
    loop {
        tensor = match AnyOp::cast(tensor.defining_op()?)? {
            AnyOp::Constant(constant) => return constant.value().as_dense()?.splat_value(),
            AnyOp::BroadcastInDim(broadcast) => broadcast.operand(),
            AnyOp::Reshape(reshape) => reshape.operand(),
            _ => return None,
        };
    }
}

/// Whether each element is an integer that equals its index along `dim`.
pub fn counts_along(tensor: Value<'_>, dim: usize) -> bool {
    let (ty, size) = (tensor.ty(), tensor.ty().shape()[dim]);
    let fits = ty.element().is_integer() && ty.element().bit_width() > Some(i64::BITS - size.leading_zeros());
    fits && match tensor.defining_op().and_then(AnyOp::cast) {
        Some(AnyOp::Iota(iota)) => iota.iota_dimension() as usize == dim,
        Some(AnyOp::BroadcastInDim(broadcast)) => {
            let (operand, dims) = (broadcast.operand(), to_dims(broadcast.broadcast_dimensions()));
            let from = dims.iter().position(|&to| to == dim);
            from.is_some_and(|from| operand.ty().shape()[from] == size && counts_along(operand, from))
        }
        _ => false,
    }
}
