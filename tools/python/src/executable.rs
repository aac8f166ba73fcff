//! An executable, and what the simulator tells about it.

use std::sync::{Arc, OnceLock};

use floe_compile::{load, tensors::stacked_types_of};
use floe_mlir::{Error, Result};
use floe_profile::{write_html, write_trace};
use floe_runtime::{Launch, Loaded, Program};
use floe_simulator::{Run, Simulator};
use floe_tensors::{TensorType, random_key};
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::{import_exception, prelude::*};

use crate::{
    host::PythonHost,
    job::{Job, attempt},
    threads, trace,
};

import_exception!(floe._errors, LoadError);
import_exception!(floe._errors, SimulationError);

/// What a NEFF may unpack to.
pub const MOST_UNPACKED_BYTES: u64 = 2 << 30;

#[pyclass(frozen)]
pub struct Executable {
    name: String,
    executable: Arc<floe_executable::Executable>,
    /// On devices of its own, from its first run on.
    loaded: OnceLock<Loaded>,
    host: OnceLock<PythonHost>,
}

#[pyclass(frozen)]
pub struct Profile(pub floe_profile::Profile);

/// The name of each tensor's element type, and its shape.
pub type Signature = Vec<(&'static str, Vec<u64>)>;

pub fn describe(types: &[TensorType]) -> Signature {
    types.iter().map(|ty| (ty.element_name(), ty.stored_shape().to_vec())).collect()
}

#[pymethods]
impl Executable {
    #[staticmethod]
    fn decode(py: Python<'_>, name: &str, file: &[u8]) -> PyResult<Self> {
        let executable =
            py.detach(|| attempt::<LoadError, _>(None, || load::executable(name, file, MOST_UNPACKED_BYTES)))?;
        Ok(Self::new(name.to_owned(), executable.into()))
    }

    fn encode(&self, py: Python<'_>) -> Vec<u8> {
        py.detach(|| self.executable.encode())
    }

    fn disassemble(&self, py: Python<'_>) -> String {
        py.detach(|| self.executable.to_string())
    }

    fn name(&self) -> &str {
        &self.name
    }

    fn machine(&self) -> (&str, usize, usize) {
        (&self.executable.target, self.executable.cores.len(), self.executable.devices.get())
    }

    fn draws_random_numbers(&self) -> bool {
        self.executable.random_key.is_some()
    }

    /// Keeps the functions of the host that it calls, as far as they are alive now.
    fn keep_callbacks(&self, py: Python<'_>) -> PyResult<()> {
        let functions: Vec<u64> = self.executable.host_functions().collect();
        if !functions.is_empty() {
            _ = self.host.set(PythonHost::new(py, functions)?);
        }
        Ok(())
    }

    fn names(&self) -> (Vec<&str>, Vec<&str>) {
        [&self.executable.inputs, &self.executable.outputs]
            .map(|tensors| tensors.iter().map(|it| it.name.as_str()).collect())
            .into()
    }

    fn signature(&self) -> (Signature, Signature) {
        [&self.executable.inputs, &self.executable.outputs]
            .map(|tensors| describe(&stacked_types_of(tensors, self.executable.devices)))
            .into()
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        job: &Job,
        limit: u64,
        inputs: Vec<PyReadonlyArray1<u8>>,
        seed: u64,
        run: u64,
    ) -> PyResult<Vec<Bound<'py, PyArray1<u8>>>> {
        let inputs = inputs.iter().map(|input| Ok(input.as_slice()?.into())).collect::<PyResult<_>>()?;
        let launch = Launch {
            instruction_limit: limit,
            random_key: random_key(seed, run),
            host: self.host.get().map(|host| host as _),
            interrupt: Some(job.interrupt.flag()),
            counter: None,
        };
        let outputs = self.with_loaded(py, |loaded| {
            let Run { outputs, latency_ns } = loaded.run_stacked(inputs, launch)?;
            trace::record(loaded.program(), latency_ns);
            Ok(outputs)
        })?;
        Ok(outputs.into_iter().map(|output| PyArray1::from_vec(py, output)).collect())
    }

    fn profile(&self, py: Python<'_>, job: &Job, limit: u64) -> PyResult<Profile> {
        self.simulate(py, job, limit, |simulator| Ok(Profile(floe_profile::Profile::of(&simulator.timeline()?))))
    }

    fn trace(&self, py: Python<'_>, job: &Job, limit: u64) -> PyResult<Vec<u8>> {
        self.simulate(py, job, limit, |simulator| {
            let mut trace = Vec::new();
            write_trace(&simulator.timeline()?, &mut trace).map(|()| trace).map_err(Error::unlocated)
        })
    }

    fn html(&self, py: Python<'_>, job: &Job, limit: u64) -> PyResult<Vec<u8>> {
        self.simulate(py, job, limit, |simulator| {
            let mut page = Vec::new();
            write_html(&simulator.timeline()?, &mut page).map(|()| page).map_err(Error::unlocated)
        })
    }
}

impl Executable {
    pub fn new(name: String, executable: Arc<floe_executable::Executable>) -> Self {
        Self { name, executable, loaded: OnceLock::new(), host: OnceLock::new() }
    }

    fn loaded(&self) -> Result<&Loaded> {
        if self.loaded.get().is_none() {
            // If another thread has come first, its device is as good.
            _ = self.loaded.set(Program::new(self.name.clone(), self.executable.clone())?.load_alone()?);
        }
        Ok(self.loaded.get().expect("it has just been set"))
    }

    fn simulate<T: Send>(
        &self,
        py: Python<'_>,
        job: &Job,
        limit: u64,
        work: impl FnOnce(Simulator) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.with_loaded(py, |loaded| {
            work(loaded.program().simulator().with_instruction_limit(limit).with_interrupt(job.interrupt.flag()))
        })
    }

    fn with_loaded<T: Send>(&self, py: Python<'_>, work: impl FnOnce(&Loaded) -> Result<T> + Send) -> PyResult<T> {
        py.detach(|| attempt::<SimulationError, _>(None, || threads::with_pool(|| work(self.loaded()?))?))
    }
}

#[pymethods]
impl Profile {
    fn json(&self) -> String {
        serde_json::to_string(&self.0).expect("a profile is plain data")
    }

    fn report(&self, ops: u16) -> String {
        format!("{:.*}", ops.into(), self.0)
    }
}
