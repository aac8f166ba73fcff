//! The types of a program's inputs and outputs, as a caller without MLIR sees them.

use floe_isa::ElementType;
use floe_mlir::{FuncOp, Result, Type, bail};
use floe_tensors::TensorType;

pub fn tensor_type(ty: Type<'_>, entry: FuncOp<'_>) -> Result<TensorType> {
    let name = ty.element().to_string().to_lowercase().replace("ui", "u");
    let element = if ty.element().is_bool() { Some(ElementType::Bool) } else { ElementType::from_name(&name) };
    let Some(element) = element.filter(|_| ty.is_tensor() && ty.is_static()) else {
        bail!(entry, "takes or returns {ty}, which is not a static tensor of a type that Floe has")
    };
    Ok(TensorType { element, shape: ty.shape().into_iter().map(|extent| extent as u64).collect() })
}
