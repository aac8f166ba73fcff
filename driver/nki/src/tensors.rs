//! Buffers as NKI tensors. A tile has two dimensions: its partitions, and all the rest.

use floe_isa::{DType, ElementType, Space};
use floe_walrus::model::Buffer;

use crate::python::tuple;

/// The type and the shape of a tensor in NKI.
#[derive(Clone, PartialEq, Eq)]
pub struct Layout {
    /// A boolean, or a type that the engines know.
    pub element: ElementType,
    pub shape: Vec<u64>,
}

impl Layout {
    /// NKI has no tensors without dimensions. A type that it lacks becomes bytes, along the last dimension.
    pub fn of(buffer: &Buffer) -> Self {
        let element = if buffer.element.dtype().is_some() { buffer.element } else { DType::U8.into() };
        let mut shape = match buffer.space {
            Space::Hbm if buffer.shape.is_empty() => vec![1],
            Space::Hbm => buffer.shape.to_vec(),
            _ => vec![buffer.partitions(), buffer.bytes() / buffer.element.bytes()],
        };
        *shape.last_mut().expect("there is a dimension") *= buffer.element.bytes() / element.bytes();
        Self { element, shape }
    }

    pub fn flat(dtype: DType, bytes: u64) -> Self {
        Self { element: dtype.into(), shape: vec![bytes / dtype.bytes()] }
    }

    /// A constant's bits. NumPy lacks several of the types, but has an unsigned integer of each width.
    pub fn of_bits(constant: &Buffer) -> Self {
        let width = Self::of(constant).element.bytes();
        Self::flat(DType::unsigned(width).expect("the engines know this width"), constant.bytes())
    }

    pub fn bytes(&self) -> u64 {
        self.shape.iter().product::<u64>() * self.element.bytes()
    }

    /// The first bytes of `tensor`, which is in HBM and has this layout, as a view with the layout `wanted`.
    pub fn fit(&self, tensor: &str, wanted: &Self) -> String {
        let (mut view, mut now) = (tensor.to_owned(), self.clone());
        let reshape = |view: String, now: &Self, shape: &[u64]| {
            if now.shape == shape { view } else { format!("{view}.reshape({})", tuple(shape)) }
        };
        if now.bytes() != wanted.bytes() || now.element.bytes() != wanted.element.bytes() {
            view = reshape(view, &now, &[now.bytes() / now.element.bytes()]);
            if !wanted.bytes().is_multiple_of(now.element.bytes()) {
                (view, now) = (format!("{view}.view(nl.uint8)"), Self::flat(DType::U8, now.bytes()));
            }
            if now.bytes() != wanted.bytes() {
                view = format!("{view}[0:{}]", wanted.bytes() / now.element.bytes());
            }
            now.shape = vec![wanted.bytes() / wanted.element.bytes()];
        }
        if now.element != wanted.element {
            view = format!("{view}.view({})", type_name(wanted.element));
        }
        reshape(view, &now, &wanted.shape)
    }

    /// The call that makes such a tensor. `rest` is its other arguments.
    pub fn allocation(&self, memory: &str, rest: &str) -> String {
        format!("nl.ndarray({}, dtype={}, buffer=nl.{memory}{rest})", tuple(&self.shape), type_name(self.element))
    }
}

/// The call that makes a temporary.
pub fn allocation(buffer: &Buffer) -> String {
    let address = buffer.address.map(|address| format!(", address=({}, {address})", buffer.first_partition));
    match buffer.space {
        Space::Hbm => Layout::of(buffer).allocation("private_hbm", ""),
        space => Layout::of(buffer).allocation(space.name(), &address.unwrap_or_default()),
    }
}

pub fn type_name(element: ElementType) -> &'static str {
    let ElementType::Native(dtype) = element else { return "nl.bool_" };
    match dtype {
        DType::I8 => "nl.int8",
        DType::U8 => "nl.uint8",
        DType::I16 => "nl.int16",
        DType::U16 => "nl.uint16",
        DType::I32 => "nl.int32",
        DType::U32 => "nl.uint32",
        DType::F8E4M3 => "nl.float8_e4m3",
        DType::F8E5M2 => "nl.float8_e5m2",
        DType::F16 => "nl.float16",
        DType::BF16 => "nl.bfloat16",
        DType::TF32 => "nl.tfloat32",
        DType::F32 => "nl.float32",
    }
}
