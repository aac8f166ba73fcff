//! Gives the tensors in a user's files to a program, or says all that is wrong with them.

use std::{borrow::Cow, collections::HashSet, path::Path};

use floe_isa::Target;
use floe_mlir::{Error, Result};
use floe_source::Source;
use floe_tensors::{Port, Side, Stored, TensorType, check_order, input_name, match_names, printable};

/// How many items of a list a message shows.
const SHOWN: usize = 8;

/// The types of an executable's inputs or outputs.
pub fn types_of(tensors: &[floe_executable::Tensor]) -> Vec<TensorType> {
    tensors.iter().map(|tensor| TensorType::new(tensor.element, tensor.shape.clone(), tensor.complex)).collect()
}

pub fn ports_of(tensors: &[floe_executable::Tensor]) -> Vec<Port> {
    tensors.iter().zip(types_of(tensors)).map(|(tensor, ty)| Port { name: tensor.name.clone(), ty }).collect()
}

/// The data of each input. `model_names` are what the model calls them, which serve beside the ports' own names.
pub fn bind<'a>(files: &'a [Source], ports: &[Port], model_names: &[String]) -> Result<Vec<Cow<'a, [u8]>>> {
    let model_names = &model_names[..model_names.len().min(ports.len())];
    if files.is_empty() && !ports.is_empty() {
        let error = Error::unlocated("no inputs are given").note(signature(&renamed(ports, model_names)));
        return Err(error.help("give --inputs FILE, or --random-inputs SEED"));
    }
    // The slack lets a file of the wrong shapes be read, so that they can be named.
    let most_bytes =
        ports.iter().map(|port| port.ty.bytes()).fold(1 << 30, u64::saturating_add).min(Target::DEFAULT.hbm_bytes);
    let (mut given, mut nameless) = (Vec::new(), Vec::new());
    let stems = Vec::from_iter(files.iter().filter_map(|file| Path::new(&file.name).file_stem()?.to_str()));
    // Such a name may be chance, so the files count in order unless all have one.
    let are_named_by_model = match_names(&stems, model_names).iter().all(Option::is_some);
    for file in files {
        let path = Path::new(&file.name);
        for mut tensor in
            floe_tensors::read(&file.bytes, most_bytes).map_err(|error| file.error(format!("{error:#}")))?
        {
            if tensor.name.is_none() {
                let namesake = ports.iter().find(|port| path.file_stem().is_some_and(|stem| *stem == *port.name));
                tensor.name = namesake.map(|port| port.name.clone()).or(Side::Input.position_of(path).map(input_name));
                if tensor.name.is_none() && are_named_by_model {
                    tensor.name = path.file_stem().map(|stem| stem.to_string_lossy().into_owned());
                } else {
                    nameless.push(path);
                }
            }
            given.push(tensor);
        }
    }
    check_order(&nameless, Side::Input).map_err(Error::unlocated)?;
    let has_own_names = |tensor: &Stored| tensor.name.as_deref().is_none_or(|name| position_of(name, ports).is_some());
    let (ports, spare) = if model_names.is_empty() || given.iter().all(has_own_names) {
        (Cow::from(ports), Vec::new())
    } else {
        (renamed(ports, model_names).into(), take_model_names(&mut given, ports, model_names))
    };
    let held: HashSet<String> = given.iter().filter_map(|tensor| tensor.name.clone()).collect();
    floe_tensors::bind(given, &ports).map_err(|faults| {
        let errors = faults
            .into_iter()
            .map(|fault| if let [file] = files { file.error(fault) } else { Error::unlocated(fault) });
        let mut errors = Vec::from_iter(errors);
        let mut last = errors.pop().expect("a refusal has a reason").note(signature(&ports));
        if !spare.is_empty() {
            let missing = Vec::from_iter(ports.iter().map(|port| &port.name).filter(|name| !held.contains(*name)));
            last = last.note(listing("inputs that no tensor names", &missing));
            last = last.note(listing("tensors that name no input", &Vec::from_iter(&spare)));
        }
        if nameless.iter().any(|path| Side::Input.position_of(path).is_some()) {
            last = last.note("a file called inputN.npy is input N, counted from 0, wherever it stands");
        }
        Error::all(errors.into_iter().chain([last])).expect("a refusal has a reason")
    })
}

/// The input that a name such as `input3` or `arr_3` counts to.
fn position_of(name: &str, ports: &[Port]) -> Option<usize> {
    let position = name.strip_prefix("input").or(name.strip_prefix("arr_"))?.parse().ok()?;
    (position < ports.len()).then_some(position)
}

fn renamed(ports: &[Port], model_names: &[String]) -> Vec<Port> {
    let mut ports = ports.to_vec();
    for (port, name) in ports.iter_mut().zip(model_names).filter(|(_, name)| !name.is_empty()) {
        port.name.clone_from(name);
    }
    ports
}

/// Calls each tensor as the model calls its input, and removes those that are for none. A file of weights often has
/// more than a program takes. Gives their names.
fn take_model_names(given: &mut Vec<Stored>, ports: &[Port], model_names: &[String]) -> Vec<String> {
    let names = Vec::from_iter(given.iter().map(|tensor| tensor.name.as_deref().unwrap_or_default()));
    let mut matches = match_names(&names, model_names).into_iter();
    let (ports, mut spare) = (renamed(ports, model_names), Vec::new());
    given.retain_mut(|tensor| {
        let (matched, Some(name)) = (matches.next().flatten(), &mut tensor.name) else { return true };
        match matched.or_else(|| position_of(name, &ports)) {
            Some(position) => name.clone_from(&ports[position].name),
            // This one was surely meant for the program.
            None if Side::Input.position_of(Path::new(name)).is_some() => {}
            None => {
                spare.push(name.clone());
                return false;
            }
        }
        true
    });
    spare
}

fn listing(title: &str, names: &[&String]) -> String {
    format!("{title} ({}): {}", names.len(), first_few(names.iter().map(|name| format!("`{}`", printable(name)))))
}

fn signature(inputs: &[Port]) -> String {
    let named = inputs.iter().map(|Port { name, ty }| format!("{}: {ty}", printable(name)));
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
