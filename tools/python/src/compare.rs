//! What `floe compare` does, on profiles in memory.

use floe_compile::load::{self, Recording};
use floe_profile::{Contender, write_comparison_html};
use pyo3::{IntoPyObjectExt, exceptions::PyValueError, prelude::*};

use crate::{
    executable::{Executable, LoadError, MOST_UNPACKED_BYTES, Profile},
    job::attempt,
};

#[pyclass(frozen)]
pub struct Comparison(floe_profile::Comparison);

/// The executable in a file, or the profile of a device's trace.
#[pyfunction]
pub fn load_recording(py: Python<'_>, name: &str, file: &[u8]) -> PyResult<Py<PyAny>> {
    match py.detach(|| attempt::<LoadError, _>(None, || load::recording(name, file, MOST_UNPACKED_BYTES)))? {
        Recording::Program(executable) => Executable::new(name.to_owned(), executable.into()).into_py_any(py),
        Recording::Trace(ntff) => {
            let profile = || Ok(Profile(floe_profile::Profile::of(&ntff.timeline())));
            py.detach(|| attempt::<LoadError, _>(None, profile))?.into_py_any(py)
        }
    }
}

#[pymethods]
impl Comparison {
    #[new]
    fn new(names: [String; 2], a: &Profile, b: &Profile) -> Self {
        let [first, second] = names;
        let contender = |name, profile: &Profile| Contender { name, profile: profile.0.clone() };
        Self(floe_profile::Comparison::new(contender(first, a), contender(second, b)))
    }

    fn json(&self) -> String {
        serde_json::to_string(&self.0).expect("a comparison is plain data")
    }

    fn report(&self, ops: u16) -> String {
        format!("{:.*}", ops.into(), self.0)
    }

    fn html(&self) -> PyResult<Vec<u8>> {
        let mut page = Vec::new();
        write_comparison_html(&self.0, &mut page)?;
        Ok(page)
    }

    fn failure_over(&self, percent: f64) -> PyResult<Option<String>> {
        let refusal = |why| PyValueError::new_err(format!("fail_over is {percent}, but {why}"));
        Ok(self.0.failure_over(floe_profile::Comparison::check_limit(percent).map_err(refusal)?))
    }
}
