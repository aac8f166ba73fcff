//! The elements of constants that [`floe_mlir::Dense`] cannot read: complex ones, and resource blobs.

use std::slice;

use floe_mlir::{
    Attribute,
    sys::{MlirAttribute, MlirStringRef},
};

use crate::{is_complex, part_of};

/// The bytes of every element of such a constant, or of the one that it repeats. There are none if they were elided.
#[allow(unsafe_code)]
pub fn element_bytes(constant: Attribute<'_>) -> Option<&[u8]> {
    unsafe extern "C" {
        fn floeHloStoredBytes(attribute: MlirAttribute) -> MlirStringRef;
    }
    // SAFETY: the function takes any live attribute. Its context owns the bytes, which may be null if there are none.
    let bytes: &[u8] = unsafe {
        let stored = floeHloStoredBytes(constant.raw());
        if stored.length == 0 { &[] } else { slice::from_raw_parts(stored.data.cast(), stored.length) }
    };
    let ty = constant.ty()?;
    let width = part_of(ty).element().byte_width()? * if is_complex(ty) { 2 } else { 1 };
    (bytes.len() == width || Some(bytes.len()) == width.checked_mul(ty.element_count() as usize)).then_some(bytes)
}
