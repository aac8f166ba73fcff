//! How much time and memory a file of bytecode may take to become text. A sound one needs far less.

use floe_mlir::{Allowance, Registry, Result, bytecode_to_text};

use super::{BYTECODE_MAGIC, Source};

/// The sections that hold the contents of attributes and of resources, and so a model's weights.
const DATA_SECTIONS: [u8; 2] = [2, 5];
/// Data is only copied. In the other sections, a few bytes can stand for a line of text.
const DATA_BYTES_PER_SECOND: u64 = 5_000_000;
const OTHER_BYTES_PER_SECOND: u64 = 50_000;

pub fn to_text(source: &Source, registry: &Registry) -> Result<Vec<u8>> {
    let data = data_bytes(&source.bytes).unwrap_or(source.bytes.len() as u64);
    let other = source.bytes.len() as u64 - data;
    let allowance = Allowance {
        seconds: 1 + data / DATA_BYTES_PER_SECOND + other / OTHER_BYTES_PER_SECOND,
        bytes: (1 << 30) + 32 * data + 2048 * other,
    };
    bytecode_to_text(registry, &source.bytes, &source.name, allowance)
}

/// The size of the data sections, unless the file's outline is broken.
fn data_bytes(file: &[u8]) -> Option<u64> {
    let mut rest = file.strip_prefix(BYTECODE_MAGIC)?;
    let _version = number(&mut rest)?;
    let _producer = rest.split_off(..=memchr::memchr(0, rest)?)?;
    let mut total = 0;
    while let Some(&kind) = rest.split_off_first() {
        let length = number(&mut rest)?;
        if kind & 0x80 != 0 {
            let alignment = number(&mut rest)?;
            rest = file.get((file.len() - rest.len()).checked_next_multiple_of(alignment)?..)?;
        }
        rest = rest.get(length..)?;
        if DATA_SECTIONS.contains(&(kind & 0x7f)) {
            total += length as u64;
        }
    }
    Some(total)
}

/// Takes a number. The trailing zeros of its first byte count the bytes that follow.
fn number(rest: &mut &[u8]) -> Option<usize> {
    let length = rest.first()?.trailing_zeros() as usize + 1;
    let bits = rest.split_off(..length)?.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
    (bits >> length.min(8)).try_into().ok()
}
