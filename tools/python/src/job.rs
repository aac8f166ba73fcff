//! One piece of work, done without the GIL: how it is stopped, what it has to say, and how it fails.

use std::sync::Mutex;

use floe_compile::Progress;
use floe_io::report;
use floe_mlir::{Diagnostic, Error, Interrupt, catch_panic};
use floe_source::Source;
use pyo3::{PyTypeInfo, prelude::*};

#[pyclass(frozen)]
#[derive(Default)]
pub struct Job {
    pub interrupt: Interrupt,
    /// Each has the kind `step`, `finding` or `warning`.
    messages: Mutex<Vec<(&'static str, String)>>,
}

#[pymethods]
impl Job {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn stop(&self) {
        self.interrupt.set();
    }

    fn messages(&self) -> Vec<(&'static str, String)> {
        self.messages.lock().expect("nothing panics while it holds the lock").clone()
    }
}

impl Job {
    pub fn say(&self, kind: &'static str, text: &str) {
        self.messages.lock().expect("nothing panics while it holds the lock").push((kind, text.to_owned()));
    }
}

impl Progress for Job {
    fn step(&self, text: &str) {
        self.say("step", text);
    }

    fn finding(&self, text: &str) {
        self.say("finding", text);
    }

    fn warning(&self, text: &str) {
        self.say("warning", text);
    }
}

/// Runs `work`, and turns its error or its panic into the exception `E`. `subject` is the model, if there is one.
pub fn attempt<E: PyTypeInfo, T>(subject: Option<&Source>, work: impl FnOnce() -> Result<T, Error>) -> PyResult<T> {
    catch_panic("floe", work).map_err(|error| {
        let text = report::render_as(None, "error", error.diagnostics(), subject);
        let fields = |Diagnostic { place, message, notes, help, .. }: Diagnostic| {
            let (file, line, column) = place.position.map(|at| (at.file, at.line, at.column)).unwrap_or_default();
            let notes: Vec<_> = notes.into_iter().map(|note| note.message).collect();
            (message, file, line, column, place.name.unwrap_or_default(), notes, help.unwrap_or_default())
        };
        let diagnostics: Vec<_> = error.diagnostics().iter().cloned().map(fields).collect();
        PyErr::new::<E, _>((text.trim_end().to_owned(), diagnostics))
    })
}
