//! What a call that fails gives to the host, which raises it.

use floe_io::report;
use floe_runtime::{Deleted, NoRoom, OutOfHbm};
use floe_source::Source;

use crate::abi::{ERROR_TABLE, ErrorTable};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

#[repr(C)]
pub struct Error {
    table: &'static ErrorTable,
    pub code: Code,
    pub message: String,
}

/// With the numbers that the interface gives them.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum Code {
    InvalidArgument = 3,
    ResourceExhausted = 8,
    FailedPrecondition = 9,
    Unimplemented = 12,
    Internal = 13,
}

impl Error {
    pub fn new(code: Code, message: String) -> Self {
        Self { table: &ERROR_TABLE, code, message }
    }

    pub fn invalid(message: String) -> Self {
        Self::new(Code::InvalidArgument, message)
    }

    /// With the text that the command would print.
    pub fn of_compiler(error: &floe_mlir::Error, source: Option<&Source>) -> Self {
        let code = if error.has_internal() { Code::Internal } else { Code::InvalidArgument };
        Self::new(code, report::render_as(None, "error", error.diagnostics(), source).trim_end().to_owned())
    }
}

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        let code = if error.is::<OutOfHbm>() || error.is::<NoRoom>() {
            Code::ResourceExhausted
        } else if error.is::<Deleted>() {
            Code::InvalidArgument
        } else {
            Code::FailedPrecondition
        };
        Self::new(code, format!("{error:#}"))
    }
}

impl From<Deleted> for Error {
    fn from(deleted: Deleted) -> Self {
        anyhow::Error::from(deleted).into()
    }
}
