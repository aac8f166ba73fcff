//! Upstream's `mlir-opt`, with its input and its output left to the caller.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use melior::dialect::DialectRegistry;

use crate::{
    Registry,
    glue::{bytes_from_raw, collect_bytes, ffi, floeOptParseArguments, floeOptRun, string_ref},
    registry::to_c_arguments,
};

/// What a command line asks of `mlir-opt`. A process can have only one.
pub struct OptTool {
    dialects: DialectRegistry,
    /// None if the tool is only to list its dialects or its passes.
    pub input: Option<&'static Path>,
    pub output: &'static Path,
    /// What parts the input into pieces that are each a module. It is empty without `--split-input-file`.
    pub split_marker: &'static [u8],
    /// Whether it has `--verify-diagnostics`.
    pub expects_diagnostics: bool,
}

/// What the tool printed. After a failure, that is the pieces which did not fail.
pub struct OptOutput {
    pub bytes: Vec<u8>,
    pub succeeded: bool,
}

impl OptTool {
    /// The first of `arguments` is the tool's name. LLVM ends the process after `--help`, or at a wrong one.
    pub fn new(registry: &Registry, title: &str, arguments: Vec<OsString>) -> Self {
        let dialects = registry.install();
        let (argc, argv) = to_c_arguments(arguments);
        let request = ffi!(floeOptParseArguments(argc, argv, string_ref(title), dialects.to_raw()));
        // SAFETY: the strings of a request live as long as the process.
        let bytes = |text| unsafe { bytes_from_raw(text) };
        let path = |text| Path::new(OsStr::from_bytes(bytes(text)));
        Self {
            dialects,
            input: if request.reads_input { Some(path(request.input)) } else { None },
            output: path(request.output),
            split_marker: bytes(request.split_marker),
            expects_diagnostics: request.expects_diagnostics,
        }
    }

    /// Makes the passes explain their decisions.
    pub fn print_remarks(&self) {
        crate::remarks::want_remarks_everywhere();
    }

    /// Runs the passes on `text`, which messages call `name`. Those go to standard error.
    pub fn run(&self, text: &[u8], name: &str, verify_input: bool) -> OptOutput {
        let (dialects, mut succeeded) = (self.dialects.to_raw(), false);
        let bytes = collect_bytes(|write, data| {
            succeeded = ffi!(floeOptRun(dialects, string_ref(text), string_ref(name), verify_input, write, data));
        });
        OptOutput { bytes, succeeded }
    }
}
