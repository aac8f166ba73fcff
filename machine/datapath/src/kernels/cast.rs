//! Converts between the bytes of elements and the 32-bit lanes in which the engines work.

use floe_isa::DType;

use super::specialised;

pub fn widen(dtype: DType, bytes: &[u8]) -> Vec<f32> {
    specialised!(dtype in DType::{U8, I32, F8E4M3, F8E5M2, BF16, F32} => lanes(dtype, bytes, |bits| dtype.decode(bits)))
}

pub fn narrow(dtype: DType, values: &[f32]) -> Vec<u8> {
    specialised!(dtype in DType::{U8, I32, BF16} => elements(dtype, values, |value| dtype.encode(value)))
}

pub fn unpack(dtype: DType, bytes: &[u8]) -> Vec<u32> {
    lanes(dtype, bytes, |bits| bits)
}

pub fn pack(dtype: DType, bits: &[u32]) -> Vec<u8> {
    elements(dtype, bits, |bits| bits)
}

#[inline(always)]
fn lanes<T: Copy + Default>(dtype: DType, bytes: &[u8], lane: impl Fn(u32) -> T) -> Vec<T> {
    match dtype.bytes() {
        1 => map(bytes, |byte| lane(byte.into())),
        2 => map(bytes.as_chunks().0, |pair| lane(u16::from_le_bytes(pair).into())),
        _ => map(bytes.as_chunks().0, |word| lane(u32::from_le_bytes(word))),
    }
}

#[inline(always)]
fn elements<T: Copy>(dtype: DType, lanes: &[T], bits: impl Fn(T) -> u32) -> Vec<u8> {
    match dtype.bytes() {
        1 => map(lanes, |lane| bits(lane) as u8),
        2 => map(lanes, |lane| (bits(lane) as u16).to_le_bytes()).into_flattened(),
        _ => map(lanes, |lane| bits(lane).to_le_bytes()).into_flattened(),
    }
}

/// `collect` would hide the loop in a function that is compiled without the wide vectors.
#[inline(always)]
fn map<T: Copy, U: Copy + Default>(inputs: &[T], f: impl Fn(T) -> U) -> Vec<U> {
    let mut outputs = vec![U::default(); inputs.len()];
    for (output, &input) in outputs.iter_mut().zip(inputs) {
        *output = f(input);
    }
    outputs
}
