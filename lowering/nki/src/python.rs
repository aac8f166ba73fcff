//! Lays out Python source.

use floe_isa::Immediate;

const WIDTH: usize = 120;
const INDENT: &str = "    ";

#[derive(Default)]
pub struct Python {
    text: String,
    depth: usize,
}

impl Python {
    pub fn line(&mut self, line: impl AsRef<str>) {
        if !line.as_ref().is_empty() {
            self.text += &INDENT.repeat(self.depth);
        }
        self.text.extend([line.as_ref(), "\n"]);
    }

    /// Names come from the user's model, and must not be able to end the comment.
    pub fn comment(&mut self, text: &str) {
        self.line(format!("# {}", text.replace(|letter: char| letter.is_control() || !letter.is_ascii(), "?")));
    }

    /// `head(items)tail`, on one line if that fits, and otherwise with a line for each item.
    pub fn list(&mut self, head: &str, items: &[String], tail: &str) {
        let whole = format!("{head}({}){tail}", items.join(", "));
        if INDENT.len() * self.depth + whole.len() <= WIDTH {
            return self.line(whole);
        }
        self.line(format!("{head}("));
        items.iter().for_each(|item| self.line(format!("{INDENT}{item},")));
        self.line(format!("){tail}"));
    }

    pub fn indent(&mut self) {
        self.depth += 1;
    }

    /// Ends a block, which Python does not allow to be empty.
    pub fn dedent(&mut self) {
        if self.text.lines().next_back().is_some_and(|last| last.ends_with(':') && !last.trim_start().starts_with('#'))
        {
            self.line("pass");
        }
        self.depth -= 1;
    }

    pub fn into_text(self) -> String {
        self.text
    }
}

pub fn tuple<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    format!("({}{})", items.join(", "), if items.len() == 1 { "," } else { "" })
}

pub fn number(immediate: Immediate) -> String {
    match immediate {
        Immediate::Float(value) if !value.is_finite() => format!(r#"float("{}")"#, value.to_string().to_lowercase()),
        finite => finite.to_string(),
    }
}

/// `[[step, count], ...]`.
pub fn pattern(dims: impl IntoIterator<Item = (i64, i64)>) -> String {
    let pairs: Vec<String> = dims.into_iter().map(|(step, count)| format!("[{step}, {count}]")).collect();
    format!("[{}]", pairs.join(", "))
}
