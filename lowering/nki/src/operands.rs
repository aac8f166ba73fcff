//! Buffers as NKI tensors, and accesses as views of them. A tile has two dimensions: its partitions, and all the rest.

use anyhow::{Result, bail, ensure};
use floe_isa::{DType, Dim, ElementType, Indirection, OobMode, Space};
use floe_walrus::model::{Access, Buffer, Function, IndexId, Offset, Role};

use crate::python::{pattern, tuple};

/// What the buffers and the loop indices of one function are called.
pub struct Scope<'a> {
    pub function: &'a Function,
    /// For each buffer.
    pub names: Vec<String>,
    /// Outermost first. The nth is called `i{n}`.
    pub indices: Vec<IndexId>,
    /// Whether a parameter may be given a tensor of another type than its own.
    pub is_retyped: bool,
}

impl Scope<'_> {
    /// The whole tensor or a slice if either will do, and otherwise an access pattern.
    pub fn view(&self, access: &Access) -> String {
        let (buffer, name) = (&self.function[access.buffer], &self.names[access.buffer.index()]);
        match access.pattern.dims[..] {
            [rows, Dim { stride: 1, count }] if buffer.space != Space::Hbm && self.has_own_type(access) => {
                let rows = self.range(&i64::from(access.partition).into(), rows.count, buffer.partitions());
                match [rows, self.range(&access.offset, count, row_length(buffer, access.pattern.dtype))] {
                    [rows, columns] if rows == ":" && columns == ":" => name.clone(),
                    [rows, columns] => format!("{name}[{rows}, {columns}]"),
                }
            }
            _ => format!("{name}.ap({})", self.pattern_arguments(access).join(", ")),
        }
    }

    /// The HBM side of a transfer with run-time offsets. NKI counts those in rows of the tensor.
    pub fn indirect_view(&self, access: &Access, indirection: &Indirection<Access>) -> Result<String> {
        let (buffer, stride) = (&self.function[access.buffer], indirection.stride);
        let elements = row_length(buffer, access.pattern.dtype) as i64;
        let is_rows = stride > 0 && elements % stride == 0 && buffer.element.bytes() == access.pattern.dtype.bytes();
        ensure!(is_rows, "its offsets move by {stride} elements, which are not whole rows of its tensor");
        let limit = indirection.limit.filter(|_| indirection.oob_mode == OobMode::Skip);
        ensure!(limit.is_none_or(|limit| limit == elements / stride), "it skips offsets that are inside its tensor");
        let mut moved = access.clone();
        if indirection.per_row {
            let rows = &mut moved.pattern.dims[0];
            ensure!(rows.stride == 0 || rows.count == 1, "its rows have both offsets and a stride");
            rows.stride = stride;
        }
        let kind = if indirection.per_row { "vector" } else { "scalar" };
        let mut arguments = self.pattern_arguments(&moved);
        arguments.push(format!("{kind}_offset={}, indirect_dim=0", self.view(indirection.offsets)));
        let (name, shape) = (&self.names[access.buffer.index()], tuple([elements / stride, stride]));
        Ok(format!("{name}.reshape({shape}).ap({})", arguments.join(", ")))
    }

    fn has_own_type(&self, access: &Access) -> bool {
        let buffer = &self.function[access.buffer];
        match buffer.role {
            Role::Constant(_) => false,
            Role::Input | Role::Output => !self.is_retyped && buffer.element == access.pattern.dtype.into(),
            Role::Temporary | Role::Spill => buffer.element.dtype() == Some(access.pattern.dtype),
        }
    }

    fn pattern_arguments(&self, access: &Access) -> Vec<String> {
        let (buffer, mut offset) = (&self.function[access.buffer], access.offset.clone());
        let mut dims: Vec<(i64, i64)> = access.pattern.dims.iter().map(|dim| (dim.stride, dim.count.into())).collect();
        if buffer.space != Space::Hbm {
            dims[0].0 = row_length(buffer, access.pattern.dtype) as i64;
            offset.constant += i64::from(access.partition) * dims[0].0;
        }
        let offset = (offset != Offset::default()).then(|| format!("offset={}", self.sum(&offset)));
        let dtype = (!self.has_own_type(access)).then(|| format!("dtype={}", dtype_name(access.pattern.dtype)));
        [Some(pattern(dims)), offset, dtype].into_iter().flatten().collect()
    }

    fn range(&self, first: &Offset, count: u32, extent: u64) -> String {
        if *first == Offset::default() && u64::from(count) == extent {
            return ":".to_owned();
        }
        let end = Offset { constant: first.constant + i64::from(count), ..first.clone() };
        format!("{}{}{}", self.sum(first), if first.terms.is_empty() { ":" } else { " : " }, self.sum(&end))
    }

    fn sum(&self, offset: &Offset) -> String {
        let term = |(depth, index): (usize, &IndexId)| match offset.terms.iter().find(|(term, _)| term == index)? {
            (_, 1) => Some(format!("i{depth}")),
            (_, multiple) => Some(format!("{multiple} * i{depth}")),
        };
        let mut terms: Vec<String> = self.indices.iter().enumerate().filter_map(term).collect();
        if terms.is_empty() || offset.constant != 0 {
            terms.push(offset.constant.to_string());
        }
        terms.join(" + ").replace("+ -", "- ")
    }
}

/// The elements of `dtype` on one partition, or in all of an HBM buffer.
fn row_length(buffer: &Buffer, dtype: DType) -> u64 {
    buffer.bytes() / dtype.bytes()
}

/// The call that makes `buffer`.
pub fn allocation(buffer: &Buffer) -> Result<String> {
    let dtype = match (buffer.element, buffer.element.dtype()) {
        (ElementType::Bool, _) if buffer.role == Role::Output => "nl.bool_",
        (_, Some(dtype)) => dtype_name(dtype),
        (element, None) => bail!("NKI has no tensors of {element}"),
    };
    let (shape, memory) = match buffer.space {
        Space::Hbm => {
            let shape = if buffer.shape.is_empty() { tuple([1]) } else { tuple(&buffer.shape) };
            (shape, if buffer.role == Role::Output { "shared_hbm" } else { "private_hbm" })
        }
        space => (tuple([buffer.partitions(), buffer.bytes() / buffer.element.bytes()]), space.name()),
    };
    let address = buffer.address.filter(|_| buffer.space != Space::Hbm);
    let address = address.map_or(String::new(), |address| format!(", address=({}, {address})", buffer.first_partition));
    Ok(format!("nl.ndarray({shape}, dtype={dtype}, buffer=nl.{memory}{address})"))
}

fn dtype_name(dtype: DType) -> &'static str {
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
