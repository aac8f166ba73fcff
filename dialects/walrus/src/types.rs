//! Buffers as MLIR types.

use anyhow::{Context as _, Result};
use floe_instruction::{element_of, type_of};
use floe_isa::Space;
use floe_mlir::{Attribute, Context, LocId, Type};

use crate::model::Buffer;

impl Buffer {
    /// A temporary of the type `ty`, with no address and no location.
    pub(crate) fn of_type(ty: Type<'_>) -> Result<Self> {
        let space = space_of(ty).with_context(|| format!("has the type {ty}, which is not a buffer"))?;
        let element = element_of(ty.element());
        let element = element.with_context(|| format!("holds {}, a type that Floe lacks", ty.element()))?;
        let shape = ty.shape().into_iter().map(|extent| extent as u64).collect();
        Ok(Self { shape, ..Self::new(space, element, &[], LocId::UNKNOWN) })
    }

    pub fn memref_type<'c>(&self, context: Context<'c>) -> Type<'c> {
        let space = Attribute::string(context, self.space.name());
        Type::memref(&self.extents(), type_of(context, self.element), Some(space))
    }

    /// The type of its contents.
    pub fn tensor_type<'c>(&self, context: Context<'c>) -> Type<'c> {
        Type::tensor(&self.extents(), type_of(context, self.element))
    }

    fn extents(&self) -> Vec<i64> {
        self.shape.iter().map(|&extent| extent as i64).collect()
    }
}

/// The memory that `ty` is in, if it is a buffer.
pub fn space_of(ty: Type<'_>) -> Option<Space> {
    Space::from_name(ty.memory_space()?.as_str()?).filter(|_| ty.is_static())
}

/// The bytes of a static memref.
pub fn bytes_of(ty: Type<'_>) -> Option<u64> {
    let element = element_of(ty.element()).filter(|_| ty.is_memref() && ty.is_static())?;
    Some(element.bytes().saturating_mul(ty.element_count() as u64))
}
