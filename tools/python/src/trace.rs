//! The traces that are open in this process. Each hears of every run, from any thread.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use floe_runtime::Program;
use pyo3::prelude::*;

use crate::executable::Executable;

type Shared = Arc<Mutex<floe_runtime::Trace>>;

static OPEN: Mutex<Vec<Shared>> = Mutex::new(Vec::new());

pub fn record(program: &Arc<Program>, latency_ns: f64) {
    lock(&OPEN).iter().for_each(|trace| lock(trace).record(program, latency_ns));
}

#[pyclass(frozen)]
#[derive(Default)]
pub struct Trace(Shared);

#[pymethods]
impl Trace {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn open(&self) {
        self.close();
        lock(&OPEN).push(self.0.clone());
    }

    fn close(&self) {
        lock(&OPEN).retain(|trace| !Arc::ptr_eq(trace, &self.0));
    }

    /// For each program: its name, itself, its runs, and their latency and launches in microseconds.
    fn by_program(&self) -> Vec<(String, Executable, u64, f64, f64)> {
        let trace = lock(&self.0);
        let rows = trace.by_program().into_iter().map(|calls| {
            let (name, executable) = (calls.program.name().to_owned(), calls.program.executable().clone());
            (
                name.clone(),
                Executable::new(name, executable),
                calls.count,
                calls.latency_ns / 1e3,
                calls.launch_ns() / 1e3,
            )
        });
        rows.collect()
    }

    fn report(&self, executables: u16) -> String {
        format!("{:.*}", executables.into(), lock(&self.0))
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
