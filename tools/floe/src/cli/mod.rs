//! The `floe` command.
//!
//! Results go to standard output and messages to standard error. The exit status is 0 for success, 1 for a fault in
//! the input and 2 for a wrong command line.

mod compile;
mod console;
mod disasm;
mod explain;
mod files;
mod options;
mod profile;
mod report;
mod run;
mod tune;

use std::{env, process::ExitCode, thread};

use clap::{CommandFactory, FromArgMatches, Parser};
use console::{Console, Failure};

/// MLIR parses, prints and frees nested IR by recursion. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 512 << 20;

/// An open compiler for AWS NeuronCores, and a simulator to run what it makes.
#[derive(Parser)]
#[command(name = "floe", version, args_override_self = true)]
enum Command {
    /// Compile a model to an executable for the simulator
    #[command(after_help = "Example:\n  floe compile model.mlir -o model.floe")]
    Compile(compile::Arguments),
    /// Simulate an executable on inputs, and write its outputs
    #[command(after_help = "Example:\n  floe run model.floe --inputs in.safetensors --outputs out.safetensors")]
    Run(run::Arguments),
    /// Report an executable's simulated latency, and where the time goes
    #[command(after_help = "Example:\n  floe profile model.floe --trace trace.json")]
    Profile(profile::Arguments),
    /// Show what a compile's flags resolve to, which had no effect, and the pipelines that would run
    #[command(after_help = "Example:\n  floe explain model.mlir -O3 --distribution-strategy fsdp")]
    Explain(explain::Arguments),
    /// Search the opt-level settings for the lowest simulated latency
    #[command(after_help = "Example:\n  floe tune model.mlir --budget 60 -o model.floe")]
    Tune(tune::Arguments),
    /// Print the instructions of an executable
    #[command(after_help = "Example:\n  floe disasm model.floe | less")]
    Disasm(disasm::Arguments),
    /// Print the ops and the custom calls that Floe compiles
    #[command(after_help = "Example:\n  floe list-operators | grep custom_call")]
    ListOperators {
        /// XLA, the only one
        #[arg(long, value_name = "NAME", value_parser = ["XLA"], ignore_case = true, hide_possible_values = true)]
        framework: Option<String>,
    },
}

pub fn main() -> ExitCode {
    let matches = Command::command().get_matches_from(floe_planes::respell(env::args_os()));
    // `parse` would add the usage of `floe` as a whole to the refusal of one flag's value.
    let command = Command::from_arg_matches(&matches).unwrap_or_else(|error| error.exit());
    let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn(|| command.execute());
    match worker.expect("a thread can be started").join() {
        Ok(Ok(())) => ExitCode::SUCCESS,
        Ok(Err(Failure::Input)) | Err(_) => ExitCode::FAILURE,
        Ok(Err(Failure::CommandLine)) => ExitCode::from(2),
    }
}

impl Command {
    fn execute(self) -> console::Outcome {
        let console = &mut Console::default();
        match self {
            Self::Compile(arguments) => arguments.execute(console),
            Self::Run(arguments) => arguments.execute(console),
            Self::Profile(arguments) => arguments.execute(console),
            Self::Explain(arguments) => arguments.execute(console),
            Self::Tune(arguments) => arguments.execute(console),
            Self::Disasm(arguments) => arguments.execute(console),
            Self::ListOperators { framework: _ } => {
                console.attempt(None, || files::print(floe_hlo_passes::supported_operators().join("\n") + "\n"))
            }
        }
    }
}
