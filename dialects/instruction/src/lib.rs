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

pub use access::StoredAccess;
pub use glue::{Parts, SyncWords};
pub use read::Fields;
pub use types::{dtype_of, element_of, type_of};
pub use write::Writer;
