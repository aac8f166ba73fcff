//! Large boolean constants. JAX's MLIR prints one in hexadecimal with a byte for each element, and ours reads bits.

use std::{borrow::Cow, ops::Range};

use floe_import::{hexadecimal, packed_bits};
use memchr::memmem;

const OPENING: &[u8] = b"dense<\"0x";

/// Packs each such constant, and pads it with spaces so that everything after it keeps its column.
pub fn packed(text: &[u8]) -> Cow<'_, [u8]> {
    let mut packed = Cow::from(text);
    for digits in memmem::find_iter(text, OPENING).filter_map(|at| unpacked_digits(text, at + OPENING.len())) {
        let flags: Vec<u8> = text[digits.clone()].chunks(2).map(|pair| u8::from(pair != b"00")).collect();
        let mut literal = hexadecimal(&packed_bits(&flags)).split_off("\"0x".len()).into_bytes();
        literal.resize(digits.len() + 1, b' ');
        packed.to_mut()[digits.start..=digits.end].copy_from_slice(&literal);
    }
    packed
}

/// The digits from `start` to the closing quote, if they are a byte for each element of a tensor of booleans.
fn unpacked_digits(text: &[u8], start: usize) -> Option<Range<usize>> {
    let end = start + memchr::memchr(b'"', &text[start..])?;
    let ty = [&b">"[..], b":", b"tensor<"]
        .into_iter()
        .try_fold(&text[end + 1..], |rest, token| rest.trim_ascii_start().strip_prefix(token))?;
    let shape = &ty[..ty.iter().position(|byte| !matches!(byte, b'0'..=b'9' | b'x'))?];
    ty[shape.len()..].strip_prefix(b"i1>")?;
    let mut extents = str::from_utf8(shape).ok()?.split_terminator('x');
    let digit_count = extents.try_fold(2usize, |count, extent| count.checked_mul(extent.parse().ok()?))?;
    (end - start == digit_count && text[start..end].iter().all(u8::is_ascii_hexdigit)).then_some(start..end)
}
