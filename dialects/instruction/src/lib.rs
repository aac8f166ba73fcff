//! What the `walrus` and `neuron` dialects share: ops derived from the records of `Instructions.td`.
//!
//! `ods/Fields.td` turns a record into an op, and `cpp/` stores, parses and prints its fields. This side converts
//! between such an op and a [`floe_isa::Instruction`], field by field, with no code for any one instruction. Each
//! dialect says only how its memory operands look as a [`StoredAccess`].

mod access;
mod glue;
mod read;
mod types;
mod write;

use floe_isa::Target;
use floe_mlir::{At, Op, Result};

pub use access::StoredAccess;
pub use glue::{Parts, SyncWords};
pub use read::Fields;
pub use types::{dtype_of, element_of, type_of};
pub use write::Writer;

/// The module attribute that names the target.
pub const TARGET_ATTRIBUTE: &str = "floe.target";

/// The target of the module that is, or holds, `op`.
pub fn target_of(op: Op<'_>) -> Result<&'static Target> {
    let module = op.module();
    let Some(attribute) = module.attribute(TARGET_ATTRIBUTE) else { return Ok(Target::DEFAULT) };
    let not_a_name = || module.location().error(format!("`{TARGET_ATTRIBUTE}` is {attribute}, but must be a string"));
    Target::named(attribute.as_str().ok_or_else(not_a_name)?).at(module.location())
}
