//! `floe run`.

use std::{
    borrow::Cow,
    collections::HashMap,
    ffi::OsStr,
    fmt::Write,
    path::{Path, PathBuf},
};

use floe_compile::{
    Compiler, Precision,
    tensors::{self, first_few, ports_of},
};
use floe_isa::DeviceCount;
use floe_mlir::{Result, Verification};
use floe_runtime::{Launch, Program};
use floe_tensors::{Format, Port, Side, Spread, check_order, input_name, output_name, random_key};

use super::{
    console::{Console, Outcome},
    files,
    options::Simulation,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// An executable or a NEFF or, with --reference, the model. `-` is standard input
    file: PathBuf,

    /// Safetensors or .npz files of tensors named input0, input1 and so on, or as the model or the NEFF names them. Or
    /// a .npy file for each input: one that is named for an input is that one, and others count in order. For
    /// several devices, each tensor has a leading axis of their number
    #[arg(short, long, value_name = "FILE", num_args = 1..)]
    inputs: Vec<PathBuf>,

    /// Make the inputs from this seed: standard normal floats, and integers from 0 to 7
    #[arg(long, value_name = "SEED", conflicts_with = "inputs")]
    random_inputs: Option<u64>,

    /// The seed of the numbers that the program's own `rng` ops draw
    #[arg(long, default_value_t = 0)]
    seed: u64,

    /// A safetensors or .npz file for output0, output1 and so on, or one .npy file for each [default: print a summary]
    #[arg(short, long, value_name = "FILE", num_args = 1..)]
    outputs: Vec<PathBuf>,

    /// Run a model on the host, with no optimisation and no simulator, to see what it means
    #[arg(long)]
    reference: bool,

    /// How many devices run that model [default: its replicas times its partitions]
    #[arg(long, value_name = "COUNT", requires = "reference")]
    devices: Option<DeviceCount>,

    #[command(flatten)]
    reader: files::Reader,

    #[command(flatten)]
    simulation: Simulation,
}

type Inputs<'a> = Vec<Cow<'a, [u8]>>;

impl Arguments {
    pub fn execute(self, console: &Console) -> Outcome {
        floe_io::check_apart(&self.outputs, self.inputs.iter().chain([&self.file]))
            .map_err(|refusal| console.refuse(refusal))?;
        if self.reference { self.run_reference(console) } else { self.simulate(console) }
    }

    fn simulate(&self, console: &Console) -> Outcome {
        let executable = console.attempt(None, || console.during("loading", || self.reader.executable(&self.file)))?;
        let [inputs, outputs] =
            [&executable.inputs, &executable.outputs].map(|side| ports_of(side, executable.devices));
        let names = executable.model_names.clone();
        let load = || Ok(Program::new(self.file.display().to_string(), executable.into())?.load_alone()?);
        let loaded = console.attempt(None, || console.during("loading", load))?;
        let launch = Launch {
            instruction_limit: self.simulation.max_instructions,
            random_key: random_key(self.seed, 0),
            counter: Some(console.counter()),
            ..Launch::default()
        };
        self.run(console, &inputs, &names, &outputs, |inputs| {
            console.attempt(None, || Ok(loaded.run_stacked(inputs, launch)?.outputs))
        })
    }

    fn run_reference(&self, console: &Console) -> Outcome {
        let source = console.attempt(None, || self.reader.model(&self.file))?;
        let compiler = Compiler::new(Verification::None);
        let mut model = console.compile(&compiler, &source, || compiler.read(&source)?.on(self.devices))?;
        let reference = console
            .during("compiling", || console.compile(&compiler, &source, || model.reference(Precision::AsWritten)))?;
        let reference =
            reference.with_op_limit(self.simulation.max_instructions).with_random_key(random_key(self.seed, 0));
        let ports = [Port::numbered(reference.inputs(), input_name), Port::numbered(reference.outputs(), output_name)];
        self.run(console, &ports[0], reference.input_names(), &ports[1], |inputs| {
            console.attempt(Some(&source), || reference.run(inputs.into_iter().map(Cow::into_owned).collect()))
        })
    }

    fn run(
        &self,
        console: &Console,
        input_ports: &[Port],
        model_names: &[String],
        output_ports: &[Port],
        program: impl FnOnce(Inputs) -> Outcome<Vec<Vec<u8>>>,
    ) -> Outcome {
        let paths = self.output_paths(output_ports).map_err(|refusal| console.refuse(refusal))?;
        let files =
            console.attempt(None, || console.during("reading the inputs", || files::read_tensors(&self.inputs)))?;
        let inputs = match self.random_inputs {
            Some(_)
                if input_ports.iter().map(|port| port.ty.bytes()).fold(0, u64::saturating_add)
                    > self.reader.most_bytes() =>
            {
                return Err(console.refuse("the random inputs would be larger than --max-file-size allows"));
            }
            Some(seed) => {
                let types: Vec<_> = input_ports.iter().map(|port| port.ty.clone()).collect();
                let make = || floe_tensors::random(&types, seed, Spread::default());
                console.during("making inputs", make).into_iter().map(Cow::from).collect()
            }
            None => console.attempt(None, || tensors::bind(&files, input_ports, model_names))?,
        };
        let data = console.during("running", || program(inputs))?;
        let outputs: Vec<(&Port, &[u8])> = output_ports.iter().zip(data.iter().map(Vec::as_slice)).collect();
        console.attempt(None, || write(&paths, &outputs))
    }

    /// The files to write, in the order of the outputs.
    fn output_paths(&self, outputs: &[Port]) -> Result<Vec<&Path>, String> {
        let count = outputs.len();
        let paths: Vec<&Path> = self.outputs.iter().map(PathBuf::as_path).collect();
        let separate = paths.iter().filter(|path| Format::for_path(path) == Format::Npy).count();
        match paths.len() {
            0 | 1 if separate == 0 => Ok(paths),
            files if files == separate && files == count => in_order_of_outputs(&paths, outputs),
            _ => {
                Err(format!("--outputs needs one safetensors or .npz file, or a .npy file for each of {count} outputs"))
            }
        }
    }
}

/// A file that is named for an output gets that one, and any other the one at its own place.
fn in_order_of_outputs<'a>(paths: &[&'a Path], outputs: &[Port]) -> Result<Vec<&'a Path>, String> {
    check_order(paths, Side::Output)?;
    let positions: HashMap<&str, usize> = outputs.iter().map(|port| port.name.as_str()).zip(0..).collect();
    let mut ordered: Vec<Option<&Path>> = vec![None; paths.len()];
    for (place, &path) in paths.iter().enumerate() {
        let namesake = path.file_stem().and_then(OsStr::to_str).filter(|stem| positions.contains_key(stem));
        let name = namesake.map(str::to_owned).or(Side::Output.position_of(path).map(output_name));
        let (name, file) = (name.unwrap_or_else(|| outputs[place].name.clone()), path.display());
        match positions.get(name.as_str()).map(|&position| &mut ordered[position]) {
            None => {
                let last = outputs[paths.len() - 1].name.escape_debug();
                return Err(format!("{file} is named for `{name}`, but the last output is `{last}`"));
            }
            Some(Some(other)) => return Err(format!("both {} and {file} stand for `{name}`", other.display())),
            Some(free) => *free = Some(path),
        }
    }
    Ok(ordered.into_iter().flatten().collect())
}

fn write(paths: &[&Path], outputs: &[(&Port, &[u8])]) -> Result<()> {
    if paths.is_empty() {
        return files::print(summary(outputs));
    }
    let each = outputs.len() / paths.len();
    let drafts = paths.iter().enumerate().map(|(position, path)| {
        floe_io::draft(path, |out| Format::for_path(path).write(&outputs[position * each..][..each], out))
    });
    // No file is replaced until all have been written.
    drafts.collect::<Result<Vec<_>>>()?.into_iter().try_for_each(floe_io::Draft::commit)
}

fn summary(outputs: &[(&Port, &[u8])]) -> String {
    let mut text = String::new();
    for (Port { name, ty }, data) in outputs {
        let values = ty.elements(data).map(|bytes| floe_tensors::show(ty.element, bytes));
        writeln!(text, "{}: {ty} = [{}]", name.escape_debug(), first_few(values)).expect("a string can grow");
    }
    text
}
