//! `hlo-record-names`: lists on the module what the model calls its inputs, so that a file of weights can bind to them.
//!
//! A name is in an attribute of the entry function's argument, or else in its location. The pass runs before tuples are
//! flattened, which drops both.

use std::iter;

use floe_mlir::{Attribute, FuncOp, Op, Options, Pass, Result};
use floe_module::INPUT_NAMES;
use itertools::Itertools;

use crate::flatten_tuples::leaves;

pub static PASS: Pass = Pass::on_module("hlo-record-names", "List what the model calls its inputs", run);

/// Those of older JAX, of TensorFlow and of two compilers whose exporters are in wide use.
const ATTRIBUTES: [&str; 4] = ["jax.arg_info", "tf_saved_model.index_path", "iree.abi.name", "ttir.name"];

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let Some(entry) = FuncOp::entry(module).ok().filter(|_| !INPUT_NAMES.is_on(module)) else { return Ok(()) };
    let mut names = Vec::new();
    for (position, argument) in entry.body_block().arguments().enumerate() {
        let written = ATTRIBUTES.iter().find_map(|attribute| text(entry.argument_attribute(position, attribute)?));
        let name = written.or_else(|| argument.location().place().name).filter(|_| argument.ty().is_tensor());
        names.extend(iter::repeat_n(name.unwrap_or_default(), leaves(argument.ty()).len()));
    }
    // PyTorch/XLA gives every parameter the name of one op.
    let counts = names.iter().counts();
    let names = names.iter().map(|name| if counts[name] == 1 && !is_numbered(name) { name } else { "" }).collect_vec();
    if names.iter().any(|name| !name.is_empty()) {
        let names = names.into_iter().map(|name| Attribute::string(module.context(), name)).collect_vec();
        INPUT_NAMES.set(module, Attribute::array(module.context(), &names));
    }
    Ok(())
}

/// A string, or a path of them.
fn text(attribute: Attribute<'_>) -> Option<String> {
    let parts = attribute.as_array().unwrap_or(vec![attribute]);
    let part = |part: Attribute| part.as_str().map(str::to_owned).or(part.as_int().map(|index| index.to_string()));
    Some(parts.into_iter().map(part).collect::<Option<Vec<_>>>()?.join("."))
}

/// XLA makes up such a name for a parameter that has none.
fn is_numbered(name: &str) -> bool {
    ["Arg_", "p"].iter().any(|prefix| name.strip_prefix(prefix).is_some_and(|number| number.parse::<u64>().is_ok()))
}
