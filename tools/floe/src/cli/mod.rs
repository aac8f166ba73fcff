//! The `floe` command.
//!
//! Results go to standard output and messages to standard error. The exit status is 0 for success, 1 for a fault in
//! the input and 2 for a wrong command line.

mod check;
mod colour;
mod compare;
mod compile;
mod console;
mod disasm;
mod explain;
pub mod files;
mod options;
mod pass_reference;
mod profile;
mod run;
mod status;
mod tune;

use std::ffi::OsString;

use clap::{CommandFactory, FromArgMatches, Parser};
use console::{Console, Failure};

const EXAMPLE: &str = "Example:
  floe compile model.mlir -o model.floe
  floe run model.floe --random-inputs 0
  floe profile model.floe";

/// An open compiler for AWS NeuronCores, and a simulator to run what it makes.
#[derive(Parser)]
#[command(name = "floe", version, args_override_self = true, after_help = EXAMPLE)]
enum Command {
    /// Compile a model to an executable for the simulator
    #[command(after_help = "Example:\n  floe compile model.mlir -o model.floe")]
    Compile(compile::Arguments),
    /// Simulate an executable on inputs, and write its outputs
    #[command(after_help = "Example:\n  floe run model.floe --inputs in.safetensors --outputs out.safetensors")]
    Run(run::Arguments),
    /// Report an executable's simulated latency or a device's trace, and where the time goes
    #[command(after_help = "Example:\n  floe profile model.floe --html profile.html")]
    Profile(profile::Arguments),
    /// Show two programs or traces side by side, and the ops that changed most
    #[command(after_help = "Example:\n  floe compare before.floe after.floe --fail-over 2")]
    Compare(compare::Arguments),
    /// Look for races, deadlocks and reads of what nothing wrote, in every order that an executable allows
    #[command(after_help = "Example:\n  floe check model.neff")]
    Check(check::Arguments),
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
    /// Print a script that completes floe's commands and flags in a shell
    #[command(after_help = "Example:\n  source <(floe completions bash)")]
    Completions {
        /// The shell that is to read it
        shell: clap_complete::Shell,
    },
    /// Print docs/passes.md
    #[command(hide = true)]
    InternalPassReference,
}

/// Runs `floe` on the words after its name, and gives the exit status.
///
/// `launcher` is a command line that starts another `floe`, which `floe tune` needs. The process may be an interpreter.
pub fn main(launcher: &[OsString], arguments: &[OsString]) -> u8 {
    let words = floe_planes::respell([OsString::from("floe")].iter().chain(arguments));
    // `try_parse_from` would add the usage of `floe` as a whole to the refusal of one flag's value.
    let parsed = Command::command().try_get_matches_from(words).and_then(|found| Command::from_arg_matches(&found));
    let command = match parsed {
        Ok(command) => command,
        Err(help_or_refusal) => {
            let _ = help_or_refusal.print();
            return if help_or_refusal.use_stderr() { 2 } else { 0 };
        }
    };
    let outcome = match floe_compile::on_large_stack(|| command.execute(launcher, arguments)) {
        Ok(joined) => joined.unwrap_or(Err(Failure::Input)),
        Err(refusal) => Console::default().attempt(None, || Err(refusal)),
    };
    match outcome {
        Ok(()) => 0,
        Err(Failure::Input) => 1,
        Err(Failure::CommandLine) => 2,
    }
}

impl Command {
    fn execute(self, launcher: &[OsString], words: &[OsString]) -> console::Outcome {
        let console = &mut Console::default();
        match self {
            Self::Compile(arguments) => arguments.execute(console, words),
            Self::Run(arguments) => arguments.execute(console),
            Self::Profile(arguments) => arguments.execute(console),
            Self::Compare(arguments) => arguments.execute(console),
            Self::Check(arguments) => arguments.execute(console),
            Self::Explain(arguments) => arguments.execute(console),
            Self::Tune(arguments) => arguments.execute(console, launcher),
            Self::Disasm(arguments) => arguments.execute(console),
            Self::ListOperators { framework: _ } => {
                console.attempt(None, || files::print(floe_hlo_passes::supported_operators().join("\n") + "\n"))
            }
            Self::InternalPassReference => console.attempt(None, || files::print(pass_reference::markdown())),
            Self::Completions { shell } => console.attempt(None, || {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Self::command(), "floe", &mut script);
                files::print(String::from_utf8_lossy(&script))
            }),
        }
    }
}
