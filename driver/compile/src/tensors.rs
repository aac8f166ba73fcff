//! Gives the tensors in a user's files to a program, or says all that is wrong with them.

use std::{borrow::Cow, collections::HashSet, ffi::OsStr, path::Path};

use floe_isa::{DeviceCount, Target};
use floe_mlir::{Error, Result};
use floe_source::Source;
use floe_tensors::{Port, Side, Stored, TensorType, check_order, input_name, match_names, printable};

/// How many items of a list a message shows.
const SHOWN: usize = 8;

/// The types of an executable's inputs or outputs.
pub fn types_of(tensors: &[floe_executable::Tensor]) -> Vec<TensorType> {
    tensors.iter().map(|tensor| TensorType::new(tensor.element, tensor.shape.clone(), tensor.complex)).collect()
}

/// The same as a caller has them, with those of all `devices` in one tensor.
pub fn stacked_types_of(tensors: &[floe_executable::Tensor], devices: DeviceCount) -> Vec<TensorType> {
    types_of(tensors).into_iter().map(|ty| ty.stacked(devices)).collect()
}

pub fn ports_of(tensors: &[floe_executable::Tensor], devices: DeviceCount) -> Vec<Port> {
    tensors
        .iter()
        .zip(stacked_types_of(tensors, devices))
        .map(|(tensor, ty)| Port { name: tensor.name.clone(), ty })
        .collect()
}

/// The data of each input. `model_names` are what the model calls them, which serve beside the ports' own names.
pub fn bind<'a>(files: &'a [Source], ports: &[Port], model_names: &[String]) -> Result<Vec<Cow<'a, [u8]>>> {
    let model_names = &model_names[..model_names.len().min(ports.len())];
    if files.is_empty() && !ports.is_empty() {
        let error = Error::unlocated("no inputs are given").note(signature(&renamed(ports, model_names)));
        return Err(error.help("give --inputs FILE, or --random-inputs SEED"));
    }
    let (mut given, by_place) = read_all(files, ports, model_names)?;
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
        if by_place.iter().any(|path| Side::Input.position_of(path).is_some()) {
            last = last.note("a file called inputN.npy is input N, counted from 0, wherever it stands");
        }
        Error::all(errors.into_iter().chain([last])).expect("a refusal has a reason")
    })
}

/// The tensors of all the files, and the `.npy` files that the model's names do not place. Those hold no name, so
/// their own may give one.
fn read_all<'a>(
    files: &'a [Source],
    ports: &[Port],
    model_names: &[String],
) -> Result<(Vec<Stored<'a>>, Vec<&'a Path>)> {
    // The slack lets a file of the wrong shapes be read, so that they can be named.
    let most_bytes =
        ports.iter().map(|port| port.ty.bytes()).fold(1 << 30, u64::saturating_add).min(Target::DEFAULT.hbm_bytes);
    let (mut given, mut nameless) = (Vec::new(), Vec::new());
    for file in files {
        let tensors = floe_tensors::read(&file.bytes, most_bytes).map_err(|error| file.error(format!("{error:#}")))?;
        for tensor in tensors {
            if tensor.name.is_none() {
                nameless.push((given.len(), Path::new(&file.name)));
            }
            given.push(tensor);
        }
    }
    let stems = Vec::from_iter(nameless.iter().map(|(_, path)| path.file_stem().and_then(OsStr::to_str).unwrap_or("")));
    // One such name may be chance, so the files count in order unless all have one.
    let are_named_by_model = match_names(&stems, model_names).iter().all(Option::is_some);
    for (&(place, path), stem) in nameless.iter().zip(stems) {
        let is_named = are_named_by_model || ports.iter().any(|port| port.name == stem);
        given[place].name =
            if is_named { Some(stem.to_owned()) } else { Side::Input.position_of(path).map(input_name) };
    }
    let by_place = Vec::from_iter(nameless.into_iter().map(|(_, path)| path).filter(|_| !are_named_by_model));
    check_order(&by_place, Side::Input).map_err(Error::unlocated)?;
    Ok((given, by_place))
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
