//! What Floe does with MLIR text outside MLIR's parser, which recurses without limit and stops at its first error.

use std::{collections::HashMap, iter};

use encoding_rs::Encoding;
use floe_mlir::{Error, OwnedContext, Result};

use super::{Text, aliases::Aliases, error_in};

/// Brackets of any kind. A real model's deepest are the call stacks in its locations, which reach a few hundred.
const MOST_NESTING: usize = 1000;
/// The parser makes room for every result up to the one that a `%results#1` names. This is the limit over all names.
const MOST_RESULTS: u64 = 10_000_000;

/// Windows tools write these marks, and PowerShell's `>` writes UTF-16.
pub fn without_byte_order_mark(bytes: Vec<u8>) -> Vec<u8> {
    match Encoding::for_bom(&bytes) {
        Some((encoding, _)) => encoding.decode_with_bom_removal(&bytes).0.into_owned().into_bytes(),
        None => bytes,
    }
}

/// The offset of each byte outside comments and strings, and of each string's opening quote.
pub fn code(text: &[u8]) -> impl Iterator<Item = usize> {
    let mut next = 0;
    iter::from_fn(move || {
        while text.get(next..)?.starts_with(b"//") {
            next += memchr::memchr2(b'\n', b'\r', &text[next..])?;
        }
        let at = next;
        next += 1;
        if *text.get(at)? == b'"' {
            while let Some(distance) = text.get(next..).and_then(|rest| memchr::memchr3(b'"', b'\\', b'\n', rest)) {
                next += distance + 1;
                if text[next - 1] != b'\\' {
                    break;
                }
                next += 1;
            }
        }
        Some(at)
    })
}

pub fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_$.-".contains(&byte)
}

/// The highest result that has been named of each value.
#[derive(Default)]
struct Results<'a> {
    highest: HashMap<&'a [u8], u64>,
    total: u64,
}

impl<'a> Results<'a> {
    /// Takes the text on both sides of a `#`. Returns whether the results are still within the limit.
    fn admit(&mut self, before: &'a [u8], after: &[u8]) -> bool {
        let digits = after.iter().take_while(|byte| byte.is_ascii_digit());
        let number = digits.fold(0u64, |high, digit| high.saturating_mul(10).saturating_add((digit - b'0').into()));
        if number > 0 {
            let length = before.iter().rev().take_while(|&&byte| is_in_name(byte)).count();
            let highest = self.highest.entry(&before[before.len() - length..]).or_default();
            self.total = self.total.saturating_add(number.saturating_sub(*highest));
            *highest = number.max(*highest);
        }
        self.total <= MOST_RESULTS
    }
}

/// Refuses what would crash the parser, or keep it or a pass busy without end.
pub fn check(source: &Text) -> Result<()> {
    let text = source.bytes();
    let (mut open, mut aliases) = (Vec::new(), Aliases::default());
    let mut results = Results::default();
    // In an affine expression, each of these opens a level too.
    let mut minus_signs = 0;
    // The text up to the last byte that was no space or comment, and up to the one before that.
    let (mut before, mut earlier): (&[u8], &[u8]) = (&[], &[]);
    for at in code(text).filter(|&at| !text[at].is_ascii_whitespace() && text[at] != 0) {
        // MLIR 22 takes `index` for a float here. Behind an alias, the type could be that too.
        if before.ends_with(b"<") && earlier.ends_with(b"array") && matches!(text[at..], [b'i', b'n', ..] | [b'!', ..])
        {
            let error = error_at(source, at, "the elements of an `array` must have a width".to_owned());
            return Err(error.help("write `array<i64: ...>`"));
        }
        let needs_more = matches!(before, [.., b'=' | b':'] | [.., b'-', b'>']);
        match text[at] {
            bracket @ (b'(' | b'[' | b'{' | b'<') => open.push(bracket),
            // An angle may also be a comparison or an arrow, so it closes only its own kind, and yields to the others.
            b'>' if open.last() == Some(&b'<') && text[at - 1] != b'-' => drop(open.pop()),
            b')' | b']' | b'}' => while open.pop() == Some(b'<') {},
            b'#' | b'!' => {
                aliases.meet(&text[at..], open.len()).map_err(|message| error_at(source, at, message))?;
                if text[at] == b'#' && !results.admit(before, &text[at + 1..]) {
                    return Err(error_at(source, at, "no op has so many results".to_owned()));
                }
            }
            // An op starts here.
            b'%' | b'"' | b'a'..=b'z' if open.is_empty() && before.len() < at && !needs_more => {
                aliases.end_definition()
            }
            _ => {}
        }
        minus_signs = if text[at] == b'-' { minus_signs + 1 } else { 0 };
        (earlier, before) = (before, &text[..=at]);
        if open.len() + minus_signs > MOST_NESTING {
            return Err(error_at(source, at, format!("brackets are nested more than {MOST_NESTING} deep")));
        }
    }
    Ok(())
}

/// If parsing stopped on the line of an op that Floe lacks, reports the first use of every such op in place of `error`.
pub fn with_unknown_ops(source: &Text, context: &OwnedContext, error: Error) -> Error {
    let text = source.bytes();
    let mut unknown: Vec<(usize, &str)> = Vec::new();
    for at in code(text).filter(|&at| starts_op(text, at)) {
        let name = op_name(&text[at..]);
        if name.contains('.') && !context.context().has_op(name) && unknown.iter().all(|&(_, seen)| seen != name) {
            unknown.push((at, name));
        }
        if unknown.len() == MOST_REPORTED {
            break;
        }
    }
    let refusals: Vec<Error> = unknown
        .into_iter()
        .map(|(at, name)| error_at(source, at, format!("`{name}` is not an op that Floe supports")).help(advice(name)))
        .collect();
    let line_of = |error: &Error| error.place.position.as_ref().map(|position| position.line);
    if !refusals.iter().any(|refusal| line_of(refusal) == line_of(&error)) {
        return error;
    }
    Error::all(refusals).unwrap_or(error)
}

const MOST_REPORTED: usize = 100;

/// An op's name comes first on its line, or straight after the `=` that follows its results.
fn starts_op(text: &[u8], at: usize) -> bool {
    if !(text[at].is_ascii_lowercase() || text[at] == b'"') || at > 0 && !text[at - 1].is_ascii_whitespace() {
        return false;
    }
    // Results are short, and a line of constants may not be.
    let window = &text[at.saturating_sub(256)..at];
    let before = window.rsplit(|&byte| byte == b'\n').next().unwrap_or_default().trim_ascii();
    let is_results = |results: &[u8]| results.starts_with(b"%") && !results.contains(&b'=');
    let rest = &text[at + op_name(&text[at..]).len()..];
    // An attribute's name can start a line too.
    (before.is_empty() || before.strip_suffix(b"=").is_some_and(is_results))
        && !rest.trim_ascii_start().starts_with(b"=")
}

fn op_name(text: &[u8]) -> &str {
    let text = text.strip_prefix(b"\"").unwrap_or(text);
    let length = text.iter().take_while(|&&byte| byte.is_ascii_alphanumeric() || b"._".contains(&byte)).count();
    str::from_utf8(&text[..length]).unwrap_or_default()
}

fn advice(op: &str) -> &'static str {
    match op.split('.').next() {
        Some("mhlo") => "this op of MHLO is XLA's own, so export the model before XLA optimises it",
        Some("vhlo") => "compile the portable artifact itself, and not its text",
        _ => "`floe list-operators` prints the ops that it does",
    }
}

pub fn error_at(source: &Text, offset: usize, message: String) -> Error {
    let before = &source.bytes[..offset];
    let line = memchr::memchr_iter(b'\n', before).count() + 1;
    let column = offset - memchr::memrchr(b'\n', before).map_or(0, |newline| newline + 1) + 1;
    error_in(&source.name, line as u32, column as u32, message)
}
