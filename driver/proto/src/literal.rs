//! The values of constants.

use anyhow::{Result, ensure};
use floe_import::{hexadecimal, packed_bits};
use itertools::Itertools;

use crate::messages::Literal;

impl Literal {
    /// The arrays of a tuple, depth first, or else this one.
    pub fn flatten(&self) -> Vec<&Self> {
        if self.shape.is_tuple() { self.members.iter().flat_map(Self::flatten).collect() } else { vec![self] }
    }

    /// The `dense<...>` attribute of an array, unless Floe has no such elements.
    pub fn to_dense(&self) -> Result<Option<String>> {
        let (element, ty) = (self.shape.element()?, self.shape.transposed(0..self.shape.dimensions.len())?);
        let Some((width, stored)) = self.stored(element) else { return Ok(None) };
        let stored = if self.listed.is_empty() { &stored } else { &self.listed };
        ensure!(!self.shape.is_dynamic.contains(&true), "a constant has the dynamic shape {ty}");
        let extents = self.shape.dimensions.iter().map(|&extent| extent as usize).collect_vec();
        let (held, needed) = (stored.len(), extents.iter().copied().fold(width, usize::saturating_mul));
        ensure!(held == needed, "a constant of type {ty} holds {held} bytes, not {needed}");

        let bytes = row_major(stored, width, &extents, &self.shape.memory_order()?);
        let elements = match element {
            _ if bytes.is_empty() => String::new(),
            "i1" => hexadecimal(&packed_bits(&bytes)),
            _ => hexadecimal(&bytes),
        };
        Ok(Some(format!("dense<{elements}> : {ty}")))
    }

    /// The width of an element, and the bytes of all in the order of the layout.
    fn stored(&self, element: &str) -> Option<(usize, Vec<u8>)> {
        fn bytes<T: Copy, const N: usize>(words: &[T], to_bytes: fn(T) -> [u8; N]) -> Vec<u8> {
            words.iter().flat_map(|&word| to_bytes(word)).collect()
        }
        Some(match element {
            "i1" => (1, bytes(&self.preds, |flag| [flag.into()])),
            "i4" => (1, self.s4s.iter().map(|byte| byte & 15).collect()),
            "ui4" => (1, self.u4s.iter().map(|byte| byte & 15).collect()),
            "i8" => (1, self.s8s.clone()),
            "i16" => (2, self.s16s.clone()),
            "i32" => (4, bytes(&self.s32s, i32::to_le_bytes)),
            "i64" => (8, bytes(&self.s64s, i64::to_le_bytes)),
            "ui8" => (1, self.u8s.clone()),
            "ui16" => (2, self.u16s.clone()),
            "ui32" => (4, bytes(&self.u32s, u32::to_le_bytes)),
            "ui64" => (8, bytes(&self.u64s, u64::to_le_bytes)),
            "f4E2M1FN" => (1, self.f4e2m1fns.clone()),
            "f6E2M3FN" => (1, self.f6e2m3fns.clone()),
            "f6E3M2FN" => (1, self.f6e3m2fns.clone()),
            "f8E3M4" => (1, self.f8e3m4s.clone()),
            "f8E4M3B11FNUZ" => (1, self.f8e4m3b11fnuzs.clone()),
            "f8E4M3FNUZ" => (1, self.f8e4m3fnuzs.clone()),
            "f8E5M2FNUZ" => (1, self.f8e5m2fnuzs.clone()),
            "f8E8M0FNU" => (1, self.f8e8m0fnus.clone()),
            "f8E4M3" => (1, self.f8e4m3s.clone()),
            "f8E4M3FN" => (1, self.f8e4m3fns.clone()),
            "f8E5M2" => (1, self.f8e5m2s.clone()),
            "bf16" => (2, self.bf16s.clone()),
            "f16" => (2, self.f16s.clone()),
            "f32" => (4, bytes(&self.f32s, u32::to_le_bytes)),
            "f64" => (8, bytes(&self.f64s, u64::to_le_bytes)),
            "complex<f32>" => (8, bytes(&self.c64s, u32::to_le_bytes)),
            "complex<f64>" => (16, bytes(&self.c128s, u64::to_le_bytes)),
            _ => return None,
        })
    }
}

fn row_major(stored: &[u8], width: usize, extents: &[usize], memory_order: &[usize]) -> Vec<u8> {
    if memory_order.is_sorted() || stored.is_empty() {
        return stored.to_vec();
    }
    let (mut strides, mut stride) = (vec![0; extents.len()], width);
    for &dimension in memory_order.iter().rev() {
        strides[dimension] = stride;
        stride *= extents[dimension];
    }
    let offsets = extents.iter().zip(strides).fold(vec![0], |outer, (&extent, stride)| {
        outer.iter().flat_map(|start| (0..extent).map(move |index| start + index * stride)).collect()
    });
    offsets.into_iter().flat_map(|offset| &stored[offset..offset + width]).copied().collect()
}
