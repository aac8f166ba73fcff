//! The tokens of HLO text, and its lists.

use std::{fmt::Display, str::FromStr};

use floe_import::{Fault, Origin, SourceLine};
use rustc_hash::FxHashMap;

pub type Result<T, E = Box<Fault>> = std::result::Result<T, E>;

/// Between calls it stands at a token, or at the end.
#[derive(Clone)]
pub struct Scanner<'t> {
    pub file: &'t str,
    text: &'t [u8],
    at: usize,
    /// Where the last token ended.
    end: usize,
    /// An offset whose line is known, that line, and where it starts.
    counted: (usize, u32, usize),
}

impl<'t> Scanner<'t> {
    pub fn new(text: &'t [u8], file: &'t str) -> Self {
        let mut scanner = Self { file, text, at: 0, end: 0, counted: (0, 1, 0) };
        scanner.advance(0);
        scanner
    }

    pub fn rest(&self) -> &'t [u8] {
        &self.text[self.at..]
    }

    pub fn peek(&self) -> Option<u8> {
        self.rest().first().copied()
    }

    /// Whether no space lies between the last token and the next.
    pub fn is_joined(&self) -> bool {
        self.at == self.end
    }

    /// Passes a token of this length, and the spaces and comments after it.
    fn advance(&mut self, length: usize) {
        self.at += length;
        self.end = self.at;
        loop {
            let rest = self.rest();
            self.at += match rest {
                [space, ..] if space.is_ascii_whitespace() => 1,
                [b'/', b'/', ..] => memchr::memchr(b'\n', rest).unwrap_or(rest.len()),
                [b'/', b'*', comment @ ..] => memchr::memmem::find(comment, b"*/").map_or(rest.len(), |end| end + 4),
                _ => return,
            };
        }
    }

    /// The line and the column of the next token.
    pub fn place(&mut self) -> (u32, u32) {
        let (from, mut line, mut start) = self.counted;
        for newline in memchr::memchr_iter(b'\n', &self.text[from..self.at]) {
            (line, start) = (line.saturating_add(1), from + newline + 1);
        }
        self.counted = (self.at, line, start);
        (line, (self.at - start + 1) as u32)
    }

    pub fn error(&self, message: impl Into<String>) -> Box<Fault> {
        let (line, column) = self.clone().place();
        let origin = Origin { name: None, line: Some(SourceLine { file: self.file.to_owned(), line, column }) };
        Box::new(Fault { origin, message: message.into(), help: super::HELP })
    }

    pub fn expected(&self, what: impl Display) -> Box<Fault> {
        self.error(match self.peek() {
            Some(_) => format!("expected {what}"),
            None => format!("the HLO text is cut short: expected {what}"),
        })
    }

    pub fn eat(&mut self, token: &str) -> bool {
        let is_next = self.rest().starts_with(token.as_bytes());
        if is_next {
            self.advance(token.len());
        }
        is_next
    }

    pub fn expect(&mut self, token: &str) -> Result<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(format_args!("`{token}`"))) }
    }

    /// The letters, digits and `others` that come next.
    pub fn run(&self, others: &[u8]) -> &'t str {
        let length =
            self.rest().iter().take_while(|byte| byte.is_ascii_alphanumeric() || others.contains(byte)).count();
        str::from_utf8(&self.rest()[..length]).expect("it is ASCII")
    }

    /// Takes a run that `parse` accepts.
    pub fn token<T>(&mut self, what: &str, others: &[u8], parse: impl FnOnce(&'t str) -> Option<T>) -> Result<T> {
        let run = self.run(others);
        let parsed = parse(run).filter(|_| !run.is_empty()).ok_or_else(|| self.expected(what))?;
        self.advance(run.len());
        Ok(parsed)
    }

    pub fn eat_word(&mut self, word: &str) -> bool {
        self.run(b"_.-") == word && self.eat(word)
    }

    pub fn name(&mut self) -> Result<&'t str> {
        self.eat("%");
        self.token("a name", b"_.-", Some)
    }

    /// The id of an earlier instruction or computation.
    pub fn reference(&mut self, ids: &FxHashMap<&str, i64>, kind: &str) -> Result<i64> {
        let start = self.clone();
        let name = self.name()?;
        ids.get(name).copied().ok_or_else(|| start.error(format!("no earlier {kind} is called `{name}`")))
    }

    /// A name, and the `=` after it.
    pub fn key(&mut self) -> Result<&'t str> {
        let key = self.name()?;
        self.expect("=").map(|()| key)
    }

    pub fn integer<T: FromStr>(&mut self) -> Result<T> {
        self.token("an integer", b"-", |digits| digits.parse().ok())
    }

    /// `{1, 2}`.
    pub fn integers(&mut self) -> Result<Vec<i64>> {
        self.list("{", "}", Self::integer)
    }

    /// The position of the next word among `words`, whose case does not matter.
    pub fn choice(&mut self, words: &[&str]) -> Result<i32> {
        let position = |found: &str| words.iter().position(|word| word.eq_ignore_ascii_case(found));
        self.token(&format!("one of {}", words.join(", ")), b"_", position).map(|position| position as i32)
    }

    pub fn boolean(&mut self) -> Result<bool> {
        self.choice(&["false", "true"]).map(|position| position == 1)
    }

    pub fn within<T>(&mut self, open: &str, close: &str, inside: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.expect(open)?;
        let contents = inside(self)?;
        self.expect(close).map(|()| contents)
    }

    pub fn list<T>(&mut self, open: &str, close: &str, mut item: impl FnMut(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        self.expect(open)?;
        let mut items = Vec::new();
        while !self.eat(close) {
            if !items.is_empty() && !self.eat(",") {
                return Err(self.expected(format_args!("`,` or `{close}`")));
            }
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// `{a=1 b=2}`. `value` reads what follows each key.
    pub fn fields(&mut self, mut value: impl FnMut(&mut Self, &'t str) -> Result<()>) -> Result<()> {
        self.expect("{")?;
        while !self.eat("}") {
            let key = self.key()?;
            value(self, key)?;
            self.eat(",");
        }
        Ok(())
    }

    /// The length of the string that `text` starts with, quotes included.
    fn string_length(text: &[u8]) -> Option<usize> {
        let mut length = 1;
        loop {
            length += memchr::memchr2(b'"', b'\\', text.get(length..)?)? + 1;
            if text[length - 1] == b'"' {
                return Some(length);
            }
            length += 1;
        }
    }

    /// A string with C's escapes.
    pub fn string(&mut self) -> Result<Vec<u8>> {
        let length = self.peek().filter(|&next| next == b'"').and_then(|_| Self::string_length(self.rest()));
        let length = length.ok_or_else(|| self.expected("a string in quotes"))?;
        let (mut rest, mut bytes) = (&self.rest()[1..length - 1], Vec::new());
        let number = |rest: &mut &[u8], radix: u32, most: usize| {
            let digits = rest.iter().take(most).map_while(|&digit| char::from(digit).to_digit(radix));
            let (count, value) = digits.fold((0, 0), |(count, value), digit| (count + 1, value * radix + digit));
            *rest = &rest[count..];
            value as u8
        };
        while let Some(&byte) = rest.split_off_first() {
            bytes.push(match (byte, rest.first()) {
                (b'\\', Some(b'0'..=b'7')) => number(&mut rest, 8, 3),
                (b'\\', Some(&escaped)) => {
                    rest = &rest[1..];
                    match escaped {
                        b'n' => b'\n',
                        b'r' => b'\r',
                        b't' => b'\t',
                        b'x' => number(&mut rest, 16, 2),
                        _ => escaped,
                    }
                }
                _ => byte,
            });
        }
        self.advance(length);
        Ok(bytes)
    }

    pub fn text(&mut self) -> Result<String> {
        self.string().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Passes a string, a word, or one byte of any other kind.
    pub fn skip_token(&mut self) -> Result<()> {
        match self.peek() {
            None => return Err(self.expected("more")),
            Some(b'"') => drop(self.string()?),
            Some(_) => self.advance(self.run(b"_.-").len().max(1)),
        }
        Ok(())
    }

    /// Anything in balanced brackets, with them.
    pub fn group(&mut self) -> Result<&'t [u8]> {
        let (rest, mut length, mut depth) = (self.rest(), 0, 0usize);
        let unclosed = || self.error("the HLO text is cut short: this bracket is never closed");
        while length == 0 || depth > 0 {
            match rest.get(length).ok_or_else(unclosed)? {
                b'(' | b'[' | b'{' => depth += 1,
                _ if length == 0 => return Err(self.expected("a bracket")),
                b')' | b']' | b'}' => depth -= 1,
                b'"' => length += Self::string_length(&rest[length..]).ok_or_else(unclosed)? - 1,
                _ => {}
            }
            length += 1;
        }
        self.advance(length);
        Ok(&rest[..length])
    }

    /// Any attribute's value: words, strings and groups, with no space between them.
    pub fn value(&mut self) -> Result<&'t [u8]> {
        let start = self.at;
        while self.at == start || self.is_joined() && !matches!(self.peek(), None | Some(b',' | b')' | b']' | b'}')) {
            match self.peek() {
                Some(b'(' | b'[' | b'{') => drop(self.group()?),
                Some(b'"') => drop(self.string()?),
                _ => self.token("a value", b"_.-+%<=>?:", |_| Some(()))?,
            }
        }
        Ok(&self.text[start..self.end])
    }
}
