//! The context, which owns types, attributes and locations, and receives diagnostics.

use std::{
    ffi::c_void,
    mem,
    sync::{Arc, Mutex, PoisonError},
};

use mlir_sys::*;

use crate::{
    Diagnostic, Error, Location, Note, Registry,
    diagnostic::HELP_PREFIX,
    glue::{collect_text, ffi, floeIsInternal, floeOmitOpsFromDiagnostics, handle, string_ref},
};

handle! {
    /// Makes types and attributes. Every view has one: see [`Op::context`](crate::Op::context).
    Context(MlirContext)
}

impl Context<'_> {
    pub(crate) fn identifier(self, name: &str) -> MlirIdentifier {
        ffi!(mlirIdentifierGet(self.0, string_ref(name)))
    }

    /// Whether a loaded dialect declares an op of this name.
    pub fn has_op(self, name: &str) -> bool {
        ffi!(mlirContextIsRegisteredOperation(self.0, string_ref(name)))
    }
}

/// A context with every dialect of a registry loaded. It keeps diagnostics instead of printing them.
pub struct OwnedContext {
    // Declared first so that it is dropped first: its handler points to `reports`.
    context: melior::Context,
    reports: Arc<Mutex<Reports>>,
}

#[derive(Default)]
struct Reports {
    errors: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    remarks: Vec<Diagnostic>,
}

impl OwnedContext {
    pub fn new(registry: &Registry) -> Self {
        let context = melior::Context::new();
        context.append_dialect_registry(&registry.install());
        context.load_all_available_dialects();
        let reports = Arc::new(Mutex::default());
        // SAFETY: the context is live, and `reports` outlives it.
        unsafe {
            floeOmitOpsFromDiagnostics(context.to_raw());
            mlirContextAttachDiagnosticHandler(
                context.to_raw(),
                Some(keep),
                Arc::as_ptr(&reports) as *mut c_void,
                None,
            );
        }
        Self { context, reports }
    }

    pub fn context(&self) -> Context<'_> {
        ffi!(Context::from_raw(self.context.to_raw()))
    }

    /// Makes its passes and verifiers run on the thread that starts them.
    pub fn use_one_thread(&self) {
        self.context.enable_multi_threading(false);
    }

    /// The warnings reported since the last call.
    pub fn take_warnings(&self) -> Vec<Diagnostic> {
        self.take(|reports| &mut reports.warnings)
    }

    /// The remarks made since the last call.
    pub fn take_remarks(&self) -> Vec<Diagnostic> {
        self.take(|reports| &mut reports.remarks)
    }

    /// Why the last step failed: the errors that it reported.
    pub(crate) fn take_error(&self) -> Error {
        let errors = Error::all(self.take_errors().into_iter().map(Error::from));
        errors.unwrap_or_else(|| Error::unlocated("internal error: MLIR failed without saying why").internal())
    }

    pub(crate) fn take_errors(&self) -> Vec<Diagnostic> {
        self.take(|reports| &mut reports.errors)
    }

    pub(crate) fn melior(&self) -> &melior::Context {
        &self.context
    }

    fn take(&self, list: fn(&mut Reports) -> &mut Vec<Diagnostic>) -> Vec<Diagnostic> {
        mem::take(list(&mut self.reports.lock().unwrap_or_else(PoisonError::into_inner)))
    }
}

impl Drop for OwnedContext {
    fn drop(&mut self) {
        self.context().stop_watching();
        self.context().set_wants_remarks(false);
    }
}

unsafe extern "C" fn keep(raw: MlirDiagnostic, reports: *mut c_void) -> MlirLogicalResult {
    let read = |raw| Note {
        place: ffi!(Location::from_raw(mlirDiagnosticGetLocation(raw))).place(),
        message: collect_text(|write, data| ffi!(mlirDiagnosticPrint(raw, write, data))),
    };
    let Note { place, message } = read(raw);
    let mut diagnostic = Diagnostic::new(place, message);
    diagnostic.is_internal = ffi!(floeIsInternal(raw));
    for index in 0..ffi!(mlirDiagnosticGetNumNotes(raw)) {
        let note = read(ffi!(mlirDiagnosticGetNote(raw, index)));
        match note.message.strip_prefix(HELP_PREFIX) {
            Some(help) => diagnostic.help = Some(help.to_owned()),
            None => diagnostic.notes.push(note),
        }
    }
    // SAFETY: `OwnedContext::new` attached this handler with a pointer to its reports.
    let mut reports = unsafe { &*reports.cast::<Mutex<Reports>>() }.lock().unwrap_or_else(PoisonError::into_inner);
    let severity = ffi!(mlirDiagnosticGetSeverity(raw));
    if severity == MlirDiagnosticSeverity_MlirDiagnosticError {
        reports.errors.push(diagnostic);
    } else if severity == MlirDiagnosticSeverity_MlirDiagnosticRemark {
        reports.remarks.push(diagnostic);
    } else {
        reports.warnings.push(diagnostic);
    }
    MlirLogicalResult { value: 1 }
}
