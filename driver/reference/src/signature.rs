//! The types of a program's inputs and outputs, as a caller without MLIR sees them.

use floe_isa::ElementType;
use floe_mlir::{FuncOp, Result, Type, bail};
use floe_module::{CallerType, Side};
use floe_tensors::TensorType;

pub fn describe(entry: FuncOp<'_>, side: Side, types: Vec<Type<'_>>) -> Result<Vec<TensorType>> {
    let complex = CallerType::Complex.positions(entry.module(), side)?;
    let e4m3fn = CallerType::E4m3fn.positions(entry.module(), side)?;
    let describe = |(position, ty)| {
        let mut described = tensor_type(ty, entry, complex.contains(&position))?;
        if e4m3fn.contains(&position) && described.element.bytes() == 1 {
            described.element = ElementType::F8E4M3FN;
        }
        Ok(described)
    };
    (0..).zip(types).map(describe).collect()
}

fn tensor_type(ty: Type<'_>, entry: FuncOp<'_>, complex: bool) -> Result<TensorType> {
    let Some(element) = element_type(ty.element()).filter(|_| ty.is_tensor() && ty.is_static()) else {
        bail!(entry, "takes or returns {ty}, which is not a static tensor of a type that Floe has")
    };
    Ok(TensorType::new(element, ty.shape().into_iter().map(|extent| extent as u64).collect(), complex))
}

pub fn element_type(element: Type<'_>) -> Option<ElementType> {
    let name = element.to_string().to_lowercase().replace("ui", "u");
    if element.is_bool() { Some(ElementType::Bool) } else { ElementType::from_name(&name) }
}
