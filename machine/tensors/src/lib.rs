//! A program's inputs and outputs on the host: their files, random ones, and comparisons between results.
//!
//! In memory a tensor is row-major, little-endian bytes with one byte for each boolean, as the simulator and the
//! reference executor take and give them. Nothing here touches the file system.

mod bind;
mod compare;
mod element;
mod format;
mod names;
mod numbering;
mod random;
mod rounding;

use std::fmt;

pub use bind::{bind, printable};
pub use compare::{Comparison, Mismatch};
pub use element::{narrow, push, show, value, widen};
use floe_isa::{DType, DeviceCount, ElementType};
pub use format::{Format, Stored, read, read_npy};
pub use names::match_names;
pub use numbering::{Side, check_order};
pub use random::{Floats, Spread, random, random_key};
pub use rounding::Evidence;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorType {
    pub element: ElementType,
    pub shape: Vec<u64>,
    /// Whether files hold it as complex numbers. Their two parts are then the last dimension of `shape`.
    pub complex: bool,
}

impl TensorType {
    /// `complex` counts only for pairs of `f32` or of `f64`.
    pub fn new(element: ElementType, shape: Vec<u64>, complex: bool) -> Self {
        let is_part = matches!(element, ElementType::Native(DType::F32) | ElementType::F64);
        Self { complex: complex && is_part && shape.ends_with(&[2]), element, shape }
    }

    /// The type that holds one of these for each of `devices`, along a leading axis if they are several.
    #[must_use]
    pub fn stacked(mut self, devices: DeviceCount) -> Self {
        self.shape.splice(..0, devices.is_several().then_some(devices.get() as u64));
        self
    }

    /// What its elements are called.
    pub fn element_name(&self) -> &'static str {
        match self.element {
            ElementType::F64 if self.complex => "complex128",
            _ if self.complex => "complex64",
            element => element.name(),
        }
    }

    /// The shape that it has in a file.
    pub fn stored_shape(&self) -> &[u64] {
        &self.shape[..self.shape.len() - usize::from(self.complex)]
    }

    /// The size, which saturates.
    pub fn bytes(&self) -> u64 {
        self.shape.iter().copied().fold(self.element.bytes(), u64::saturating_mul)
    }

    /// The elements of a tensor of this type, each as its bytes.
    pub fn elements<'a>(&self, data: &'a [u8]) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone + use<'a> {
        data.chunks_exact(self.element.bytes() as usize)
    }
}

impl fmt::Display for TensorType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{:?}", self.element_name(), self.stored_shape())
    }
}

/// An input or an output of a program.
#[derive(Clone, Debug)]
pub struct Port {
    pub name: String,
    pub ty: TensorType,
}

impl Port {
    /// With the names that `name` gives their positions.
    pub fn numbered(types: &[TensorType], name: fn(usize) -> String) -> Vec<Self> {
        types.iter().enumerate().map(|(position, ty)| Self { name: name(position), ty: ty.clone() }).collect()
    }
}

/// The name of the entry function's argument at `position`.
pub fn input_name(position: usize) -> String {
    format!("input{position}")
}

/// The name of the entry function's result at `position`.
pub fn output_name(position: usize) -> String {
    format!("output{position}")
}
