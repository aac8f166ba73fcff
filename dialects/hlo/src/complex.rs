//! Complex element types, which only HLO has.

#![allow(unsafe_code)]

use floe_mlir::{Type, TypeKind, sys};

/// Whether `ty` is a complex number, or a tensor of them.
pub fn is_complex(ty: Type<'_>) -> bool {
    ty.element().kind() == TypeKind::Complex
}

/// The complex type whose parts are the float type `part`.
pub fn complex_of(part: Type<'_>) -> Type<'_> {
    assert!(part.is_float(), "{part} is not a float");
    // SAFETY: the type is live, and its context owns the new one.
    unsafe { Type::from_raw(sys::mlirComplexTypeGet(part.raw())) }
}

/// The type of each part of a complex number or tensor. Any other type is its own.
pub fn part_of(ty: Type<'_>) -> Type<'_> {
    if !is_complex(ty) {
        return ty;
    }
    // SAFETY: the element is a live complex type, and its context owns its part.
    let part = unsafe { Type::from_raw(sys::mlirComplexTypeGetElementType(ty.element().raw())) };
    if ty.is_tensor() { Type::tensor(&ty.shape(), part) } else { part }
}
