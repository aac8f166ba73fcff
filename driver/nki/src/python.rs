//! Lays out Python source.

use floe_isa::Immediate;
use floe_walrus::model::Buffer;

use crate::tensors::Layout;

const WIDTH: usize = 120;
const INDENT: &str = "    ";

#[derive(Default)]
pub struct Python {
    text: String,
    depth: usize,
    /// Whether the block that is open has no statement yet.
    is_empty: bool,
}

impl Python {
    pub fn line(&mut self, line: impl AsRef<str>) {
        self.text.extend([&INDENT.repeat(self.depth), line.as_ref(), "\n"]);
        self.is_empty &= line.as_ref().starts_with('#');
    }

    pub fn blank(&mut self) {
        self.text += "\n";
    }

    /// The blank lines between two definitions.
    pub fn gap(&mut self) {
        self.text += "\n\n";
    }

    /// Names come from the user's model, and must not be able to end the comment.
    pub fn comment(&mut self, text: &str) {
        self.line(format!("# {}", text.replace(|letter: char| letter.is_control() || !letter.is_ascii(), "?")));
    }

    /// Comments that give the types of a function's parameters.
    pub fn signature<'a>(&mut self, parameters: impl Iterator<Item = (&'a str, &'a Buffer)>) {
        for (name, buffer) in parameters {
            let Layout { element, shape } = Layout::of(buffer);
            let meaning =
                if element == buffer.element { String::new() } else { format!(", the bytes of {}", buffer.element) };
            self.comment(&format!("{name}: {element}{shape:?}{meaning}"));
        }
    }

    /// `head(items)tail`, on one line if that fits, and otherwise with the items on as few as they need.
    pub fn list(&mut self, head: &str, items: &[String], tail: &str) {
        let (room, whole) =
            (WIDTH.saturating_sub(INDENT.len() * self.depth), format!("{head}({}){tail}", items.join(", ")));
        if whole.len() <= room {
            return self.line(whole);
        }
        self.line(format!("{head}("));
        let mut lines: Vec<String> = Vec::new();
        for item in items {
            match lines.last_mut().filter(|line| line.len() + item.len() + 2 <= room) {
                Some(line) => line.extend([" ", item, ","]),
                None => lines.push(format!("{INDENT}{item},")),
            }
        }
        lines.into_iter().for_each(|line| self.line(line));
        self.line(format!("){tail}"));
    }

    pub fn indent(&mut self) {
        (self.depth, self.is_empty) = (self.depth + 1, true);
    }

    /// Ends a block, which Python does not allow to be empty.
    pub fn dedent(&mut self) {
        if self.is_empty {
            self.line("pass");
        }
        self.depth -= 1;
    }

    /// Begins a block under `head`.
    pub fn open(&mut self, head: impl AsRef<str>) {
        self.line(head);
        self.indent();
    }

    /// Ends a block with `last`.
    pub fn close(&mut self, last: impl AsRef<str>) {
        self.line(last);
        self.dedent();
    }

    /// Ends the items that [`Self::open`] began, of which there may be none.
    pub fn close_bracket(&mut self, bracket: &str) {
        (self.depth, self.is_empty) = (self.depth - 1, false);
        self.line(bracket);
    }

    pub fn text(&self) -> &str {
        &self.text
    }
}

pub fn list<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    format!("[{}]", items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", "))
}

pub fn tuple<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

pub fn number(immediate: Immediate) -> String {
    match immediate {
        Immediate::Float(value) if value.is_nan() && value.is_sign_negative() => r#"-float("nan")"#.to_owned(),
        Immediate::Float(value) if !value.is_finite() => format!(r#"float("{}")"#, value.to_string().to_lowercase()),
        finite => finite.to_string(),
    }
}

/// `[[step, count], ...]`.
pub fn pattern(dims: impl IntoIterator<Item = (i64, i64)>) -> String {
    list(dims.into_iter().map(|(step, count)| list([step, count])))
}
