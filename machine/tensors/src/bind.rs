//! Matches the tensors of files with the inputs of a program.

use std::borrow::Cow;
use std::collections::HashMap;

use floe_isa::ElementType;

use crate::{Port, Stored, input_name};

/// Gives the data of each input, or else a sentence about every fault.
///
/// A tensor without a name, as in a `.npy` file, is the input at its own position in `given`.
pub fn bind<'a>(given: Vec<Stored<'a>>, expected: &[Port]) -> Result<Vec<Cow<'a, [u8]>>, Vec<String>> {
    let positions: HashMap<&str, usize> = expected.iter().map(|port| port.name.as_str()).zip(0..).collect();
    let mut bound: Vec<Option<Stored>> = expected.iter().map(|_| None).collect();
    let mut faults = Vec::new();
    for (place, tensor) in given.into_iter().enumerate() {
        let by_place = || expected.get(place).map_or_else(|| input_name(place), |port| port.name.clone());
        let name = tensor.name.clone().unwrap_or_else(by_place);
        let position = positions.get(name.as_str()).copied().or_else(|| position_named(&name));
        match position.and_then(|position| bound.get_mut(position)) {
            None => faults.push(format!("the program has no input called `{}`", printable(&name))),
            Some(Some(_)) => faults.push(format!("`{}` is given twice", printable(&name))),
            Some(free) => *free = Some(tensor),
        }
    }
    let mut inputs = Vec::new();
    for (tensor, Port { name, ty }) in bound.into_iter().zip(expected) {
        let name = printable(name);
        match tensor {
            None => faults.push(format!("`{name}` is missing: the program takes {ty}")),
            Some(tensor) if !tensor.holds(ty) => {
                faults.push(format!("`{name}` is {tensor}, but the program takes {ty}"))
            }
            Some(tensor) => inputs.push(canonical(tensor.data, ty.element)),
        }
    }
    if faults.is_empty() { Ok(inputs) } else { Err(faults) }
}

/// A name from a file, with what a terminal would act on escaped.
pub fn printable(name: &str) -> String {
    name.escape_debug().to_string().replace("\\'", "'")
}

/// `numpy.savez` calls its positional arguments `arr_0` and so on.
fn position_named(name: &str) -> Option<usize> {
    let digits = name.strip_prefix("arr_")?;
    digits.parse().ok().filter(|position: &usize| position.to_string() == digits)
}

/// A file may store true as any byte but 0, and a program relies on 1.
fn canonical(data: Cow<'_, [u8]>, element: ElementType) -> Cow<'_, [u8]> {
    if element == ElementType::Bool { data.iter().map(|&byte| byte.min(1)).collect() } else { data }
}
