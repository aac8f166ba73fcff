//! Safetensors.

use std::io::{self, Write};

use anyhow::{Context, Result};
use floe_isa::{DType, ElementType, SmallFloat};
use safetensors::{Dtype, SafeTensors, tensor::TensorView};

use super::{Format, Stored};
use crate::TensorType;

pub fn dtype(element: ElementType) -> Dtype {
    match element {
        ElementType::Bool => Dtype::BOOL,
        // The format has no 4-bit integers, so they too are stored as their bits.
        ElementType::I4 | ElementType::U4 => Dtype::U8,
        ElementType::I64 => Dtype::I64,
        ElementType::U64 => Dtype::U64,
        ElementType::F64 => Dtype::F64,
        ElementType::F8E4M3FN => Dtype::F8_E4M3,
        ElementType::Small(SmallFloat::F8E8M0FNU) => Dtype::F8_E8M0,
        // The format packs those of the others that it has.
        ElementType::Small(_) => Dtype::U8,
        ElementType::Native(DType::I8) => Dtype::I8,
        ElementType::Native(DType::I16) => Dtype::I16,
        ElementType::Native(DType::I32) => Dtype::I32,
        // The format's only e4m3 is OCP's, so the chip's is stored as its bits.
        ElementType::Native(DType::U8 | DType::F8E4M3) => Dtype::U8,
        ElementType::Native(DType::U16) => Dtype::U16,
        ElementType::Native(DType::U32) => Dtype::U32,
        ElementType::Native(DType::F8E5M2) => Dtype::F8_E5M2,
        ElementType::Native(DType::F16) => Dtype::F16,
        ElementType::Native(DType::BF16) => Dtype::BF16,
        ElementType::Native(DType::F32 | DType::TF32) => Dtype::F32,
    }
}

/// The type and the shape in a file. The format has no complex128, so that is stored as pairs of `f64`.
pub fn stored(ty: &TensorType) -> (Dtype, &[u64]) {
    if ty.complex && ty.element != ElementType::F64 {
        return (Dtype::C64, ty.stored_shape());
    }
    (dtype(ty.element), &ty.shape)
}

pub fn read(file: &[u8]) -> Result<Vec<Stored<'_>>> {
    let mut tensors = SafeTensors::deserialize(file).context("the safetensors file is cut or damaged")?.tensors();
    tensors.sort_by(|(a, _), (b, _)| (a.len(), a).cmp(&(b.len(), b)));
    let stored = tensors.into_iter().map(|(name, view)| Stored {
        name: Some(name),
        shape: view.shape().iter().map(|&extent| extent as u64).collect(),
        data: view.data().into(),
        format: Format::Safetensors,
        dtype: view.dtype().to_string(),
    });
    Ok(stored.collect())
}

pub fn write<'a>(
    tensors: impl Iterator<Item = (String, &'a TensorType, &'a [u8])>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let views = tensors.map(|(name, ty, data)| {
        let (dtype, shape) = stored(ty);
        Ok((name, TensorView::new(dtype, shape.iter().map(|&extent| extent as usize).collect(), data)?))
    });
    let file = views.collect::<Result<Vec<_>, _>>().and_then(|views| safetensors::serialize(views, None));
    out.write_all(&file.map_err(io::Error::other)?)
}
