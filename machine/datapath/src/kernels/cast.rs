//! Converts between elements in memory and the 32-bit lanes in which the engines work.

use anyhow::Result;
use floe_isa::DType;

use super::walk::Walk;

/// Compiles `$body` for each type, with that as the constant `$TYPE` and its bytes as `$WIDTH`.
macro_rules! for_type {
    ($dtype:expr, |$TYPE:ident, $WIDTH:ident| $body:expr) => {
        for_type!($dtype, $TYPE, $WIDTH, $body; I8, U8, I16, U16, I32, U32, F8E4M3, F8E5M2, F16, BF16, TF32, F32)
    };
    ($dtype:expr, $TYPE:ident, $WIDTH:ident, $body:expr; $($case:ident),*) => {
        match $dtype {
            $(DType::$case => {
                const $TYPE: DType = DType::$case;
                const $WIDTH: usize = $TYPE.bytes() as usize;
                $body
            })*
        }
    };
}

pub fn widen(dtype: DType, walk: &Walk, memory: &[u8]) -> Result<Vec<f32>> {
    for_type!(dtype, |TYPE, WIDTH| walk.gather::<WIDTH, _>(memory, |bytes| TYPE.decode(extend(bytes))))
}

pub fn narrow(dtype: DType, walk: &Walk, memory: &mut [u8], values: &[f32]) {
    for_type!(dtype, |TYPE, WIDTH| walk.scatter::<WIDTH, _>(memory, values, |value| truncate(TYPE.encode(value))));
}

pub fn unpack(dtype: DType, walk: &Walk, memory: &[u8]) -> Result<Vec<u32>> {
    for_type!(dtype, |TYPE, WIDTH| walk.gather(memory, extend::<WIDTH>))
}

pub fn pack(dtype: DType, walk: &Walk, memory: &mut [u8], bits: &[u32]) {
    for_type!(dtype, |TYPE, WIDTH| walk.scatter(memory, bits, truncate::<WIDTH>));
}

#[inline(always)]
fn extend<const WIDTH: usize>(bytes: [u8; WIDTH]) -> u32 {
    let mut word = [0; 4];
    word[..WIDTH].copy_from_slice(&bytes);
    u32::from_le_bytes(word)
}

#[inline(always)]
fn truncate<const WIDTH: usize>(bits: u32) -> [u8; WIDTH] {
    *bits.to_le_bytes().first_chunk().expect("no element is wider than a lane")
}
