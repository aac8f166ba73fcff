//! Measures what the aliases of a text stand for, since MLIR walks and prints them as if they were written out.

use std::collections::HashMap;

use crate::text::is_in_name;

/// In brackets. JAX makes an alias for each frame of a call stack.
const MOST_NESTING: usize = 20_000;
/// How many others one alias may stand for. Each line of aliases can double the size of the last.
const MOST_ALIASES_WITHIN: usize = 1_000_000;

/// What an alias comes to when it is written out.
#[derive(Clone, Copy, Default)]
struct Expansion {
    depth: usize,
    aliases: usize,
}

#[derive(Default)]
pub struct Aliases<'a> {
    defined: HashMap<&'a [u8], Expansion>,
    defining: Option<(&'a [u8], Expansion)>,
}

impl<'a> Aliases<'a> {
    /// `text` starts with the name of an alias, inside `depth` brackets.
    pub fn meet(&mut self, text: &'a [u8], depth: usize) -> Result<(), String> {
        let length = text[1..].iter().take_while(|&&byte| is_in_name(byte)).count();
        let (name, rest) = text.split_at(1 + length);
        if depth == 0 && rest.trim_ascii_start().starts_with(b"=") {
            self.end_definition();
            self.defining = Some((name, Expansion::default()));
        } else if let Some((_, outer)) = &mut self.defining
            && let Some(inner) = self.defined.get(name)
        {
            outer.depth = outer.depth.max(depth + inner.depth);
            outer.aliases += 1 + inner.aliases;
            if outer.depth > MOST_NESTING {
                return Err(format!("aliases nest more than {MOST_NESTING} brackets deep"));
            } else if outer.aliases > MOST_ALIASES_WITHIN {
                return Err(format!("this alias stands for more than {MOST_ALIASES_WITHIN} others"));
            }
        }
        Ok(())
    }

    pub fn end_definition(&mut self) {
        self.defined.extend(self.defining.take());
    }
}
