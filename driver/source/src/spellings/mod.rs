//! Rewrites the other spellings of StableHLO text into the one that Floe's dialects parse: MHLO, the StableHLO of
//! before 2024, what only upstream's parser takes, and attributes of dialects that Floe lacks.
//!
//! Everything keeps its line. A column moves only after a spelling that grew, and [`Growth`] moves it back.

mod attributes;
mod ops;

use std::borrow::Cow;

use floe_mlir::{Position, Registry};

use crate::text::{code, is_in_name};

/// The first `length` bytes of some text become `text`, which has no line break.
struct Edit {
    length: usize,
    text: String,
}

/// The line and the column where each grown spelling now ends, and by how much it grew.
#[derive(Clone, Default)]
pub struct Growth(Vec<(u32, u32, u32)>);

impl Growth {
    /// Makes a position in the rewritten text one in the original.
    pub fn undo(&self, position: &mut Position) {
        let earlier = self.0.iter().filter(|&&(line, end, _)| line == position.line && end <= position.column);
        position.column -= earlier.map(|&(_, _, growth)| growth).sum::<u32>();
    }
}

/// An offset, and what is wrong there.
type Fault = (usize, String);

pub fn respell<'t>(text: &'t [u8], registry: &Registry) -> Result<(Cow<'t, [u8]>, Growth), Fault> {
    let (mut rewritten, mut growth) = (Rewritten::default(), Growth::default());
    let (mut copied, mut follows_top_k) = (0, false);
    for at in code(text) {
        let is_start = at == 0 || !is_in_name(text[at - 1]) && !b"@%^#!".contains(&text[at - 1]);
        if at < copied || !is_start && text[at] != b',' {
            continue;
        }
        let rest = &text[at..];
        let edit = match text[at] {
            b',' => matches!(blank(&rest[1..]), [b'>' | b'}', ..]).then(|| Edit { length: 1, text: String::new() }),
            b'#' | b'!' => attributes::of_dialect(rest, registry).map_err(|message| (at, message))?,
            b'"' | b'a'..=b'z' => ops::renamed(rest).or_else(|| attributes::named(rest)),
            _ => None,
        };
        // MLIR drops a property that an op lacks without a word, and this one would turn the order around.
        if follows_top_k && rest.starts_with(b"largest") && after(&rest[7..], &["=", "false"]).is_some() {
            return Err((at, "`mhlo.topk` asks for the smallest elements, which Floe lacks".to_owned()));
        }
        if let Some(Edit { length, text: spelling }) = edit {
            follows_top_k |= spelling.contains("chlo.top_k");
            rewritten.extend(&text[copied..at]);
            rewritten.replace(&rest[..length], &spelling, &mut growth);
            copied = at + length;
        }
    }
    if copied == 0 {
        return Ok((text.into(), growth));
    }
    rewritten.extend(&text[copied..]);
    Ok((rewritten.text.into(), growth))
}

#[derive(Default)]
struct Rewritten {
    text: Vec<u8>,
    line_breaks: u32,
    line_start: usize,
}

impl Rewritten {
    fn extend(&mut self, bytes: &[u8]) {
        for line_break in memchr::memchr_iter(b'\n', bytes) {
            (self.line_breaks, self.line_start) = (self.line_breaks + 1, self.text.len() + line_break + 1);
        }
        self.text.extend(bytes);
    }

    /// What is left of the old spelling becomes spaces and line breaks.
    fn replace(&mut self, old: &[u8], new: &str, growth: &mut Growth) {
        let first_line = memchr::memchr(b'\n', old).unwrap_or(old.len());
        self.extend(new.as_bytes());
        if new.len() > first_line {
            let column = self.text.len() - self.line_start + 1;
            growth.0.push((self.line_breaks + 1, column as u32, (new.len() - first_line) as u32));
        }
        let left = old[new.len().min(first_line)..].iter().map(|&byte| if byte == b'\n' { byte } else { b' ' });
        self.extend(&Vec::from_iter(left));
    }
}

/// The text after any spaces and comments.
fn blank(mut text: &[u8]) -> &[u8] {
    loop {
        text = text.trim_ascii_start();
        match text {
            [b'/', b'/', ..] => text = &text[memchr::memchr(b'\n', text).unwrap_or(text.len())..],
            _ => return text,
        }
    }
}

/// The text after these tokens, if they come next.
fn after<'t>(text: &'t [u8], tokens: &[&str]) -> Option<&'t [u8]> {
    tokens.iter().try_fold(text, |rest, token| blank(rest).strip_prefix(token.as_bytes()))
}

/// The name that the text starts with, and what follows it.
fn name(text: &[u8]) -> (&str, &[u8]) {
    let (name, rest) = text.split_at(text.iter().take_while(|&&byte| is_in_name(byte)).count());
    (str::from_utf8(name).expect("it is ASCII"), rest)
}

/// What lies in the angle brackets that the text starts with, and what follows them.
fn angled(text: &[u8]) -> Option<(&[u8], &[u8])> {
    let mut open = Vec::new();
    for at in code(text.strip_prefix(b"<").and(Some(text))?) {
        match text[at] {
            bracket @ (b'<' | b'(' | b'[' | b'{') => open.push(bracket),
            b'>' if open.last() == Some(&b'<') && text[at - 1] != b'-' => drop(open.pop()),
            b')' | b']' | b'}' => while open.pop() == Some(b'<') {},
            _ => {}
        }
        if open.is_empty() {
            return Some((&text[1..at], &text[at + 1..]));
        }
    }
    None
}

/// As [`angled`], for brackets that hold none and few bytes, so that a failure costs little.
fn shortly_angled(text: &[u8]) -> Option<(&str, &[u8])> {
    let text = text.strip_prefix(b"<")?;
    let end = text.iter().take(4096).position(|byte| b"<>".contains(byte)).filter(|&end| text[end] == b'>')?;
    Some((str::from_utf8(&text[..end]).ok()?, &text[end + 1..]))
}
