//! Errors that know where in the user's program they belong.

use std::{fmt, ops::Deref};

use mlir_sys::*;

use crate::{
    Context, Location, Place,
    glue::{ffi, floeEmit, string_ref},
};

/// MLIR has only notes, so help travels through it as a note that starts with this.
pub(crate) const HELP_PREFIX: &str = "help: ";

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The contents of an error, a warning or a remark.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    pub place: Place,
    pub message: String,
    pub notes: Vec<Note>,
    /// A way out for the user.
    pub help: Option<String>,
    /// Whether the fault is Floe's, and not the input's.
    pub is_internal: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    pub place: Place,
    pub message: String,
}

/// A located error. One without a place is reported at the op that the pass or verifier was given.
///
/// A step that finds several faults gives them as one error, which dereferences to the first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Vec<Diagnostic>);

impl Error {
    pub fn new(location: Location<'_>, message: impl fmt::Display) -> Self {
        Self::unlocated(message).or_at(location)
    }

    pub fn unlocated(message: impl fmt::Display) -> Self {
        Self::at_place(Place::default(), message)
    }

    pub fn at_place(place: Place, message: impl fmt::Display) -> Self {
        Diagnostic::new(place, message.to_string()).into()
    }

    /// One error for all of `errors`, unless there are none.
    pub fn all(errors: impl IntoIterator<Item = Self>) -> Option<Self> {
        let diagnostics: Vec<Diagnostic> = errors.into_iter().flat_map(|error| error.0).collect();
        (!diagnostics.is_empty()).then_some(Self(diagnostics))
    }

    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.0
    }

    pub fn diagnostics_mut(&mut self) -> &mut [Diagnostic] {
        &mut self.0
    }

    /// Places the error at `location`, unless it has a place already.
    pub fn or_at(mut self, location: Location<'_>) -> Self {
        if self.place == Place::default() {
            self.0[0].place = location.place();
        }
        self
    }

    pub fn note(mut self, message: impl fmt::Display) -> Self {
        self.0[0].notes.push(Note { place: Place::default(), message: message.to_string() });
        self
    }

    /// Adds a note that points to another place involved.
    pub fn note_at(mut self, location: Location<'_>, message: impl fmt::Display) -> Self {
        self.0[0].notes.push(Note { place: location.place(), message: message.to_string() });
        self
    }

    pub fn help(mut self, message: impl fmt::Display) -> Self {
        self.0[0].help = Some(message.to_string());
        self
    }

    /// Marks the fault as Floe's, and not the input's.
    pub fn internal(mut self) -> Self {
        self.0[0].is_internal = true;
        self
    }

    /// Whether any of its faults is Floe's.
    pub fn has_internal(&self) -> bool {
        self.0.iter().any(|diagnostic| diagnostic.is_internal)
    }

    /// Reports this as one of several errors. The pass must still return an error, or it will not fail.
    pub fn report(self, context: Context<'_>) {
        self.emit(context, MlirDiagnosticSeverity_MlirDiagnosticError);
    }

    /// Reports this as a warning, and lets the compile go on.
    pub fn warn(self, context: Context<'_>) {
        self.emit(context, MlirDiagnosticSeverity_MlirDiagnosticWarning);
    }

    /// Reports this as a remark, which explains a decision. Ask [`Context::wants_remarks`] first.
    pub fn remark(self, context: Context<'_>) {
        self.emit(context, MlirDiagnosticSeverity_MlirDiagnosticRemark);
    }

    fn emit(&self, context: Context<'_>, severity: MlirDiagnosticSeverity) {
        self.0.iter().for_each(|diagnostic| diagnostic.emit(context, severity));
    }
}

impl Diagnostic {
    pub(crate) fn new(place: Place, message: String) -> Self {
        Self { place, message, notes: Vec::new(), help: None, is_internal: false }
    }

    fn emit(&self, context: Context<'_>, severity: MlirDiagnosticSeverity) {
        let locate = |place: &Place| {
            Location::from_place(context, if *place == Place::default() { &self.place } else { place }).raw()
        };
        let help =
            self.help.as_ref().map(|help| Note { place: Place::default(), message: format!("{HELP_PREFIX}{help}") });
        let (locations, notes): (Vec<_>, Vec<_>) =
            self.notes.iter().chain(&help).map(|note| (locate(&note.place), string_ref(&note.message))).unzip();
        let location = locate(&self.place);
        let message = string_ref(&self.message);
        ffi!(floeEmit(location, severity, self.is_internal, message, notes.len(), locations.as_ptr(), notes.as_ptr()));
    }
}

impl Deref for Error {
    type Target = Diagnostic;

    fn deref(&self) -> &Diagnostic {
        &self.0[0]
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self(vec![diagnostic])
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self::unlocated(format!("{error:#}")))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.place.position {
            Some(position) => write!(f, "{position}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}

impl std::error::Error for Error {}

/// Gives a location to the errors of code that knows nothing of MLIR.
pub trait At<T> {
    fn at(self, location: Location<'_>) -> Result<T>;
}

impl<T, E: Into<anyhow::Error>> At<T> for Result<T, E> {
    fn at(self, location: Location<'_>) -> Result<T> {
        self.map_err(|error| Error::from(error.into()).or_at(location))
    }
}

/// Returns an error at an op or a location. At an op, the message follows the op's name.
#[macro_export]
macro_rules! bail {
    ($at:expr, $($message:tt)+) => {
        return Err($at.error(format!($($message)+)).into())
    };
}

/// [`bail!`]s unless the condition holds.
#[macro_export]
macro_rules! ensure {
    ($condition:expr, $at:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::bail!($at, $($message)+);
        }
    }};
}
