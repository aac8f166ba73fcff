//! The `floe` command.
//!
//! Results go to standard output and messages to standard error. The exit status is 0 for success, 1 for a fault in
//! the input and 2 for a wrong command line.

mod compile;

use std::{path::Path, process::ExitCode};

use clap::Parser;
use floe_mlir::{Result, catch_panic};

use crate::{Compiler, Source, files, report};

/// An open compiler for AWS NeuronCores, and a simulator to run what it makes.
#[derive(Parser)]
#[command(name = "floe", version)]
enum Command {
    /// Compile a model to an executable for the simulator
    Compile(compile::Arguments),
}

/// A failure that the user has been told about.
struct Reported;

type Outcome<T = ()> = Result<T, Reported>;

pub fn main() -> ExitCode {
    let outcome = match Command::parse() {
        Command::Compile(arguments) => arguments.execute(),
    };
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

/// Runs a step of a command, and reports its error or panic. `subject` is the file that it works on, if any.
fn attempt<T>(subject: Option<&Source>, step: impl FnOnce() -> Result<T>) -> Outcome<T> {
    catch_panic("floe", step).map_err(|error| {
        report::print("error", &error, subject);
        Reported
    })
}

fn read(path: &Path) -> Outcome<Source> {
    attempt(None, || files::read(path))
}

/// As [`attempt`], with the compiler's warnings before any error.
fn attempt_compile<T>(compiler: &Compiler, model: &Source, step: impl FnOnce() -> Result<T>) -> Outcome<T> {
    attempt(Some(model), || {
        let outcome = step();
        compiler.take_warnings().iter().for_each(|warning| report::print("warning", warning, Some(model)));
        outcome
    })
}
