//! The NeuronCore instruction set, the targets, and what an instruction may do and costs on each.
//!
//! [`Instruction`] is generated from `Instructions.td`, and is generic over its operands: the compiler's name buffers,
//! and an executable's name addresses. Whatever can show itself as a [`View`] gets the same rules and costs, so the
//! verifiers, the scheduler and the simulator cannot disagree about the hardware.

mod collective;
mod columns;
pub mod contention;
pub mod cost;
mod devices;
mod dge;
mod dtype;
mod element;
pub mod fabric;
mod field;
mod instruction;
mod operand;
mod operators;
mod pattern;
pub mod rules;
mod small_float;
mod tables;
pub mod target;
pub mod timing;
mod work;

#[allow(clippy::all, unused_variables)]
mod generated {
    use std::fmt;

    use crate::field::*;

    include!(concat!(env!("OUT_DIR"), "/enums.rs"));
    include!(concat!(env!("OUT_DIR"), "/instructions.rs"));
}

pub use collective::{Collective, CollectiveKind, Groups};
pub use columns::{Columns, DMA_WORD};
pub use devices::{DeviceCount, MeshAxis, mesh_groups};
pub use dge::{DgeLevel, DgeLevels};
pub use element::ElementType;
pub use field::*;
pub use generated::*;
pub use instruction::{Indirection, Queue};
pub use operand::{Operand, View};
pub use pattern::{Dim, Dims, Pattern};
pub use small_float::{FloatLayout, SmallFloat, Specials};
pub use tables::TableSet;
pub use target::Target;
pub use work::Work;
