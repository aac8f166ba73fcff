//! MLIR's generic syntax.

use std::fmt::{self, Display, Formatter};

use floe_import::list;

/// The text of a type.
pub type Type = String;

/// A name and the text of a value.
pub type Attribute = (&'static str, String);

#[derive(Clone)]
pub struct Value {
    pub number: usize,
    pub ty: Type,
}

impl Display for Value {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "%{}", self.number)
    }
}

/// An op without its results.
pub struct Op {
    pub name: String,
    pub operands: Vec<Value>,
    pub attributes: Vec<Attribute>,
    /// The text between each region's braces.
    pub regions: Vec<String>,
}

impl Op {
    pub fn new(name: impl Into<String>, operands: Vec<Value>) -> Self {
        Self { name: name.into(), operands, attributes: Vec::new(), regions: Vec::new() }
    }

    pub fn with(mut self, name: &'static str, value: String) -> Self {
        self.attributes.push((name, value));
        self
    }

    pub fn to_text(&self, results: &[Value], location: &str) -> String {
        let assignment = if results.is_empty() { String::new() } else { format!("{} = ", list(results)) };
        let regions = match &self.regions[..] {
            [] => String::new(),
            regions => format!(" ({})", list(regions.iter().map(|region| format!("{{\n{region}}}")))),
        };
        let attributes = list(self.attributes.iter().map(|(name, value)| format!("{name} = {value}")));
        let signature = format!("({}) -> ({})", list(types(&self.operands)), list(types(results)));
        let (name, operands) = (&self.name, list(&self.operands));
        format!("{assignment}\"{name}\"({operands}){regions} {{{attributes}}} : {signature} {location}\n")
    }
}

pub fn types(values: &[Value]) -> impl Iterator<Item = &Type> {
    values.iter().map(|value| &value.ty)
}
