//! The bytes that an instruction touches, and what it needs of them.

use std::ops::Range;

use floe_executable::Operand;
use floe_isa::{Columns, Engine, Indirection, Instruction, Role, Space, StreamShuffle, StreamTranspose, Target, Unit};
use smallvec::SmallVec;

use crate::machine::Issued;

/// A bit for each partition.
pub type Rows = u128;

/// HBM has a row for each core, for the sake of [`Tables`](super::tables::Tables). Any other access takes them all.
pub const HBM_ROWS: Rows = (1 << Target::MOST_CORES) - 1;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Reads bytes that must have been written.
    Read,
    /// Reads some of the bytes, and data decides which.
    MayRead,
    Write,
    /// A write by Tensor, onto which a matmul may accumulate.
    Open,
    Accumulate,
}

impl Mode {
    pub fn writes(self) -> bool {
        !matches!(self, Self::Read | Self::MayRead)
    }
}

#[derive(Clone)]
pub struct Access<'a> {
    pub operand: &'a Operand,
    pub rows: Rows,
    pub mode: Mode,
    pub extent: Extent,
}

#[derive(Clone)]
pub enum Extent {
    Pattern,
    /// Data decides the address, within these. A write is trusted to fill them.
    Within(Range<u64>),
    /// The same, and it keeps to some columns.
    Table(Range<u64>, Columns),
    Unknown,
}

impl<'a> Access<'a> {
    pub fn new(operand: &'a Operand, mode: Mode) -> Self {
        let rows = match operand.space {
            Space::Hbm => HBM_ROWS,
            _ => Rows::MAX >> (Rows::BITS - operand.pattern.partitions()) << operand.partition,
        };
        Self { operand, rows, mode, extent: if operand.is_fixed() { Extent::Pattern } else { Extent::Unknown } }
    }

    /// The smallest range that holds all its bytes.
    pub fn span(&self) -> Option<Range<u64>> {
        match &self.extent {
            Extent::Pattern => Some(span_of(self.operand)),
            Extent::Within(reach) | Extent::Table(reach, _) => Some(reach.clone()),
            Extent::Unknown => None,
        }
    }

    /// Shows `visit` ranges that together are exactly its bytes, in few pieces and in no promised order.
    pub fn try_for_each_run<E>(&self, visit: &mut impl FnMut(Range<u64>) -> Result<(), E>) -> Result<(), E> {
        let Extent::Pattern = self.extent else { return self.span().map_or(Ok(()), visit) };
        let (pattern, width) = (&self.operand.pattern, self.operand.pattern.dtype.bytes());
        let moving = pattern.address_dims(self.operand.space).iter().filter(|dim| dim.count > 1);
        let mut dims: SmallVec<[_; 4]> =
            moving.map(|dim| (dim.stride.unsigned_abs() * width, u64::from(dim.count))).collect();
        dims.sort_unstable();
        let (mut run, mut outer) = (width, &dims[..]);
        while let Some((&(stride, count), rest)) = outer.split_first().filter(|((stride, _), _)| *stride <= run) {
            (run, outer) = (run + stride * (count - 1), rest);
        }
        visit_runs(span_of(self.operand).start, run, outer, visit)
    }
}

fn visit_runs<E>(
    start: u64,
    run: u64,
    dims: &[(u64, u64)],
    visit: &mut impl FnMut(Range<u64>) -> Result<(), E>,
) -> Result<(), E> {
    let Some((&(stride, count), inner)) = dims.split_last() else { return visit(start..start + run) };
    (0..count).try_for_each(|index| visit_runs(start + index * stride, run, inner, visit))
}

fn span_of(operand: &Operand) -> Range<u64> {
    let span = operand.pattern.byte_span(operand.space);
    operand.address.saturating_add_signed(span.start)..operand.address.saturating_add_signed(span.end)
}

type Accesses<'a> = SmallVec<[Access<'a>; 4]>;

/// The reads, and then the writes. `transfers` are what an indirect transfer came to, if its offsets are known.
pub fn of<'a>(issued: &'a Issued, transfers: Option<&'a [Instruction<Operand>]>) -> Accesses<'a> {
    let (instruction, mut accesses) = (&*issued.instruction, Accesses::new());
    match (instruction, instruction.indirection().zip(transfers)) {
        (_, Some((indirection, transfers))) => {
            accesses.push(Access::new(indirection.offsets, Mode::Read));
            transfers.iter().for_each(|transfer| add_operands(transfer, &mut accesses));
        }
        (Instruction::CoreBarrier(_), _) => {}
        // The first core's stands for them all.
        _ if issued.place.core() > 0 && instruction.is_collective() => {}
        (Instruction::StreamShuffle(shuffle), _) => accesses.extend(shuffled_rows(shuffle)),
        (Instruction::StreamTranspose(transpose), _) => accesses.extend(transposed_rows(transpose)),
        // Whether it replaces an element or adds to it, Tensor has that to itself.
        (Instruction::MatmulLoaded(matmul), _) => {
            accesses.extend([Access::new(&matmul.moving, Mode::Read), Access::new(&matmul.dst, Mode::Open)]);
        }
        (Instruction::ScalarProgram(call), _) => {
            accesses.extend(call.inputs.iter().map(|input| Access::new(input, Mode::MayRead)));
            accesses.extend(call.outputs.iter().map(|output| Access::new(output, Mode::Write)));
        }
        _ => {
            add_operands(instruction, &mut accesses);
            if let Some(indirection) = instruction.indirection() {
                accesses
                    .iter_mut()
                    .filter(|access| access.operand.space == Space::Hbm)
                    .for_each(|access| widen(access, &indirection, issued.place.core()));
            }
        }
    }
    accesses.sort_by_key(|access| access.mode.writes());
    accesses
}

fn add_operands<'a>(instruction: &'a Instruction<Operand>, accesses: &mut Accesses<'a>) {
    let on_tensor = instruction.engine() == Engine::Tensor && instruction.info().unit == Unit::Compute;
    for (operand, role) in instruction.operands() {
        let modes: &[Mode] = match role {
            Role::Read => &[Mode::Read],
            Role::Write if on_tensor => &[Mode::Open],
            Role::ReadWrite if on_tensor => &[Mode::Accumulate],
            // A transfer that skips a row does not read it.
            Role::ReadWrite if !instruction.is_dma() => &[Mode::Read, Mode::Write],
            Role::Write | Role::ReadWrite => &[Mode::Write],
        };
        accesses.extend(modes.iter().map(|&mode| Access::new(operand, mode)));
    }
}

fn shuffled_rows(shuffle: &StreamShuffle<Operand>) -> [Access<'_>; 2] {
    let (mut read, mut written): (Rows, Rows) = (0, 0);
    for row in 0..shuffle.dst.pattern.partitions() as usize {
        if let Some(source) = shuffle.source_of(row) {
            (read, written) = (read | 1 << source, written | 1 << row);
        }
    }
    [(&shuffle.src, read, Mode::Read), (&shuffle.dst, written, Mode::Write)]
        .map(|(operand, rows, mode)| Access { rows: rows << operand.partition, ..Access::new(operand, mode) })
}

/// Of a single block, only the columns that become written rows count, and the rows that become columns of `dst`.
fn transposed_rows(transpose: &StreamTranspose<Operand>) -> [Access<'_>; 2] {
    const SIDE: usize = StreamTranspose::<()>::SIDE;
    let StreamTranspose { dst, data, .. } = transpose;
    let rows_where = |holds: &dyn Fn(usize) -> bool| {
        (0..dst.pattern.partitions() as usize).filter(|&row| holds(row)).fold(0, |rows: Rows, row| rows | 1 << row)
    };
    let written = rows_where(&|row| transpose.writes(row));
    let rows = rows_where(&|row| ((row % SIDE) as u64) < dst.pattern.free_elements()) << data.partition;
    let mut read = Access { rows, ..Access::new(data, Mode::MayRead) };
    if data.is_fixed() && data.pattern.free_elements() == SIDE as u64 && data.pattern.is_contiguous(data.space) {
        let column = |lane: u32| data.address + u64::from(lane) * data.pattern.dtype.bytes();
        let lanes = written as u32;
        let end = u32::BITS - lanes.leading_zeros();
        read.extent = Extent::Within(column(lanes.trailing_zeros().min(end))..column(end));
    }
    [read, Access { rows: written << dst.partition, ..Access::new(dst, Mode::Write) }]
}

/// Makes the HBM side of an indirect transfer cover all that its offsets can reach.
fn widen(access: &mut Access, indirection: &Indirection<Operand>, core: usize) {
    let reach = access.span().zip(indirection.limit).map(|(span, limit)| {
        let width = access.operand.pattern.dtype.bytes() as i64;
        let distance = (limit.max(1) - 1).saturating_mul(indirection.stride).saturating_mul(width);
        span.start.saturating_add_signed(distance.min(0))..span.end.saturating_add_signed(distance.max(0))
    });
    let columns = Columns::of(&access.operand.pattern, access.operand.address, indirection.stride);
    (access.extent, access.rows) = match (reach, columns) {
        (Some(reach), Some(columns)) => (Extent::Table(reach, columns), 1 << core),
        (Some(reach), None) => (Extent::Within(reach), HBM_ROWS),
        (None, _) => (Extent::Unknown, HBM_ROWS),
    };
    if access.mode == Mode::Read {
        access.mode = Mode::MayRead;
    }
}
