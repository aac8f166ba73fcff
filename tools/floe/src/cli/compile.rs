//! `floe compile`.

use std::{
    ffi::OsString,
    io::Write,
    mem::ManuallyDrop,
    path::{Path, PathBuf},
};

use floe_compile::{Driver, Emit, Model, Progress};
use floe_mlir::{Error, Result, catch_panic};
use floe_planes::{Level, Plan, Verify};
use floe_source::Source;

use super::{
    console::{Console, Outcome},
    files,
    options::{Options, Simulation, print_remarks},
};

#[derive(clap::Args)]
pub struct Arguments {
    /// StableHLO, an HLO proto, or MLIR at a lower level. `-` is standard input
    model: PathBuf,

    /// Tensor files for --verify to run on, as for `floe run` [default: seeded inputs]
    #[arg(long, value_name = "FILE", num_args = 1..)]
    inputs: Vec<PathBuf>,

    /// Write the model and its pipeline here, for `penguin-opt --run-reproducer`, as is done after an internal error
    #[arg(long, value_name = "FILE")]
    reproducer: Option<PathBuf>,

    /// Say at each op how it was fused and planned, or why not, with the estimates that were compared
    #[arg(long)]
    remarks: bool,

    #[command(flatten)]
    simulation: Simulation,

    #[command(flatten)]
    reader: files::Reader,

    #[command(flatten)]
    options: Options,
}

impl Arguments {
    /// `words` are those after `floe` on the command line.
    pub fn execute(self, console: &mut Console, words: &[OsString]) -> Outcome {
        let output = self.output_path();
        let outputs = [&output].into_iter().chain(&self.reproducer).chain(&self.options.logfile);
        floe_io::check_apart(outputs, self.inputs.iter().chain([&self.model]))
            .map_err(|refusal| console.refuse(refusal))?;
        self.options.set_up(console)?;
        let source =
            console.attempt(None, || console.during("reading the model", || self.reader.model(&self.model)))?;
        // Freeing millions of ops takes long, and the process is about to end.
        let compiler =
            ManuallyDrop::new(self.options.compiler().with_instruction_limit(self.simulation.max_instructions));
        let parse = || console.during("parsing the model", || compiler.read(&source));
        let mut model = ManuallyDrop::new(console.compile(&compiler, &source, parse)?);
        let resolution = self.options.resolve(console, console.attempt(Some(&source), || model.inherited())?)?;
        self.check(&resolution.plan).map_err(|refusal| console.refuse(refusal))?;
        print_remarks(console, &resolution);
        let inputs = console.attempt(None, || files::read_tensors(&self.inputs))?;

        let compile =
            || console.during("compiling", || self.compile(console, &mut model, &resolution.plan, &inputs, words));
        let bytes = console.compile(&compiler, &source, compile)?;
        console.attempt(None, || floe_io::write(&output, |out| out.write_all(&bytes)))?;
        if output.extension().is_some_and(|extension| extension == "neff") {
            console.warn(format_args!("{} is in Floe's own format, not a NEFF: no device loads it", output.display()));
        }
        Ok(())
    }

    fn check(&self, plan: &Plan) -> Result<(), String> {
        if !self.inputs.is_empty() && plan.verify != Some(Verify::Full) {
            Err("--inputs is for --verify, which is not given".to_owned())
        } else {
            Ok(())
        }
    }

    fn compile(
        &self,
        console: &Console,
        model: &mut Model,
        plan: &Plan,
        inputs: &[Source],
        words: &[OsString],
    ) -> Result<Vec<u8>> {
        let stop = self.options.emit.map_or(Level::Neuron, Emit::level);
        let explain = |error: Error, model: &Model, plan: &Plan| {
            if error.has_internal() { with_reproducer(with_command(error, words), model, plan, stop) } else { error }
        };
        let driver = Driver { plan, inputs, progress: console };
        let plan =
            &catch_panic("floe compile", || driver.tuned_plan(model)).map_err(|error| explain(error, model, plan))?;
        let driver = Driver { plan, ..driver };
        console.activity("compiling");
        // Only now, so that the autotuner's trials say nothing.
        if self.remarks {
            model.compiler().collect_remarks();
        }
        if let Some(path) = &self.reproducer {
            let text = model.reproducer(plan, stop)?;
            floe_io::write(path, |out| out.write_all(text.as_bytes()))?;
        }
        let outcome = catch_panic("floe compile", || match self.options.emit {
            None => Ok(driver.compile(model)?.encode()),
            Some(emit) => driver.emit(model, emit).map(String::into_bytes),
        });
        outcome.map_err(|error| explain(error, model, plan))
    }

    fn output_path(&self) -> PathBuf {
        match &self.options.output {
            Some(path) => path.clone(),
            None if self.options.emit.is_some() => floe_io::STANDARD_STREAM.into(),
            None => {
                let name = self.model.file_name().filter(|&name| name != floe_io::STANDARD_STREAM);
                name.map_or(Path::new("model"), Path::new).with_extension("floe")
            }
        }
    }
}

/// A reproducer holds only passes, so it cannot show what a check of their result found.
fn with_command(error: Error, words: &[OsString]) -> Error {
    let words: Vec<_> = words.iter().map(|word| word.to_string_lossy()).collect();
    match shlex::try_join(words.iter().map(AsRef::as_ref)) {
        Ok(command) => error.note(format!("this command shows the fault: floe {command}")),
        Err(_) => error,
    }
}

fn with_reproducer(error: Error, model: &Model, plan: &Plan, stop: Level) -> Error {
    let write = || -> anyhow::Result<PathBuf> {
        let mut file = tempfile::Builder::new().prefix("floe-reproducer-").suffix(".mlir").tempfile()?;
        file.write_all(model.reproducer(plan, stop)?.as_bytes())?;
        Ok(file.keep()?.1)
    };
    match write() {
        Ok(path) => error.help(format!(
            "the fault is Floe's, not the model's. To replay the passes alone: penguin-opt --run-reproducer {}",
            path.display()
        )),
        Err(failure) => error.note(format!("no reproducer could be written: {failure}")),
    }
}
