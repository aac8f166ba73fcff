//! The 64 bytes of one instruction. Each byte that is read is marked, so that none that is set can be overlooked.

use std::cell::Cell;

use anyhow::{Result, bail, ensure};
use floe_executable::Operand;
use floe_isa::{AluOp, Column, DType, Dim, Pattern, Space};

/// From one partition to the next, in the addresses of instructions and descriptors.
pub const SBUF_PITCH: u64 = 1 << 18;
const PSUM_PITCH: u64 = 1 << 15;
const PSUM_START: u64 = 0x200_0000;
const PSUM_END: u64 = PSUM_START + 128 * PSUM_PITCH;

pub type Slot = [u8; 64];

pub struct Fields<'a> {
    slot: &'a Slot,
    /// A bit for each byte.
    read: Cell<u64>,
}

/// A pattern's address and free dimensions, without its partitions and its type.
pub struct Walk {
    address: u64,
    /// Outermost first, and with counts of 1.
    pub dims: Vec<Dim>,
}

impl<'a> Fields<'a> {
    pub fn new(slot: &'a Slot) -> Self {
        Self { slot, read: Cell::new(0) }
    }

    pub fn bytes<const N: usize>(&self, at: usize) -> [u8; N] {
        self.read.set(self.read.get() | u64::MAX >> (64 - N) << at);
        *self.slot[at..].first_chunk().expect("a field lies within its instruction")
    }

    pub fn u8(&self, at: usize) -> u8 {
        self.bytes::<1>(at)[0]
    }

    pub fn u16(&self, at: usize) -> u16 {
        u16::from_le_bytes(self.bytes(at))
    }

    pub fn u32(&self, at: usize) -> u32 {
        u32::from_le_bytes(self.bytes(at))
    }

    pub fn i32(&self, at: usize) -> i32 {
        i32::from_le_bytes(self.bytes(at))
    }

    pub fn f32(&self, at: usize) -> f32 {
        f32::from_le_bytes(self.bytes(at))
    }

    /// The low half of a byte, and then its high half.
    pub fn nibbles(&self, at: usize) -> [u8; 2] {
        [self.u8(at) & 0xf, self.u8(at) >> 4]
    }

    /// The case that a byte numbers.
    pub fn choice<T: Copy>(&self, at: usize, what: &str, cases: &[(u8, T)]) -> Result<T> {
        let code = self.u8(at);
        match cases.iter().find(|(number, _)| *number == code) {
            Some(&(_, case)) => Ok(case),
            None => bail!("its {what}, at byte {at}, is {code:#04x}, which Floe does not know"),
        }
    }

    pub fn flag(&self, at: usize, what: &str) -> Result<bool> {
        self.choice(at, what, &[(0, false), (1, true)])
    }

    pub fn dtype(&self, at: usize) -> Result<DType> {
        dtype(self.u8(at))
    }

    /// `None` passes its left side on.
    pub fn operator(&self, at: usize) -> Result<Option<AluOp>> {
        if self.u8(at) == 0 { Ok(None) } else { self.choice(at, "operator", OPERATORS).map(Some) }
    }

    /// A pattern of `rank` dimensions: an address, then the steps and then the counts, innermost first.
    pub fn walk(&self, at: usize, rank: usize) -> Walk {
        let dim =
            |axis| Dim::new((self.u16(at + 4 + 2 * axis) as i16).into(), self.u16(at + 4 + 2 * (rank + axis)).into());
        Walk { address: self.u32(at).into(), dims: (0..rank).rev().map(dim).collect() }
    }

    pub fn tile(&self, at: usize, rank: usize, dtype: DType, partitions: u8) -> Result<Operand> {
        self.walk(at, rank).tile(dtype, partitions)
    }

    /// The address of `elements` consecutive elements on each partition.
    pub fn column(&self, at: usize, elements: u32, dtype: DType, partitions: u8) -> Result<Operand> {
        Walk { address: self.u32(at).into(), dims: vec![Dim::new(1, elements)] }.tile(dtype, partitions)
    }

    /// An fp32 constant, or a column of `dtype`.
    pub fn scalar(&self, at: usize, is_column: bool, dtype: DType, partitions: u8) -> Result<Column<Operand>> {
        if is_column {
            self.column(at, 1, dtype, partitions).map(Column::Tile)
        } else {
            Ok(Column::float(self.f32(at)))
        }
    }

    pub fn check_all_read(&self) -> Result<()> {
        match (0..self.slot.len()).find(|&at| self.slot[at] != 0 && self.read.get() >> at & 1 == 0) {
            Some(at) => bail!("byte {at} is {:#04x}, in a field that Floe does not know", self.slot[at]),
            None => Ok(()),
        }
    }
}

impl Walk {
    pub fn tile(&self, dtype: DType, partitions: u8) -> Result<Operand> {
        let (space, pitch, address) = match self.address {
            0..PSUM_START => (Space::Sbuf, SBUF_PITCH, self.address),
            PSUM_START..PSUM_END => (Space::Psum, PSUM_PITCH, self.address - PSUM_START),
            address => bail!("the address {address:#x} is in neither SBUF nor PSUM; Floe knows no other form"),
        };
        let mut free: Vec<_> = self.dims.iter().copied().filter(|dim| dim.count != 1).collect();
        if free.is_empty() {
            free.push(Dim::new(1, 1));
        }
        let pattern = Pattern { dtype, dims: [Dim::new(1, partitions.into())].into_iter().chain(free).collect() };
        Ok(Operand { partition: (address / pitch) as u8, ..Operand::new(space, address % pitch, pattern) })
    }

    /// The same elements, from the last to the first.
    pub fn reversed(&self, dtype: DType) -> Result<Self> {
        let last: i64 = self.dims.iter().map(|dim| dim.stride * i64::from(dim.count.saturating_sub(1))).sum();
        let address = self.address.checked_add_signed(last * dtype.bytes() as i64);
        let pitch = if self.address < PSUM_START { SBUF_PITCH } else { PSUM_PITCH };
        let address = address.filter(|address| address / pitch == self.address / pitch);
        ensure!(address.is_some(), "out of bounds: a pattern at {:#x} leaves its partition", self.address);
        let dims = self.dims.iter().map(|dim| Dim::new(-dim.stride, dim.count)).collect();
        Ok(Self { address: address.unwrap_or_default(), dims })
    }
}

pub fn dtype(code: u8) -> Result<DType> {
    Ok(match code {
        2 => DType::I8,
        3 => DType::U8,
        4 => DType::I16,
        5 => DType::U16,
        6 => DType::BF16,
        7 => DType::F16,
        8 => DType::I32,
        9 => DType::U32,
        10 => DType::F32,
        11 => DType::TF32,
        14 => DType::F8E4M3,
        15 => DType::F8E5M2,
        _ => bail!("Floe does not know the element type {code} here"),
    })
}

const OPERATORS: &[(u8, AluOp)] = &[
    (1, AluOp::Invert),
    (2, AluOp::LeftShift),
    (3, AluOp::ArithmeticRightShift),
    (4, AluOp::Add),
    (5, AluOp::Subtract),
    (6, AluOp::Multiply),
    (8, AluOp::Maximum),
    (9, AluOp::Minimum),
    (10, AluOp::BitwiseAnd),
    (11, AluOp::BitwiseOr),
    (12, AluOp::BitwiseXor),
    (13, AluOp::LogicalAnd),
    (14, AluOp::LogicalOr),
    (15, AluOp::LogicalXor),
    (16, AluOp::LeftShift),
    (17, AluOp::RightShift),
    (18, AluOp::Equal),
    (19, AluOp::Greater),
    (20, AluOp::GreaterEqual),
    (21, AluOp::LessEqual),
    (22, AluOp::Less),
    (24, AluOp::NotEqual),
    (25, AluOp::Abs),
    (26, AluOp::Power),
    (29, AluOp::Rsqrt),
    // GpSimd's exact sum of integers.
    (0xc4, AluOp::Add),
];
