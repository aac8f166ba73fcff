//! Changes text a token at a time. Most changes of bytes end in the lexer, and never reach a verifier.

use std::ops::Range;

use fastrand::Rng;

const NUMBERS: [&str; 14] = [
    "0",
    "1",
    "2",
    "3",
    "-1",
    "128",
    "65536",
    "?",
    "2147483648",
    "4294967295",
    "4294967296",
    "4611686018427387904",
    "9223372036854775807",
    "-9223372036854775808",
];
const ELEMENTS: [&str; 10] =
    ["i1", "i0", "ui8", "i32", "i64", "index", "bf16", "f32", "complex<f32>", "!quant.uniform<i8:f32, 0.5>"];

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Number,
    /// With the `x` that follows it, so that losing or repeating one changes a rank.
    Extent,
    Element,
    Value,
    Word,
}

/// Replaces one token by another of its kind. Half of the time it does so everywhere, so that types still agree.
pub fn replace_token(text: &str, random: &mut Rng) -> Option<String> {
    let tokens = tokens(text);
    let (kind, place) = random.choice(&tokens)?.clone();
    let (_, other) = random.choice(tokens.iter().filter(|(other, _)| *other == kind).collect::<Vec<_>>())?;
    let (old, other) = (&text[place.clone()], &text[other.clone()]);
    let new = match (kind, random.u8(..4)) {
        (Kind::Number, 0) => format!("{old}, {other}"),
        (Kind::Number, 1 | 2) => random.choice(NUMBERS)?.to_owned(),
        (Kind::Extent, 0) => old.repeat(2 * random.usize(..2)),
        (Kind::Extent, 1 | 2) => format!("{}x", random.choice(NUMBERS)?),
        (Kind::Element, _) => random.choice(ELEMENTS)?.to_owned(),
        _ => other.to_owned(),
    };
    let (everywhere, mut changed) = (random.bool(), text.to_owned());
    for (_, token) in tokens.iter().rev().filter(|(_, at)| *at == place || everywhere && text[at.clone()] == *old) {
        changed.replace_range(token.clone(), &new);
    }
    Some(changed)
}

fn tokens(text: &str) -> Vec<(Kind, Range<usize>)> {
    let (mut tokens, mut start) = (Vec::new(), 0);
    while let Some(first) = text[start..].chars().next() {
        let rest = &text[start..];
        let digits = rest.bytes().take_while(u8::is_ascii_digit).count();
        let word = rest.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"%._".contains(byte)).count();
        let (kind, length) = match first {
            '0'..='9' if rest[digits..].starts_with('x') => (Some(Kind::Extent), digits + 1),
            '0'..='9' => (Some(Kind::Number), digits),
            '%' => (Some(Kind::Value), word),
            _ if ELEMENTS.contains(&&rest[..word]) => (Some(Kind::Element), word),
            _ if word > 0 => (Some(Kind::Word), word),
            _ => (None, first.len_utf8()),
        };
        tokens.extend(kind.map(|kind| (kind, start..start + length)));
        start += length;
    }
    tokens
}
