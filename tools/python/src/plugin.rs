//! The PJRT plugin's way in. JAX loads this module's own library a second time by its path, and so shares it.

use std::{ffi::c_void, sync::Arc};

use anyhow::Result;
use floe_pjrt::{Frontend, Partitioned};
use floe_runtime::{Host, Program};
use pyo3::{prelude::*, types::PyBytes};

use crate::{
    host::{PythonHost, with_python},
    trace,
};

#[allow(unsafe_code)]
// SAFETY: the name is PJRT's for this function, and nothing else in the library has it.
#[unsafe(export_name = "GetPjrtApi")]
extern "C" fn pjrt_api() -> *const c_void {
    floe_pjrt::api(&Package)
}

struct Package;

impl Frontend for Package {
    fn host(&self, functions: Vec<u64>) -> Result<Box<dyn Host + Send>> {
        Ok(Box::new(with_python(|py| PythonHost::new(py, functions))?))
    }

    fn partition(&self, artifact: &[u8], options: &[u8]) -> Result<Partitioned> {
        let (module, arguments, results) = with_python(|py| {
            let given = (PyBytes::new(py, artifact), PyBytes::new(py, options));
            py.import("floe._partition")?.call_method1("for_plugin", given)?.extract()
        })?;
        Ok(Partitioned { module, arguments, results })
    }

    fn random_key(&self) -> Result<u64> {
        let (seed, run) = with_python(|py| py.import("floe._random")?.call_method0("next_run")?.extract())?;
        Ok(floe_tensors::random_key(seed, run))
    }

    fn warn(&self, text: &str) {
        // A warning that cannot be shown must not fail the compile.
        _ = with_python(|py| {
            py.import("logging")?.call_method1("getLogger", ("floe",))?.call_method1("warning", (text,)).map(drop)
        });
    }

    fn ran(&self, program: &Arc<Program>, latency_ns: f64) {
        trace::record(program, latency_ns);
    }
}
