//! The types of a program's inputs and outputs, as a caller without MLIR sees them.

use floe_isa::ElementType;
use floe_mlir::{FuncOp, Result, Type, bail};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorType {
    pub element: ElementType,
    pub shape: Vec<u64>,
}

impl TensorType {
    pub(crate) fn of(ty: Type<'_>, entry: FuncOp<'_>) -> Result<Self> {
        let name = ty.element().to_string().to_lowercase().replace("ui", "u");
        let element = if ty.element().is_bool() { Some(ElementType::Bool) } else { ElementType::from_name(&name) };
        let Some(element) = element.filter(|_| ty.is_tensor() && ty.is_static()) else {
            bail!(entry, "takes or returns {ty}, which is not a static tensor of a type that Floe has")
        };
        Ok(Self { element, shape: ty.shape().into_iter().map(|extent| extent as u64).collect() })
    }

    /// The size, which saturates.
    pub fn bytes(&self) -> u64 {
        self.shape.iter().copied().fold(self.element.bytes(), u64::saturating_mul)
    }
}
