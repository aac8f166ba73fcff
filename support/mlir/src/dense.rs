//! Constant tensors, read and written as bytes.

use std::{ffi::c_int, slice};

use mlir_sys::*;

use crate::{Attribute, Type, glue::ffi};

/// `dense<...>` with integer or float elements.
///
/// Its bytes are row-major and little-endian, with a whole byte for an `i1`, however MLIR stores them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Dense<'c>(Attribute<'c>);

impl<'c> Dense<'c> {
    /// Takes the bytes of every element of the tensor type `ty`, or of one element to repeat.
    #[track_caller]
    pub fn new(ty: Type<'c>, bytes: &[u8]) -> Self {
        let width = ty.element().byte_width().expect("the elements are integers or floats");
        assert!(ty.is_tensor() && ty.is_static(), "{ty} is not a static tensor");
        let fits = bytes.len() == width || bytes.len() == width * ty.element_count() as usize;
        assert!(fits, "{} bytes do not fill {ty}", bytes.len());
        let raw = if ty.element().is_bool() {
            let flags: Vec<c_int> = bytes.iter().map(|byte| (byte & 1).into()).collect();
            ffi!(mlirDenseElementsAttrBoolGet(ty.0, flags.len() as isize, flags.as_ptr()))
        } else {
            ffi!(mlirDenseElementsAttrRawBufferGet(ty.0, bytes.len(), bytes.as_ptr().cast()))
        };
        Self(ffi!(Attribute::from_raw(raw)))
    }

    #[track_caller]
    pub fn splat(ty: Type<'c>, value: Attribute<'c>) -> Self {
        assert!(ty.is_tensor() && ty.is_static() && value.ty() == Some(ty.element()), "{value} cannot fill {ty}");
        Self(ffi!(Attribute::from_raw(mlirDenseElementsAttrSplatGet(ty.0, value.0))))
    }

    pub(crate) fn cast(attribute: Attribute<'c>) -> Option<Self> {
        let scalars = attribute.ty()?.element().byte_width().is_some();
        (scalars && ffi!(mlirAttributeIsADenseElements(attribute.0))).then_some(Self(attribute))
    }

    pub fn attribute(self) -> Attribute<'c> {
        self.0
    }

    pub fn ty(self) -> Type<'c> {
        self.0.ty().expect("dense elements have a type")
    }

    pub fn is_splat(self) -> bool {
        ffi!(mlirDenseElementsAttrIsSplat(self.0.0))
    }

    /// The value of every element, if they are all the same.
    pub fn splat_value(self) -> Option<Attribute<'c>> {
        self.is_splat().then(|| ffi!(Attribute::from_raw(mlirDenseElementsAttrGetSplatValue(self.0.0))))
    }

    /// The bytes of every element. A splat is expanded.
    pub fn bytes(self) -> Vec<u8> {
        let count = self.ty().element_count() as usize;
        let (stored_count, repeats) = if self.is_splat() { (1, count) } else { (count, 1) };
        if self.ty().element().is_bool() {
            let packed = self.stored(stored_count.div_ceil(8));
            (0..count).map(|index| index % stored_count).map(|bit| packed[bit / 8] >> (bit % 8) & 1).collect()
        } else {
            self.stored(stored_count * self.element_bytes()).repeat(repeats)
        }
    }

    /// Every element, extended as by [`Attribute::as_int`], if they are integers.
    pub fn ints(self) -> Option<Vec<i64>> {
        let element = self.ty().element();
        let spare = 64u32.checked_sub(element.bit_width()?).filter(|&spare| spare < 64 && !element.is_float())?;
        let zero_extend = element.is_unsigned() || element.is_bool();
        let read = |bytes: &[u8]| {
            let top = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)) << spare;
            if zero_extend { (top >> spare) as i64 } else { top as i64 >> spare }
        };
        Some(self.bytes().chunks(self.element_bytes()).map(read).collect())
    }

    fn element_bytes(self) -> usize {
        self.ty().element().byte_width().expect("the elements are integers or floats")
    }

    fn stored(self, length: usize) -> &'c [u8] {
        if length == 0 {
            return &[];
        }
        // SAFETY: the context owns the data, and `bytes` asks for as much as MLIR stores.
        unsafe { slice::from_raw_parts(mlirDenseElementsAttrGetRawData(self.0.0).cast(), length) }
    }
}
