//! `hlo-record-donations`: lists on the module the inputs whose memory the caller gives up.
//!
//! Frameworks mark them on the entry function's arguments. `tf.aliasing_output` also suggests an output, but
//! bufferisation sees better which one can take the memory without a copy. It runs first, since flattening a tuple
//! drops the attributes of arguments.

use floe_mlir::{Attribute, FuncOp, Op, Options, Pass, Result};
use floe_module::{DONATED_INPUTS, is_marked_as_donated};

use crate::flatten_tuples::leaves;

pub static PASS: Pass = Pass::on_module("hlo-record-donations", "List the inputs that the caller donates", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let Ok(entry) = FuncOp::entry(module) else { return Ok(()) };
    let (mut donated, mut next) = (Vec::new(), 0);
    for (position, ty) in entry.signature().0.into_iter().enumerate() {
        let tensors = next..next + leaves(ty).len() as i64;
        next = tensors.end;
        if is_marked_as_donated(entry, position) {
            donated.extend(tensors);
        }
    }
    if !donated.is_empty() {
        DONATED_INPUTS.set(module, Attribute::i64_array(module.context(), &donated));
    }
    Ok(())
}
