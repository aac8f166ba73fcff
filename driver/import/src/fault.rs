//! Why a model cannot be imported, and where in it.

use crate::quote;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Fault {
    /// The op at fault, if one is.
    pub origin: Origin,
    pub message: String,
    pub help: &'static str,
}

impl Fault {
    #[must_use]
    pub fn with_help(mut self: Box<Self>, help: &'static str) -> Box<Self> {
        self.help = help;
        self
    }
}

/// Where in the user's model an op came from, as far as is known.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The framework's name for the op.
    pub name: Option<String>,
    pub line: Option<SourceLine>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceLine {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

impl Origin {
    pub fn to_location(&self) -> String {
        let line =
            self.line.as_ref().map(|SourceLine { file, line, column }| format!("{}:{line}:{column}", quote(file)));
        match (&self.name, line) {
            (Some(name), Some(line)) => format!("loc({}({line}))", quote(name)),
            (Some(name), None) => format!("loc({})", quote(name)),
            (None, Some(line)) => format!("loc({line})"),
            // Without a location, MLIR would point into text that the user never sees.
            (None, None) => "loc(unknown)".to_owned(),
        }
    }
}
