//! `floe compile`.

use std::path::{Path, PathBuf};

use clap::{
    CommandFactory,
    builder::{PossibleValuesParser, TypedValueParser},
    error::ErrorKind,
};
use floe_isa::Target;
use floe_mlir::Verification;
use floe_planes::{Level, Plan};

use super::{Command, Outcome, attempt, attempt_compile, read};
use crate::{Compiler, files};

#[derive(clap::Args)]
pub struct Arguments {
    /// MLIR text or bytecode, at any of the four levels. `-` is standard input
    model: PathBuf,

    /// Where to write [default: the model's name with `.floe`, here; with --emit, standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    /// Stop at this level and write its MLIR, from which `floe compile` can resume
    #[arg(long, value_name = "LEVEL")]
    #[arg(value_parser = PossibleValuesParser::new(Level::ALL.map(Level::name)).try_map(|name| name.parse::<Level>()))]
    emit: Option<Level>,

    /// The chip to compile for [default: the one that the model names, or trn1]
    #[arg(long)]
    #[arg(value_parser = PossibleValuesParser::new(Target::ALL.iter().map(|target| target.name))
        .try_map(|name| Target::named(&name)))]
    target: Option<&'static Target>,

    /// How many NeuronCores run the program
    #[arg(long, value_name = "CORES", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..))]
    lnc: u32,

    /// Verify the program after every pass, and not only before the first and after the last
    #[arg(long)]
    internal_verify_each: bool,
}

impl Arguments {
    pub(super) fn execute(self) -> Outcome {
        let plan = self.plan().unwrap_or_else(|error| error.exit());
        let verification = if self.internal_verify_each { Verification::AfterEachPass } else { Verification::None };
        let model = read(&self.model)?;
        let compiler = Compiler::new(plan, verification);
        let bytes = attempt_compile(&compiler, &model, || match self.emit {
            Some(level) => Ok(compiler.emit(&model, level)?.into_bytes()),
            None => Err(floe_mlir::Error::unlocated("give --emit")),
        })?;
        attempt(None, || files::write(&self.output_path(), |out| out.write_all(&bytes)))
    }

    fn plan(&self) -> Result<Plan, clap::Error> {
        let Target { name, max_cores, .. } = self.target.unwrap_or(Target::DEFAULT);
        if self.lnc > *max_cores {
            let message =
                format!("--lnc asks for {} cores, but {name} runs a program on at most {max_cores}", self.lnc);
            return Err(Command::command().error(ErrorKind::ValueValidation, message));
        }
        Ok(Plan { target: self.target.map(|target| target.name) })
    }

    fn output_path(&self) -> PathBuf {
        match &self.output {
            Some(path) => path.clone(),
            None if self.emit.is_some() => files::STANDARD_STREAM.into(),
            None => {
                let name = self.model.file_name().filter(|&name| name != files::STANDARD_STREAM);
                name.map_or(Path::new("model"), Path::new).with_extension("floe")
            }
        }
    }
}
