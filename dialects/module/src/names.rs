//! What a model calls its inputs.

use floe_mlir::{Attribute, Declared, Op, Site};

/// A name for each input from the first, which is empty if it has none. They are `input0` and so on all the same.
pub static INPUT_NAMES: Declared<Vec<String>> = Declared::new("floe.input_names", Site::MODULE, parse);

fn parse(_: Op<'_>, value: Attribute<'_>) -> Result<Vec<String>, String> {
    let names = value.as_array().and_then(|names| names.iter().map(|name| Some(name.as_str()?.to_owned())).collect());
    names.ok_or_else(|| "it must be an array of strings".to_owned())
}
