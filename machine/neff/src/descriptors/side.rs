//! One side of a transfer, as a descriptor has it: a walk over bytes, in which a partition is only a far address.

use anyhow::{Context, Result, ensure};
use floe_executable::Operand;
use floe_isa::{DType, Dim, Pattern, Register, Space};

use crate::decode::SBUF_PITCH;
use crate::memory::Region;

/// `count` places, `step` bytes apart.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    pub step: i64,
    pub count: u64,
}

#[derive(Clone, Debug)]
pub struct Side {
    pub space: Space,
    address: i64,
    pub dtype: DType,
    /// Outermost first. None has a count of 1, and none continues the next.
    axes: Vec<Axis>,
    /// Holds a number of bytes by which it moves.
    register: Option<Register>,
}

impl Side {
    /// Runs of `run` bytes, repeated along `outer`, which comes innermost first.
    pub fn new(region: &Region, offset: u64, dtype: DType, run: u64, outer: &[Axis]) -> Result<Self> {
        let width = dtype.bytes();
        let is_whole = |bytes: u64| bytes.is_multiple_of(width);
        ensure!(run > 0 && outer.iter().all(|axis| axis.count > 0), "a size is 0");
        ensure!(
            is_whole(offset)
                && is_whole(run)
                && outer.iter().all(|it| it.count == 1 || is_whole(it.step.unsigned_abs())),
            "it is not aligned to its elements of {dtype}"
        );
        let axes = outer.iter().rev().copied().chain([Axis { step: width as i64, count: run / width }]);
        let axes: Vec<_> = axes.filter(|axis| axis.count > 1).collect();
        let elements = axes.iter().try_fold(1u64, |product, axis| product.checked_mul(axis.count));
        ensure!(elements.is_some_and(|elements| elements <= 1 << 40), "it has too many elements");

        let (space, bytes) = match region {
            Region::Sbuf => (Space::Sbuf, 0..128 * SBUF_PITCH),
            Region::Hbm(bytes) => (Space::Hbm, bytes.clone()),
        };
        let reaches = || axes.iter().map(|axis| i128::from(axis.step) * i128::from(axis.count - 1));
        let start = i128::from(offset) + reaches().map(|reach| reach.min(0)).sum::<i128>();
        let end = i128::from(offset) + reaches().map(|reach| reach.max(0)).sum::<i128>() + i128::from(width);
        let size = bytes.end - bytes.start;
        ensure!(
            start >= 0 && end <= size.into(),
            "out of bounds: it touches bytes {start}..{end} of a variable that has {size}"
        );
        let side = Self { space, address: (bytes.start + offset) as i64, dtype, axes, register: None };
        Ok(side.merged())
    }

    #[must_use]
    pub fn moved_by(self, register: Register) -> Self {
        Self { register: Some(register), ..self }
    }

    pub fn elements(&self) -> u64 {
        self.axes.iter().map(|axis| axis.count).product()
    }

    /// The address after its last byte.
    pub fn end(&self) -> u64 {
        let reach: i64 = self.axes.iter().map(|axis| axis.step.max(0) * (axis.count - 1) as i64).sum();
        (self.address + reach) as u64 + self.dtype.bytes()
    }

    /// The count of its outermost axis.
    pub fn outermost(&self) -> u64 {
        self.axes.first().map_or(1, |axis| axis.count)
    }

    fn merged(mut self) -> Self {
        for inner in (1..self.axes.len()).rev() {
            let (outer, Axis { step, count }) = (self.axes[inner - 1], self.axes[inner]);
            if outer.step == step * count as i64
                && self.moves_partitions(outer) == self.moves_partitions(self.axes[inner])
            {
                self.axes[inner - 1] = Axis { step, count: count * outer.count };
                self.axes.remove(inner);
            }
        }
        self
    }

    fn moves_partitions(&self, axis: Axis) -> bool {
        self.space == Space::Sbuf && axis.step.unsigned_abs() >= SBUF_PITCH
    }

    /// The axes that count its first `count` equal pieces, and those within a piece.
    fn split(&self, mut count: u64) -> Option<(Vec<Axis>, Vec<Axis>)> {
        let (mut outer, mut inner) = (Vec::new(), Vec::new());
        for &Axis { step, count: length } in &self.axes {
            if count.is_multiple_of(length) {
                outer.push(Axis { step, count: length });
                count /= length;
            } else if length.is_multiple_of(count) {
                let within = length / count;
                outer.extend((count > 1).then_some(Axis { step: step * within as i64, count }));
                inner.push(Axis { step, count: within });
                count = 1;
            } else {
                return None;
            }
        }
        (count == 1).then_some((outer, inner))
    }

    /// Cuts its walk into `count` equal pieces.
    pub fn pieces(&self, count: u64) -> Result<impl Iterator<Item = Self> + use<>> {
        let (outer, axes) = self.split(count).context("the shapes of its two sides have no common pieces")?;
        let whole = Self { axes, ..self.clone() };
        Ok((0..count).map(move |mut index| {
            let mut piece = whole.clone();
            for axis in outer.iter().rev() {
                piece.address += axis.step * (index % axis.count) as i64;
                index /= axis.count;
            }
            piece
        }))
    }

    /// Takes it as a matrix of `rows`, and walks that by columns.
    pub fn transposed(&self, rows: u64) -> Result<Self> {
        let (outer, inner) = self.split(rows).context("its source does not have the `transpose_shape`")?;
        Ok(Self { axes: [inner, outer].concat(), ..self.clone() })
    }

    /// `None` if it visits partitions in another way than once each and in order, or has too many axes.
    pub fn operand(&self) -> Option<Operand> {
        let dim = |axis: &Axis| Some(Dim::new(axis.step / self.dtype.bytes() as i64, axis.count.try_into().ok()?));
        let (mut address, mut partition, mut free) = (self.address as u64, 0, &self.axes[..]);
        let mut dims = Vec::new();
        if self.space == Space::Sbuf {
            let mut partitions = 1;
            if let [first, rest @ ..] = free
                && first.step == SBUF_PITCH as i64
            {
                (partitions, free) = (first.count as u32, rest);
            }
            if free.iter().any(|&axis| self.moves_partitions(axis)) {
                return None;
            }
            (partition, address) = ((address / SBUF_PITCH) as u8, address % SBUF_PITCH);
            dims.push(Dim::new(1, partitions));
        }
        dims.extend(free.iter().map(dim).collect::<Option<Vec<_>>>()?);
        if free.is_empty() {
            dims.push(Dim::new(1, 1));
        }
        let fits = dims.len() <= 5;
        let pattern = Pattern { dtype: self.dtype, dims: dims.into() };
        fits.then(|| Operand { partition, offset: self.register, ..Operand::new(self.space, address, pattern) })
    }
}
