//! An executable, and what the simulator tells about it.

use floe_compile::{load, tensors::types_of};
use floe_mlir::{Error, Result};
use floe_profile::{write_html, write_trace};
use floe_simulator::Simulator;
use floe_tensors::{TensorType, random_key};
use pyo3::{import_exception, prelude::*, pybacked::PyBackedBytes, types::PyByteArray};

use crate::{
    job::{Job, attempt},
    threads,
};

import_exception!(floe._errors, LoadError);
import_exception!(floe._errors, SimulationError);

/// What a NEFF may unpack to.
const MOST_UNPACKED_BYTES: u64 = 2 << 30;

#[pyclass(frozen)]
pub struct Executable(pub floe_executable::Executable);

#[pyclass(frozen)]
pub struct Profile(floe_profile::Profile);

/// The name of each tensor's element type, and its shape.
type Signature = Vec<(&'static str, Vec<u64>)>;

#[pymethods]
impl Executable {
    #[staticmethod]
    fn decode(py: Python<'_>, name: &str, file: &[u8]) -> PyResult<Self> {
        py.detach(|| attempt::<LoadError, _>(None, || load::executable(name, file, MOST_UNPACKED_BYTES))).map(Self)
    }

    fn encode(&self, py: Python<'_>) -> Vec<u8> {
        py.detach(|| self.0.encode())
    }

    fn disassemble(&self, py: Python<'_>) -> String {
        py.detach(|| self.0.to_string())
    }

    fn machine(&self) -> (&str, usize) {
        (&self.0.target, self.0.cores.len())
    }

    fn draws_random_numbers(&self) -> bool {
        self.0.random_key.is_some()
    }

    fn names(&self) -> (Vec<&str>, Vec<&str>) {
        [&self.0.inputs, &self.0.outputs].map(|tensors| tensors.iter().map(|it| it.name.as_str()).collect()).into()
    }

    fn signature(&self) -> (Signature, Signature) {
        let describe =
            |ty: &TensorType| (if ty.complex { "complex64" } else { ty.element.name() }, ty.stored_shape().to_vec());
        [&self.0.inputs, &self.0.outputs].map(|tensors| types_of(tensors).iter().map(describe).collect()).into()
    }

    fn run<'py>(
        &self,
        py: Python<'py>,
        job: &Job,
        limit: u64,
        inputs: Vec<PyBackedBytes>,
        seed: u64,
        run: u64,
    ) -> PyResult<Vec<Bound<'py, PyByteArray>>> {
        let inputs: Vec<&[u8]> = inputs.iter().map(AsRef::as_ref).collect();
        let outputs = self.simulate(py, job, limit, |simulator| {
            Ok(simulator.with_random_key(random_key(seed, run)).run(&inputs)?)
        })?;
        Ok(outputs.into_iter().map(|output| PyByteArray::new(py, &output)).collect())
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
    fn simulate<T: Send>(
        &self,
        py: Python<'_>,
        job: &Job,
        limit: u64,
        work: impl FnOnce(Simulator) -> Result<T> + Send,
    ) -> PyResult<T> {
        let simulate =
            || work(Simulator::new(&self.0)?.with_instruction_limit(limit).with_interrupt(job.interrupt.flag()));
        py.detach(|| attempt::<SimulationError, _>(None, || threads::with_pool(simulate)?))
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
