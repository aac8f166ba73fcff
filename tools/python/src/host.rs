//! The Python functions that a running program calls.

use anyhow::{Result, anyhow};
use floe_runtime::Host;
use pyo3::{prelude::*, pybacked::PyBackedBytes, types::PyByteArray};

/// A `floe._callbacks.Host`.
pub struct PythonHost(Py<PyAny>);

impl PythonHost {
    pub fn new(py: Python<'_>, functions: Vec<u64>) -> PyResult<Self> {
        Ok(Self(py.import("floe._callbacks")?.call_method1("Host", (functions,))?.unbind()))
    }
}

impl Host for PythonHost {
    fn call(&self, function: u64, arguments: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        with_python(|py| {
            let arguments: Vec<_> = arguments.into_iter().map(|bytes| PyByteArray::new(py, &bytes)).collect();
            let results: Vec<PyBackedBytes> = self.0.call1(py, (function, arguments))?.extract(py)?;
            Ok(results.iter().map(|bytes| bytes.to_vec()).collect())
        })
    }
}

/// Takes the GIL. An exception becomes its type and its text.
pub fn with_python<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    let outcome = Python::try_attach(|py| work(py).map_err(|error| anyhow!("{error}")));
    outcome.unwrap_or_else(|| Err(anyhow!("Python is shutting down")))
}
