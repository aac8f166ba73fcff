//! Accesses as views of NKI tensors.

use anyhow::{Result, ensure};
use floe_isa::{Dim, Indirection, OobMode, Space};
use floe_walrus::model::{Access, BufferId, Function, IndexId, Offset};

use crate::python::{Python, pattern};
use crate::tensors::{Layout, type_name};

/// What the buffers and the loop indices of one function are called.
pub struct Scope<'a> {
    pub function: &'a Function,
    /// For each buffer.
    pub names: Vec<String>,
    /// Each index and its trips, outermost first. The nth is called `i{n}`. One that is not here is 0.
    pub loops: Vec<(IndexId, u64)>,
}

impl Scope<'_> {
    pub fn name(&self, buffer: BufferId) -> &str {
        &self.names[buffer.index()]
    }

    /// The whole tensor or a slice if either will do, and otherwise an access pattern.
    pub fn view(&self, access: &Access) -> String {
        let (name, layout) = (self.name(access.buffer), Layout::of(&self.function[access.buffer]));
        let has_own_type = layout.element == access.pattern.dtype.into();
        let slices = match (self.function[access.buffer].space, &access.pattern.dims[..]) {
            _ if !has_own_type => None,
            (Space::Hbm, _) => self.slices(access, &layout.shape),
            (_, &[rows, columns]) if columns.stride == 1 || columns.count == 1 => Some(vec![
                self.range(&i64::from(access.partition).into(), rows.count, layout.shape[0]),
                self.range(&access.offset, columns.count, layout.shape[1]),
            ]),
            _ => None,
        };
        match slices {
            Some(slices) if slices.iter().all(|slice| slice == ":") => name.to_owned(),
            Some(slices) => format!("{name}[{}]", slices.join(", ")),
            None if has_own_type => format!("{name}.ap({})", self.pattern_arguments(access)),
            None => format!(
                "{name}.ap({}, dtype={})",
                self.pattern_arguments(access),
                type_name(access.pattern.dtype.into())
            ),
        }
    }

    /// The HBM side of a transfer with run-time offsets.
    ///
    /// NKI counts those in rows of the tensor, and skips only what lies beyond it. Where that will not do, this writes
    /// a line that makes them count elements.
    pub fn indirect_view(&self, python: &mut Python, access: &Access, by: &Indirection<Access>) -> Result<String> {
        let buffer = &self.function[access.buffer];
        let elements = (buffer.bytes() / access.pattern.dtype.bytes()) as i64;
        let (rows, limit) = (access.pattern.dims[0], by.limit.filter(|_| by.oob_mode == OobMode::Skip));
        let step = if by.per_row && rows.count > 1 { rows.stride } else { 0 };
        let counts_rows = by.stride > 0
            && elements % by.stride == 0
            && step == 0
            && limit.is_none_or(|limit| limit == elements / by.stride)
            // From any later start, a negative offset could be right.
            && self.greatest(&access.offset) < by.stride;
        let (mut moved, mut offsets, mut stride) = (access.clone(), self.view(by.offsets), by.stride);
        if !counts_rows {
            ensure!(i32::try_from(elements).is_ok(), "its offsets count elements, of which there are over 2^31");
            let start = self.sum(&std::mem::take(&mut moved.offset));
            let numbers = [("stride", stride.to_string()), ("start", start), ("step", step.to_string())];
            let numbers = numbers.into_iter().chain([("limit", limit.map_or(-1, |limit| limit.max(0)).to_string())]);
            let arguments = [offsets].into_iter().chain(numbers.map(|(name, value)| format!("{name}={value}")));
            python.list("offsets = element_offsets", &arguments.collect::<Vec<_>>(), "");
            (offsets, stride) = ("offsets".to_owned(), 1);
        }
        if by.per_row {
            moved.pattern.dims[0].stride = stride;
        }
        let table =
            Layout { element: access.pattern.dtype.into(), shape: vec![(elements / stride) as u64, stride as u64] };
        let (table, kind) =
            (Layout::of(buffer).fit(self.name(access.buffer), &table), if by.per_row { "vector" } else { "scalar" });
        Ok(format!("{table}.ap({}, {kind}_offset={offsets}, indirect_dim=0)", self.pattern_arguments(&moved)))
    }

    /// A subscript for each dimension of a tensor in HBM, if such give the pattern's elements in the pattern's shape.
    fn slices(&self, access: &Access, shape: &[u64]) -> Option<Vec<String>> {
        let (mut rest, mut dims) = (access.offset.clone(), access.pattern.dims.iter().peekable());
        let mut stride = i64::try_from(shape.iter().product::<u64>()).ok().filter(|&elements| elements > 0)?;
        let is_forward = rest.constant >= 0 && rest.terms.iter().all(|&(_, multiple)| multiple > 0);
        let subscript = |&extent: &u64| {
            stride /= extent as i64;
            let terms = rest.terms.iter().map(|&(index, multiple)| (index, multiple / stride));
            let first = terms.fold(Offset::from(rest.constant / stride), |sum, (index, times)| sum.plus(index, times));
            rest.constant %= stride;
            rest.terms.iter_mut().for_each(|(_, multiple)| *multiple %= stride);
            let ranged = dims.next_if(|dim| dim.stride == stride || dim.count == 1).map(|dim| dim.count);
            let fits = self.greatest(&first) + i64::from(ranged.unwrap_or(1)) <= extent as i64;
            fits.then(|| ranged.map_or_else(|| self.sum(&first), |count| self.range(&first, count, extent)))
        };
        shape.iter().map(subscript).collect::<Option<_>>().filter(|_| is_forward && dims.next().is_none())
    }

    fn pattern_arguments(&self, access: &Access) -> String {
        let (buffer, mut offset) = (&self.function[access.buffer], access.offset.clone());
        let mut dims: Vec<_> =
            access.pattern.dims.iter().map(|&Dim { stride, count }| (stride, count.into())).collect();
        if buffer.space != Space::Hbm {
            dims[0].0 = (buffer.bytes() / access.pattern.dtype.bytes()) as i64;
            offset.constant += i64::from(access.partition) * dims[0].0;
        }
        match self.sum(&offset).as_str() {
            "0" => pattern(dims),
            offset => format!("{}, offset={offset}", pattern(dims)),
        }
    }

    fn range(&self, first: &Offset, count: u32, extent: u64) -> String {
        let end = Offset { constant: first.constant + i64::from(count), ..first.clone() };
        match self.sum(first) {
            _ if u64::from(count) == extent => ":".to_owned(),
            fixed if self.terms(first).next().is_none() => format!("{fixed}:{}", self.sum(&end)),
            moving => format!("{moving} : {}", self.sum(&end)),
        }
    }

    fn sum(&self, offset: &Offset) -> String {
        let term =
            |(depth, multiple, _)| if multiple == 1 { format!("i{depth}") } else { format!("{multiple} * i{depth}") };
        let mut terms: Vec<String> = self.terms(offset).map(term).collect();
        if terms.is_empty() || offset.constant != 0 {
            terms.push(offset.constant.to_string());
        }
        terms.join(" + ").replace("+ -", "- ")
    }

    fn greatest(&self, offset: &Offset) -> i64 {
        self.terms(offset).fold(offset.constant, |sum, (_, multiple, trips)| sum + multiple.max(0) * (trips as i64 - 1))
    }

    /// The depth, the multiple and the trips of each loop that moves `offset`.
    fn terms(&self, offset: &Offset) -> impl Iterator<Item = (usize, i64, u64)> {
        self.loops.iter().enumerate().filter_map(|(depth, &(index, trips))| {
            offset.terms.iter().find(|term| term.0 == index).map(|&(_, multiple)| (depth, multiple, trips))
        })
    }
}
