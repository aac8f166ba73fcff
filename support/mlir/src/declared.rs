//! Attributes that a dialect declares by name, such as `floe.target`, and that may sit on any dialect's ops.
//!
//! One declaration gives the name, where it may be, and how it is read. The verifier and the passes both read it
//! through that, so they cannot disagree. Any other name with the dialect's prefix is an error.

use std::fmt;

use crate::{Attribute, Error, Op, Result};

/// How alike two names must be, from 0 to 1, for one to be offered in place of the other.
const LEAST_LIKENESS: f64 = 0.7;

/// Where an attribute may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Site {
    /// On the ops of these names.
    Ops(&'static [&'static str]),
    AnyOp,
    /// On an argument of a function.
    Argument,
}

impl Site {
    pub const MODULE: Self = Self::Ops(&["builtin.module"]);
    pub const FUNCTION: Self = Self::Ops(&["func.func"]);

    fn admits(self, op: Op<'_>, is_on_argument: bool) -> bool {
        match self {
            Self::Ops(names) => !is_on_argument && names.contains(&op.name()),
            Self::AnyOp => !is_on_argument,
            Self::Argument => is_on_argument,
        }
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Ops(names) => write!(f, "`{}`", names.join("` or `")),
            Self::AnyOp => f.write_str("an op"),
            Self::Argument => f.write_str("an argument of a function"),
        }
    }
}

/// Reads a value, or says what it must be. MLIR calls this before it has verified the op, so it may look at the op's
/// other attributes, but not at its operands or regions.
type Parse<T> = for<'c> fn(Op<'c>, Attribute<'c>) -> Result<T, String>;

/// An attribute whose value is a `T`. It displays as its name.
pub struct Declared<T> {
    pub name: &'static str,
    site: Site,
    parse: Parse<T>,
}

impl<T> Declared<T> {
    pub const fn new(name: &'static str, site: Site, parse: Parse<T>) -> Self {
        Self { name, site, parse }
    }

    pub fn is_on(&self, op: Op<'_>) -> bool {
        op.attribute(self.name).is_some()
    }

    /// Its value on `op`, if it is there.
    pub fn read(&self, op: Op<'_>) -> Result<Option<T>> {
        op.attribute(self.name).map(|value| self.parse(op, value)).transpose()
    }

    /// Reads a `value` that is on `op` or on one of its arguments.
    pub fn parse<'c>(&self, op: Op<'c>, value: Attribute<'c>) -> Result<T> {
        (self.parse)(op, value).map_err(|why| op.location().error(format!("`{self}` cannot be {value}: {why}")))
    }

    pub fn set<'c>(&self, op: Op<'c>, value: Attribute<'c>) {
        op.set_attribute(self.name, value);
    }
}

impl Declared<()> {
    /// A unit attribute, which is there or not.
    pub const fn flag(name: &'static str, site: Site) -> Self {
        Self::new(name, site, |op, value| {
            if value == Attribute::unit(op.context()) { Ok(()) } else { Err("it takes no value".to_owned()) }
        })
    }

    pub fn mark(&self, op: Op<'_>) {
        self.set(op, Attribute::unit(op.context()));
    }
}

impl<T> fmt::Display for Declared<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// A [`Declared`] of any type, as a dialect lists it.
pub trait Declaration: Sync {
    fn name(&self) -> &'static str;
    fn verify<'c>(&self, op: Op<'c>, value: Attribute<'c>, is_on_argument: bool) -> Result<()>;
}

impl<T> Declaration for Declared<T> {
    fn name(&self) -> &'static str {
        self.name
    }

    fn verify<'c>(&self, op: Op<'c>, value: Attribute<'c>, is_on_argument: bool) -> Result<()> {
        if !self.site.admits(op, is_on_argument) {
            let found = if is_on_argument { Site::Argument.to_string() } else { format!("`{}`", op.name()) };
            return Err(op.location().error(format!("`{self}` belongs on {}, and not on {found}", self.site)));
        }
        self.parse(op, value).map(drop)
    }
}

/// The error for a `name` that has the prefix of `dialect`, and is not among its `declarations`.
pub(crate) fn undeclared(dialect: &str, name: &str, declarations: &[&dyn Declaration]) -> Error {
    let error = Error::unlocated(format!("the `{dialect}` dialect has no attribute `{name}`"));
    let prefix = format!("{dialect}.");
    let known: Vec<&str> = declarations.iter().map(|it| it.name()).filter(|it| it.starts_with(&prefix)).collect();
    // The shared prefix would make any two names alike.
    let likeness = |other: &str| strsim::normalized_damerau_levenshtein(&name[prefix.len()..], &other[prefix.len()..]);
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(nearest) if likeness(nearest) >= LEAST_LIKENESS => error.help(format!("did you mean `{nearest}`?")),
        _ => error.help(format!("it has `{}`", known.join("`, `"))),
    }
}
