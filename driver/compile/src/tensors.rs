//! Gives the tensors in a user's files to a program, or says all that is wrong with them.

use std::{borrow::Cow, path::Path};

use floe_isa::Target;
use floe_mlir::{Error, Result};
use floe_source::Source;
use floe_tensors::{Port, Side, TensorType, check_order, input_name};

/// How many items of a list a message shows.
const SHOWN: usize = 8;

/// The types of an executable's inputs or outputs.
pub fn types_of(tensors: &[floe_executable::Tensor]) -> Vec<TensorType> {
    tensors.iter().map(|tensor| TensorType::new(tensor.element, tensor.shape.clone(), tensor.complex)).collect()
}

pub fn ports_of(tensors: &[floe_executable::Tensor]) -> Vec<Port> {
    tensors.iter().zip(types_of(tensors)).map(|(tensor, ty)| Port { name: tensor.name.clone(), ty }).collect()
}

/// The data of each input.
pub fn bind<'a>(files: &'a [Source], ports: &[Port]) -> Result<Vec<Cow<'a, [u8]>>> {
    if files.is_empty() && !ports.is_empty() {
        let error = Error::unlocated("no inputs are given").note(signature(ports));
        return Err(error.help("give --inputs FILE, or --random-inputs SEED"));
    }
    // The slack lets a file of the wrong shapes be read, so that they can be named.
    let most_bytes =
        ports.iter().map(|port| port.ty.bytes()).fold(1 << 30, u64::saturating_add).min(Target::DEFAULT.hbm_bytes);
    let (mut given, mut nameless) = (Vec::new(), Vec::new());
    for file in files {
        let path = Path::new(&file.name);
        for mut tensor in
            floe_tensors::read(&file.bytes, most_bytes).map_err(|error| file.error(format!("{error:#}")))?
        {
            if tensor.name.is_none() {
                let namesake = ports.iter().find(|port| path.file_stem().is_some_and(|stem| *stem == *port.name));
                tensor.name = namesake.map(|port| port.name.clone()).or(Side::Input.position_of(path).map(input_name));
                nameless.push(path);
            }
            given.push(tensor);
        }
    }
    check_order(&nameless, Side::Input).map_err(Error::unlocated)?;
    floe_tensors::bind(given, ports).map_err(|faults| {
        let count = faults.len();
        let errors = faults.into_iter().enumerate().map(|(position, fault)| {
            let error = if let [file] = files { file.error(fault) } else { Error::unlocated(fault) };
            if position + 1 < count {
                error
            } else if nameless.iter().any(|path| Side::Input.position_of(path).is_some()) {
                error
                    .note(signature(ports))
                    .note("a file called inputN.npy is input N, counted from 0, wherever it stands")
            } else {
                error.note(signature(ports))
            }
        });
        Error::all(errors).expect("a refusal has a reason")
    })
}

fn signature(inputs: &[Port]) -> String {
    let named = inputs.iter().map(|Port { name, ty }| format!("{}: {ty}", name.escape_debug()));
    match inputs.len() {
        0 => "the program takes no inputs".to_owned(),
        1 => format!("the program takes 1 input, {}", first_few(named)),
        count => format!("the program takes {count} inputs, {}", first_few(named)),
    }
}

pub fn first_few(items: impl ExactSizeIterator<Item = String>) -> String {
    let rest = (items.len() > SHOWN).then(|| "...".to_owned());
    items.take(SHOWN).chain(rest).collect::<Vec<_>>().join(", ")
}
