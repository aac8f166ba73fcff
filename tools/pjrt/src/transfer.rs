//! Tensors as the host describes them: its numbers for their types, and its strides.

use floe_isa::ElementType;
use floe_runtime::room_for;
use floe_tensors::TensorType;

use crate::abi::Layout;
use crate::error::{Code, Error, Result};

/// By their numbers in the interface, under Floe's names.
#[rustfmt::skip]
const ELEMENTS: [&str; 34] = [
    "invalid", "bool", "i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "f16", "f32", "f64", "bf16", "complex64",
    "complex128", "f8e5m2", "f8e4m3fn", "f8e4m3b11fnuz", "f8e5m2fnuz", "f8e4m3fnuz", "i4", "u4", "token", "i2", "u2",
    "f8e4m3", "f8e3m4", "f8e8m0fnu", "f4e2m1fn", "i1", "u1", "f6e2m3fn", "f6e3m2fn",
];

pub fn element_code(ty: &TensorType) -> i32 {
    let code = ELEMENTS.iter().position(|&name| name == ty.element_name());
    code.expect("HLO has no element type that the interface lacks") as i32
}

/// What stands for a token, which has no data.
pub fn token() -> TensorType {
    TensorType::new(ElementType::Bool, vec![0], false)
}

pub fn tensor_type(code: i32, dims: &[i64]) -> Result<TensorType> {
    let name = usize::try_from(code).ok().and_then(|code| ELEMENTS.get(code).copied()).unwrap_or(ELEMENTS[0]);
    let shape: Result<Vec<u64>, _> = dims.iter().map(|&extent| extent.try_into()).collect();
    let mut shape = shape.map_err(|_| Error::invalid(format!("the shape {dims:?} has a negative dimension")))?;
    let (part, complex) = match name {
        "token" => return Ok(token()),
        "complex64" => ("f32", true),
        "complex128" => ("f64", true),
        _ => (name, false),
    };
    let Some(element) = ElementType::from_name(part) else {
        return Err(Error::new(Code::Unimplemented, format!("Floe does not support elements of type {name}")));
    };
    shape.extend(complex.then_some(2));
    Ok(TensorType::new(element, shape, complex))
}

/// The order of every tensor's elements.
pub struct RowMajor {
    /// As XLA writes it: the dimensions from minor to major.
    pub text: String,
}

impl RowMajor {
    pub fn new(rank: usize) -> Box<Self> {
        let dims: Vec<String> = (0..rank).rev().map(|dim| dim.to_string()).collect();
        Box::new(Self { text: format!("{{{}}}", dims.join(",")) })
    }
}

/// Refuses any order of elements but the device's own.
pub fn check_layout(layout: Option<&Layout>) -> Result {
    let Some(layout) = layout else { return Ok(()) };
    let is_row_major = layout.is_strides == 0 && layout.tiles == 0 && layout.numbers.is_sorted_by(|a, b| a > b);
    if is_row_major { Ok(()) } else { Err(Error::new(Code::Unimplemented, "Floe keeps every array row-major".into())) }
}

/// The elements of a host's array, row-major. `read` gives a length of bytes at an offset from the first element.
/// With no `strides`, which count bytes, the array is row-major too.
pub fn gather<'a>(
    ty: &TensorType,
    strides: &[i64],
    read: impl Fn(isize, usize) -> &'a [u8],
) -> anyhow::Result<Vec<u8>> {
    let (shape, mut data) = (ty.stored_shape(), room_for(ty.bytes() as usize)?);
    if ty.bytes() == 0 {
        return Ok(data);
    }
    anyhow::ensure!(strides.is_empty() || strides.len() == shape.len(), "{ty} cannot have {} strides", strides.len());
    // The last dimensions, as far as they are contiguous, are one run.
    let (mut outer, mut run) = (shape.len(), (ty.element.bytes() << u8::from(ty.complex)) as usize);
    while outer > 0 && (shape[outer - 1] == 1 || strides.get(outer - 1).is_none_or(|&stride| stride == run as i64)) {
        outer -= 1;
        run *= shape[outer] as usize;
    }
    for_each_run(0, &shape[..outer], strides, &mut |offset| data.extend_from_slice(read(offset, run)));
    if ty.element == ElementType::Bool {
        // NumPy takes any byte but 0 for true, and the machine takes only 1.
        data.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
    Ok(data)
}

fn for_each_run(offset: isize, shape: &[u64], strides: &[i64], visit: &mut impl FnMut(isize)) {
    let Some((&count, inner)) = shape.split_first() else { return visit(offset) };
    for index in 0..count as isize {
        for_each_run(offset + index * strides[0] as isize, inner, &strides[1..], visit);
    }
}
