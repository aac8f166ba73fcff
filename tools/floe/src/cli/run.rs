//! `floe run`.

use std::{borrow::Cow, fmt::Write, path::PathBuf};

use floe_isa::Target;
use floe_mlir::{Error, Result, Verification};
use floe_tensors::{Format, Spread, TensorType, input_name, output_name};

use super::{
    console::{Console, Outcome},
    files,
    options::Simulation,
};
use crate::{Compiler, Source, compiler::types_of};

/// How many inputs an error lists, and how many elements a summary shows.
const SHOWN: usize = 8;

#[derive(clap::Args)]
pub struct Arguments {
    /// What `floe compile` wrote or, with --reference, the model. `-` is standard input
    file: PathBuf,

    /// Safetensors or .npz files of tensors named input0, input1 and so on, or one .npy file for each input
    #[arg(short, long, value_name = "FILE", num_args = 1..)]
    inputs: Vec<PathBuf>,

    /// Make the inputs from this seed: standard normal floats, and integers from 0 to 7
    #[arg(long, value_name = "SEED", conflicts_with = "inputs")]
    random_inputs: Option<u64>,

    /// A safetensors or .npz file for output0, output1 and so on, or one .npy file for each [default: print a summary]
    #[arg(short, long, value_name = "FILE", num_args = 1..)]
    outputs: Vec<PathBuf>,

    /// Run a model on the host, with no optimisation and no simulator, to see what it means
    #[arg(long, conflicts_with = "max_instructions")]
    reference: bool,

    #[command(flatten)]
    simulation: Simulation,
}

type Inputs<'a> = Vec<Cow<'a, [u8]>>;

impl Arguments {
    pub fn execute(self, console: &Console) -> Outcome {
        if self.reference { self.run_reference(console) } else { self.simulate(console) }
    }

    fn simulate(&self, console: &Console) -> Outcome {
        let executable = console.attempt(None, || files::read_executable(&self.file))?;
        let simulator = console.attempt(None, || self.simulation.simulator(&executable))?;
        self.run(console, &types_of(&executable.inputs), &types_of(&executable.outputs), |inputs| {
            console.attempt(None, || Ok(simulator.run(&inputs.iter().map(AsRef::as_ref).collect::<Vec<_>>())?))
        })
    }

    fn run_reference(&self, console: &Console) -> Outcome {
        let source = console.attempt(None, || files::read_model(&self.file))?;
        let compiler = Compiler::new(Verification::None);
        let mut model = console.compile(&compiler, &source, || compiler.read(&source))?;
        let reference = console.compile(&compiler, &source, || model.reference())?;
        self.run(console, reference.inputs(), reference.outputs(), |inputs| {
            console.attempt(Some(&source), || reference.run(inputs.into_iter().map(Cow::into_owned).collect()))
        })
    }

    fn run(
        &self,
        console: &Console,
        input_types: &[TensorType],
        output_types: &[TensorType],
        program: impl FnOnce(Inputs) -> Outcome<Vec<Vec<u8>>>,
    ) -> Outcome {
        self.check_outputs(output_types.len()).map_err(|refusal| console.refuse(refusal))?;
        let files: Vec<Source> =
            console.attempt(None, || self.inputs.iter().map(|path| files::read(path)).collect())?;
        let inputs = match self.random_inputs {
            Some(seed) => {
                floe_tensors::random(input_types, seed, Spread::default()).into_iter().map(Cow::from).collect()
            }
            None => read_inputs(console, &files, input_types)?,
        };
        let data = program(inputs)?;
        let outputs: Vec<(&TensorType, &[u8])> = output_types.iter().zip(data.iter().map(Vec::as_slice)).collect();
        console.attempt(None, || self.write(&outputs))
    }

    fn check_outputs(&self, count: usize) -> Result<(), String> {
        let separate = self.outputs.iter().filter(|path| Format::for_path(path) == Format::Npy).count();
        match self.outputs.len() {
            0 | 1 if separate == 0 => Ok(()),
            files if files == separate && files == count => Ok(()),
            _ => {
                Err(format!("--outputs needs one safetensors or .npz file, or a .npy file for each of {count} outputs"))
            }
        }
    }

    fn write(&self, outputs: &[(&TensorType, &[u8])]) -> Result<()> {
        if self.outputs.is_empty() {
            return files::print(summary(outputs));
        }
        let each = outputs.len() / self.outputs.len();
        let drafts = self.outputs.iter().enumerate().map(|(position, path)| {
            files::draft(path, |out| Format::for_path(path).write(&outputs[position * each..][..each], out))
        });
        // No file is replaced until all have been written.
        drafts.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(files::Draft::commit)
    }
}

fn read_inputs<'a>(console: &Console, files: &'a [Source], types: &[TensorType]) -> Outcome<Inputs<'a>> {
    let mut given = Vec::new();
    for file in files {
        given.extend(console.attempt(Some(file), || Ok(floe_tensors::read(&file.bytes, Target::DEFAULT.hbm_bytes)?))?);
    }
    let only_file = files.first().filter(|_| files.len() == 1);
    console.attempt(only_file, || {
        floe_tensors::bind(given, types).map_err(|mut faults| {
            let last = if files.is_empty() {
                faults.clear();
                Error::unlocated("no inputs are given").help("give --inputs FILE, or --random-inputs SEED")
            } else {
                Error::unlocated(faults.pop().unwrap_or_default())
            };
            let errors = faults.into_iter().map(Error::unlocated).chain([last.note(signature(types))]);
            Error::all(errors).expect("there is a last one")
        })
    })
}

fn signature(inputs: &[TensorType]) -> String {
    let named = inputs.iter().enumerate().map(|(position, ty)| format!("{}: {ty}", input_name(position)));
    match inputs.len() {
        0 => "the program takes no inputs".to_owned(),
        1 => format!("the program takes 1 input, {}", first_few(named)),
        count => format!("the program takes {count} inputs, {}", first_few(named)),
    }
}

fn summary(outputs: &[(&TensorType, &[u8])]) -> String {
    let mut text = String::new();
    for (position, (ty, data)) in outputs.iter().enumerate() {
        let values = ty.elements(data).map(|bytes| floe_tensors::show(ty.element, bytes));
        writeln!(text, "{}: {ty} = [{}]", output_name(position), first_few(values)).expect("a string can grow");
    }
    text
}

fn first_few(items: impl ExactSizeIterator<Item = String>) -> String {
    let rest = (items.len() > SHOWN).then(|| "...".to_owned());
    items.take(SHOWN).chain(rest).collect::<Vec<_>>().join(", ")
}
