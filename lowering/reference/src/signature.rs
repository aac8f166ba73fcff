//! The types of a program's inputs and outputs, as a caller without MLIR sees them.

use floe_isa::ElementType;
use floe_mlir::{Attribute, FuncOp, Result, Type, bail};
use floe_tensors::TensorType;

/// `role` is `input` or `output`.
pub fn describe(entry: FuncOp<'_>, role: &str, types: Vec<Type<'_>>) -> Result<Vec<TensorType>> {
    // The module lists the tensors whose types HLO has replaced by others of the same bytes.
    let [complex, e4m3fn] = ["complex", "e4m3fn"].map(|kind| {
        entry.module().attribute(&format!("floe.{kind}_{role}s")).and_then(Attribute::as_ints).unwrap_or_default()
    });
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
