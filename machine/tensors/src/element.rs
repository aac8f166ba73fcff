//! Single elements as numbers.

use floe_isa::{DType, ElementType};

/// The value of the element in `bytes`. A 64-bit integer is rounded.
pub fn value(element: ElementType, bytes: &[u8]) -> f64 {
    let bits = little_endian(bytes);
    match element {
        ElementType::Bool | ElementType::U64 | ElementType::Native(DType::U32) => bits as f64,
        ElementType::I4 => f64::from((bits as i8) << 4 >> 4),
        ElementType::U4 => (bits & 15) as f64,
        ElementType::I64 => bits as i64 as f64,
        ElementType::Native(DType::I32) => f64::from(bits as i32),
        ElementType::Native(dtype) => dtype.decode(bits as u32).into(),
        ElementType::F64 => f64::from_bits(bits),
        ElementType::Small(format) => format.layout().value(bits as u8),
        // It is the chip's e4m3, but for the top exponent, which holds seven more numbers and then a NaN.
        ElementType::F8E4M3FN => match bits & 0x7f {
            0x7f => f64::NAN,
            0x78.. => 2.0 * f64::from(DType::F8E4M3.decode(bits as u32 - 8)),
            _ => DType::F8E4M3.decode(bits as u32).into(),
        },
    }
}

/// The element in `bytes`, with as many digits as tell it from its neighbours.
pub fn show(element: ElementType, bytes: &[u8]) -> String {
    match element {
        ElementType::Bool => (bytes[0] != 0).to_string(),
        ElementType::I64 => (little_endian(bytes) as i64).to_string(),
        ElementType::U64 => little_endian(bytes).to_string(),
        ElementType::F64 => format!("{:?}", value(element, bytes)),
        _ if is_exact(element) => value(element, bytes).to_string(),
        _ => format!("{:?}", value(element, bytes) as f32),
    }
}

pub fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
}

/// The same tensor with each float an `f64`.
pub fn widen(element: ElementType, data: &[u8]) -> Vec<u8> {
    if is_exact(element) {
        return data.to_vec();
    }
    data.chunks_exact(element.bytes() as usize).flat_map(|bytes| value(element, bytes).to_le_bytes()).collect()
}

/// The reverse of [`widen`], for a float that the engines know.
pub fn narrow(element: ElementType, wide: &[u8]) -> Vec<u8> {
    let mut data = Vec::new();
    wide.chunks_exact(8).for_each(|bytes| push(element, value(ElementType::F64, bytes), &mut data));
    data
}

/// Appends the element nearest to `value`, which must lie in the range of the type.
pub fn push(element: ElementType, value: f64, data: &mut Vec<u8>) {
    let bits = match element {
        ElementType::Bool | ElementType::I64 | ElementType::U64 => value as i64 as u64,
        ElementType::I4 | ElementType::U4 => value as i64 as u64 & 15,
        ElementType::Native(dtype) => dtype.encode(value as f32).into(),
        ElementType::F64 => value.to_bits(),
        ElementType::F8E4M3FN => DType::F8E4M3.encode(value as f32).into(),
        ElementType::Small(format) => format.layout().nearest(value).into(),
    };
    data.extend_from_slice(&bits.to_le_bytes()[..element.bytes() as usize]);
}

/// Whether arithmetic in this type is exact.
pub fn is_exact(element: ElementType) -> bool {
    match element {
        ElementType::Bool | ElementType::I4 | ElementType::U4 | ElementType::I64 | ElementType::U64 => true,
        ElementType::Native(dtype) => dtype.is_integer(),
        ElementType::F64 | ElementType::F8E4M3FN | ElementType::Small(_) => false,
    }
}
