//! MLIR's lists and literals.

use std::fmt::Display;

use itertools::Itertools;

pub fn list(items: impl IntoIterator<Item: Display>) -> String {
    items.into_iter().join(", ")
}

/// `array<i64: 1, 2>`.
pub fn array(element: &str, items: impl IntoIterator<Item: Display>) -> String {
    match list(items).as_str() {
        "" => format!("array<{element}>"),
        items => format!("array<{element}: {items}>"),
    }
}

/// A string literal. Everything from a file that is not a number passes through here, or is found in a table.
pub fn quote(bytes: impl AsRef<[u8]>) -> String {
    let mut text = String::from('"');
    for &byte in bytes.as_ref() {
        match byte {
            b' '..=b'~' if !matches!(byte, b'"' | b'\\') => text.push(byte.into()),
            _ => text.extend(['\\'].into_iter().chain(digits(byte))),
        }
    }
    text + "\""
}

/// The elements of a `dense<...>`, from the bytes in which MLIR stores them.
pub fn hexadecimal(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(2 * bytes.len() + 4) + "\"0x";
    bytes.iter().for_each(|&byte| text.extend(digits(byte)));
    text + "\""
}

/// Booleans as our MLIR stores them, from a byte for each.
pub fn packed_bits(flags: &[u8]) -> Vec<u8> {
    flags.chunks(8).map(|flags| flags.iter().rev().fold(0, |byte, &flag| byte << 1 | u8::from(flag != 0))).collect()
}

fn digits(byte: u8) -> [char; 2] {
    [byte >> 4, byte & 15].map(|nibble| b"0123456789ABCDEF"[usize::from(nibble)].into())
}
