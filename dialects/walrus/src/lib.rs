//! The walrus dialect: tile instructions on HBM, SBUF and PSUM buffers, inside loops.
//!
//! Passes do not work on its ops. They [`read`] a module into the plain data of [`model`], transform that, and
//! [`write`] it back. Each op is verified alone; [`read`] adds the rules that span a function or the module.

mod embedded;
pub mod model;
mod normalize;
mod operands;
mod read;
mod signature;
mod types;
mod verify;
mod write;

use floe_isa::{Register, Target};
use floe_mlir::{Dialect, Pass};

pub use embedded::{Embedded, KERNEL, Signature};
pub use floe_module::target_of;
pub use read::read;
pub use signature::{CORE, is_walrus_function};
pub use write::write;

pub mod ops {
    include!(concat!(env!("OUT_DIR"), "/walrus.rs"));
}

pub static DIALECT: Dialect = ops::DECLARED.verifier(verify::verify).attributes(&[
    &signature::OUTPUT,
    &signature::DONOR,
    &signature::ADDRESS,
    &CORE,
    &KERNEL,
    &signature::REPEATED,
]);

pub static PASSES: &[&Pass] = &[&normalize::PASS];

/// The register into which every engine loads the condition of a branch. No instruction of walrus may name it.
pub fn condition_register(target: &Target) -> Register {
    Register((target.registers - 1) as u8)
}
