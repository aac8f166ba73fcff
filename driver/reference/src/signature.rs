//! The types of a program's inputs and outputs, as a caller without MLIR sees them.

use floe_isa::ElementType;
use floe_mlir::{FuncOp, Result, Type, bail};
use floe_module::{CallerType, Seen, Side};
use floe_tensors::TensorType;

pub fn describe(entry: FuncOp<'_>, side: Side, types: Vec<Type<'_>>) -> Result<Vec<TensorType>> {
    let mut described: Vec<TensorType> = types.into_iter().map(|ty| tensor_type(ty, entry)).collect::<Result<_>>()?;
    let seen = described.iter_mut().map(|TensorType { element, shape, complex }| Seen { element, shape, complex });
    CallerType::restore_all(entry.module(), side, &mut seen.collect::<Vec<_>>())?;
    Ok(described.into_iter().map(|ty| TensorType::new(ty.element, ty.shape, ty.complex)).collect())
}

fn tensor_type(ty: Type<'_>, entry: FuncOp<'_>) -> Result<TensorType> {
    let Some(element) = element_type(ty.element()).filter(|_| ty.is_tensor() && ty.is_static()) else {
        bail!(entry, "takes or returns {ty}, which is not a static tensor of a type that Floe has")
    };
    Ok(TensorType::new(element, ty.shape().into_iter().map(|extent| extent as u64).collect(), false))
}

pub fn element_type(element: Type<'_>) -> Option<ElementType> {
    let name = element.to_string().to_lowercase().replace("ui", "u");
    if element.is_bool() { Some(ElementType::Bool) } else { ElementType::from_name(&name) }
}
