//! A pass and its options, as a pipeline spells them.

use std::fmt;

/// A pass with the options that are not its defaults.
pub struct Configured {
    name: &'static str,
    options: Vec<String>,
}

impl Configured {
    pub fn new(name: &'static str) -> Self {
        Self { name, options: Vec::new() }
    }

    pub fn set(&mut self, name: &str, value: impl fmt::Display) {
        self.options.push(format!("{name}={value}"));
    }

    pub fn option<T: fmt::Display + PartialEq>(&mut self, name: &str, value: T, default: T) {
        if value != default {
            self.set(name, value);
        }
    }

    pub fn switch(&mut self, name: &str, is_on: bool) {
        if is_on {
            self.options.push(name.to_owned());
        }
    }
}

impl fmt::Display for Configured {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)?;
        if !self.options.is_empty() {
            write!(f, "{{{}}}", self.options.join(" "))?;
        }
        Ok(())
    }
}
