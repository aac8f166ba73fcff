//! `floe._native`: the driver, the runtime, the PJRT plugin and the commands, for the Python package in `../floe`.
//!
//! Only bytes, strings and numbers cross. Typed arrays, options and threads are the package's business, and
//! `../floe/_native.pyi` declares all that is here.

mod compare;
mod compile;
mod executable;
mod host;
mod job;
mod plugin;
mod threads;
mod trace;

/// The binaries' allocator is not linked, since it replaces `malloc`, and this process is not ours.
#[pyo3::pymodule(name = "_native")]
mod native {
    use std::{ffi::OsString, path::PathBuf};

    use floe_simulator::Simulator;
    use pyo3::{exceptions::PyOSError, prelude::*};

    #[pymodule_export]
    use crate::{
        compare::{Comparison, load_recording},
        compile::{check_flags, compile, emit, form_of, kernel_interface},
        executable::{Executable, Profile},
        job::Job,
        trace::Trace,
    };

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_export]
    const MAX_INSTRUCTIONS: u64 = Simulator::DEFAULT_INSTRUCTION_LIMIT;

    #[pyfunction]
    fn write(py: Python<'_>, path: PathBuf, contents: &[u8]) -> PyResult<()> {
        py.detach(|| floe_io::write(&path, |out| out.write_all(contents)))
            .map_err(|error| PyOSError::new_err(error.to_string()))
    }

    #[pyfunction]
    fn floe_main(launcher: Vec<OsString>, arguments: Vec<OsString>) -> u8 {
        floe::floe_main(&launcher, &arguments)
    }

    #[pyfunction]
    fn penguin_main(arguments: Vec<OsString>) -> u8 {
        floe::penguin_main(arguments)
    }

    #[pyfunction]
    fn walrus_main(arguments: Vec<OsString>) -> u8 {
        floe::walrus_main(arguments)
    }
}
