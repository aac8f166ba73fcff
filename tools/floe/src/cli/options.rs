//! The options that several commands share.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use floe_compile::{Compiler, Emit};
use floe_executable::Executable;
use floe_mlir::{Result, Verification};
use floe_planes::{Flags, Inherited, RemarkKind, Resolution};
use floe_simulator::Simulator;

use super::console::{Console, Outcome, Verbosity};

/// Those of a compile.
#[derive(clap::Args)]
pub struct Options {
    /// Where to write [default: the model's name with `.floe`, here; with --emit, standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,

    /// Stop at this level and write its MLIR, from which `floe compile` can resume; or write an NKI kernel
    #[arg(long, value_name = "LEVEL")]
    #[arg(value_parser = PossibleValuesParser::new(Emit::names()).try_map(|name| name.parse::<Emit>()))]
    pub emit: Option<Emit>,

    /// Verify the IR after every pass, and not only before the first and after the last
    #[arg(long)]
    internal_verify_each: bool,

    /// What to print: debug or info adds each step, and error or critical leaves only errors
    #[arg(long, value_name = "LEVEL", default_value = "user")]
    verbose: Verbosity,

    /// Append messages to this file too
    #[arg(long, value_name = "FILE")]
    pub logfile: Option<PathBuf>,

    /// What to put in that file
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    logfile_verbose: Verbosity,

    #[command(flatten)]
    pub flags: Flags,
}

impl Options {
    pub fn set_up(&self, console: &mut Console) -> Outcome {
        console.verbosity = self.verbose;
        self.logfile.as_ref().map_or(Ok(()), |path| console.log_to(path, self.logfile_verbose))
    }

    pub fn compiler(&self) -> Compiler {
        Compiler::new(if self.internal_verify_each { Verification::AfterEachPass } else { Verification::None })
            .with_target(self.flags.target())
    }

    pub fn resolve(&self, console: &Console, inherited: Inherited) -> Outcome<Resolution> {
        self.flags.resolve(inherited).map_err(|refusal| console.refuse(refusal))
    }
}

pub fn print_remarks(console: &Console, resolution: &Resolution) {
    for remark in &resolution.remarks {
        match remark.kind {
            RemarkKind::Warning => console.warn(remark),
            RemarkKind::NoEffect | RemarkKind::Advisory => console.note(remark),
        }
    }
}

/// Those of a simulation.
#[derive(clap::Args)]
pub struct Simulation {
    /// Stop a program that has not ended after this many instructions
    #[arg(long, value_name = "COUNT", default_value_t = Simulator::DEFAULT_INSTRUCTION_LIMIT)]
    pub max_instructions: u64,
}

impl Simulation {
    pub fn simulator<'a>(&self, console: &'a Console, executable: &'a Executable) -> Result<Simulator<'a>> {
        Ok(Simulator::new(executable)?.with_instruction_limit(self.max_instructions).with_counter(console.counter()))
    }
}
