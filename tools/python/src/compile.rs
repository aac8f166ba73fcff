//! What `floe compile` does, from bytes and flags in memory.

use std::slice;

use floe_compile::{Compiler, Driver, Emit, Model, kernels::Interface};
use floe_io::report;
use floe_mlir::{Error, Verification};
use floe_planes::{Flags, RemarkKind};
use floe_source::{Form, Source};
use pyo3::{import_exception, prelude::*};

use crate::{
    executable::{Executable, Signature, describe},
    job::{Job, attempt},
    threads,
};

import_exception!(floe._errors, CompileError);
import_exception!(floe._errors, OptionError);
import_exception!(floe._errors, NotPartitioned);

#[pyfunction]
pub fn form_of(model: &[u8]) -> &'static str {
    match Form::of(model) {
        Form::HloProto => "hlo_proto",
        Form::HloText => "hlo_text",
        Form::JaxExport => "export",
        Form::Mlir => "mlir",
    }
}

#[pyfunction]
pub fn check_flags(words: Vec<String>) -> PyResult<()> {
    parse(words).map(drop)
}

#[pyfunction]
pub fn compile(py: Python<'_>, job: &Job, name: &str, model: &[u8], words: Vec<String>) -> PyResult<Executable> {
    let compile = |driver: Driver, model: &mut Model| {
        Ok(Executable::new(model.symbol().unwrap_or(name).to_owned(), driver.compile(model)?.into()))
    };
    py.detach(|| drive(job, &Source::new(name, model.to_vec()), words, compile))
}

#[pyfunction]
pub fn emit(py: Python<'_>, job: &Job, name: &str, model: &[u8], words: Vec<String>, level: &str) -> PyResult<String> {
    let emit: Emit = level.parse().map_err(OptionError::new_err)?;
    py.detach(|| drive(job, &Source::new(name, model.to_vec()), words, |driver, model| driver.emit(model, emit)))
}

/// The name of a hand-written kernel, a target that it is valid on, and its inputs and outputs.
#[pyfunction]
pub fn kernel_interface(
    py: Python<'_>,
    name: &str,
    text: &str,
) -> PyResult<(String, &'static str, Signature, Signature)> {
    let source = Source::new(name, text.into());
    let read = || attempt::<CompileError, _>(Some(&source), || threads::with_large_stack(|| Interface::of(&source))?);
    let Interface { name, target, inputs, outputs } = py.detach(read)?;
    Ok((name, target.name, describe(&inputs), describe(&outputs)))
}

fn parse(words: Vec<String>) -> PyResult<Flags> {
    Flags::from_words(words).map_err(OptionError::new_err)
}

/// Reads the model and settles its plan, and then lets `finish` make something of them.
fn drive<T: Send>(
    job: &Job,
    source: &Source,
    words: Vec<String>,
    finish: impl FnOnce(Driver, &mut Model) -> Result<T, Error> + Send,
) -> PyResult<T> {
    let flags = parse(words)?;
    let started = threads::with_large_stack(|| {
        let mut compiler =
            Compiler::new(Verification::None).with_target(flags.target()).with_interrupt(job.interrupt.clone());
        if threads::is_forked() {
            // MLIR's own threads belong to no pool, so their passes would ask the global one.
            compiler = compiler.with_one_thread();
        }
        let mut model = attempt::<CompileError, _>(Some(source), || compiler.read(source))?;
        let inherited = attempt::<CompileError, _>(Some(source), || model.inherited())?;
        let resolution = flags.resolve(inherited).map_err(OptionError::new_err)?;
        if let Some([replicas, partitions]) = model.unpartitioned_grid(&resolution.plan) {
            return Err(NotPartitioned::new_err((
                model.symbol().unwrap_or(&source.name).to_owned(),
                replicas,
                partitions,
            )));
        }
        for remark in &resolution.remarks {
            job.say(if remark.kind == RemarkKind::Advisory { "finding" } else { "warning" }, &remark.to_string());
        }
        let outcome = attempt::<CompileError, _>(Some(source), || {
            let driver = Driver { plan: &resolution.plan, inputs: &[], progress: job };
            finish(Driver { plan: &driver.tuned_plan(&model)?, ..driver }, &mut model)
        });
        for warning in compiler.take_warnings() {
            job.say("warning", report::render_all("warning", slice::from_ref(&warning), Some(source)).trim_end());
        }
        outcome
    });
    attempt::<CompileError, _>(None, || started)?
}
