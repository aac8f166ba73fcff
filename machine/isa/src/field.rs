//! The types of an instruction's fields, and the tables and values through which generic code reads and builds them.

use std::hash::{Hash, Hasher};
use std::{fmt, option};

use crate::{Engine, Opcode, Space};

/// A constant in an instruction. Two floats are equal when their bits are.
#[derive(Clone, Copy, Debug)]
pub enum Immediate {
    Float(f32),
    /// Fits 32 bits, signed or unsigned.
    Integer(i64),
}

impl Immediate {
    /// The value as the arithmetic operators see it.
    pub fn to_f32(self) -> f32 {
        match self {
            Self::Float(value) => value,
            Self::Integer(value) => value as f32,
        }
    }

    fn identity(self) -> (bool, i64) {
        match self {
            Self::Float(value) => (true, value.to_bits().into()),
            Self::Integer(value) => (false, value),
        }
    }
}

impl PartialEq for Immediate {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Immediate {}

impl Hash for Immediate {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl From<f32> for Immediate {
    fn from(value: f32) -> Self {
        Self::Float(value)
    }
}

impl From<i64> for Immediate {
    fn from(value: i64) -> Self {
        Self::Integer(value)
    }
}

impl fmt::Display for Immediate {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Integer(value) => write!(f, "{value}"),
        }
    }
}

/// One value for each partition: the same constant, or the elements of a P x 1 tile.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Column<A> {
    Constant(Immediate),
    Tile(A),
}

impl<A> Column<A> {
    pub fn float(value: f32) -> Self {
        Self::Constant(Immediate::Float(value))
    }

    pub fn integer(value: i64) -> Self {
        Self::Constant(Immediate::Integer(value))
    }

    pub fn tile(&self) -> Option<&A> {
        match self {
            Self::Constant(_) => None,
            Self::Tile(tile) => Some(tile),
        }
    }

    pub fn try_map<'a, B, E>(&'a self, f: impl FnOnce(&'a A) -> Result<B, E>) -> Result<Column<B>, E> {
        match self {
            Self::Constant(constant) => Ok(Column::Constant(*constant)),
            Self::Tile(tile) => f(tile).map(Column::Tile),
        }
    }

    pub(crate) fn value(&self) -> Value<&A> {
        match self {
            Self::Constant(constant) => Value::Immediate(*constant),
            Self::Tile(tile) => Value::Operand(tile),
        }
    }
}

impl<'a, A> IntoIterator for &'a Column<A> {
    type Item = &'a A;
    type IntoIter = option::IntoIter<&'a A>;

    fn into_iter(self) -> Self::IntoIter {
        self.tile().into_iter()
    }
}

impl<'a, A> IntoIterator for &'a mut Column<A> {
    type Item = &'a mut A;
    type IntoIter = option::IntoIter<&'a mut A>;

    fn into_iter(self) -> Self::IntoIter {
        match self {
            Column::Constant(_) => None.into_iter(),
            Column::Tile(tile) => Some(tile).into_iter(),
        }
    }
}

/// One of a sequencer's 32-bit registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Register(pub u8);

impl fmt::Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "r{}", self.0)
    }
}

/// What an instruction does with an operand, a register or a piece of hidden state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Role {
    Read,
    Write,
    ReadWrite,
}

impl Role {
    pub fn reads(self) -> bool {
        self != Self::Write
    }

    pub fn writes(self) -> bool {
        self != Self::Read
    }
}

/// The part of the core that does an instruction's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    Compute,
    Dma,
    Sequencer,
}

/// State that an instruction touches without naming it. `Schema.td` says what each means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    Accumulators,
    ReadsAccumulators,
    Weights,
    ReadsTable,
    LoadsTable,
    Sequencer,
    OtherCore,
    OtherDevices,
}

/// An instruction's record in `Instructions.td`.
#[derive(Debug)]
pub struct InstructionInfo {
    pub mnemonic: &'static str,
    pub summary: &'static str,
    /// The engines that can run it on some target.
    pub engines: &'static [Engine],
    pub fields: &'static [FieldInfo],
    pub effects: &'static [Effect],
    pub unit: Unit,
    /// The most dimensions that a pattern may have after its first.
    pub free_dims: usize,
    /// Whether it exists only once a program has been split into streams.
    pub neuron_only: bool,
}

#[derive(Debug)]
pub struct FieldInfo {
    pub name: &'static str,
    pub summary: &'static str,
    pub kind: FieldKind,
    pub presence: Presence,
    /// The role in general. [`Instruction::operands`](crate::Instruction::operands) gives it for one instruction.
    pub role: Role,
    pub spaces: &'static [Space],
    pub shape: Shape,
}

impl FieldInfo {
    /// Whether `value` is what the field holds when it is left out.
    pub fn is_default<A>(&self, value: &Value<A>) -> bool {
        match (self.presence, value) {
            (_, Value::Absent) => true,
            (Presence::Defaulted(default), &Value::Case(case)) => default == i64::from(case),
            (Presence::Defaulted(default), &Value::Flag(flag)) => default == i64::from(flag),
            (Presence::Defaulted(default), &Value::Integer(integer)) => default == integer,
            _ => false,
        }
    }

    pub(crate) fn misfit(&self, opcode: Opcode) -> anyhow::Error {
        anyhow::anyhow!("`{}` has no valid `{}`", opcode.info().mnemonic, self.name)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    Operand,
    Operands,
    /// Its [`Value`] is an operand or an immediate.
    Column,
    Enum(&'static EnumInfo),
    Flag,
    Integer,
    Integers,
    Immediate,
    Register,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Required,
    Optional,
    /// The default: an integer, the position of a case, or 0 for a flag.
    Defaulted(i64),
}

/// How an operand's size follows from that of `dst`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// The same partitions and elements.
    Tile,
    /// One element on each of its partitions.
    Column,
    /// The same partitions.
    Rows,
    /// The instruction has a rule of its own.
    Own,
}

#[derive(Debug, PartialEq, Eq)]
pub struct EnumInfo {
    pub name: &'static str,
    pub cases: &'static [&'static str],
}

impl EnumInfo {
    pub fn case(&self, name: &str) -> Option<u8> {
        self.cases.iter().position(|case| *case == name).map(|position| position as u8)
    }
}

/// What any field holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<A> {
    Absent,
    Operand(A),
    Operands(Vec<A>),
    /// The position of an enum's case.
    Case(u8),
    Flag(bool),
    Integer(i64),
    Integers(Vec<i64>),
    Immediate(Immediate),
    Register(Register),
}

macro_rules! extractors {
    ($($method:ident: $variant:ident -> $payload:ty;)*) => {$(
        pub fn $method(self) -> Option<$payload> {
            if let Self::$variant(payload) = self { Some(payload) } else { None }
        }
    )*};
}

impl<A> Value<A> {
    extractors! {
        into_operand: Operand -> A;
        into_operands: Operands -> Vec<A>;
        into_case: Case -> u8;
        into_flag: Flag -> bool;
        into_integer: Integer -> i64;
        into_integers: Integers -> Vec<i64>;
        into_immediate: Immediate -> Immediate;
        into_register: Register -> Register;
    }

    pub fn into_column(self) -> Option<Column<A>> {
        match self {
            Self::Operand(tile) => Some(Column::Tile(tile)),
            Self::Immediate(constant) => Some(Column::Constant(constant)),
            _ => None,
        }
    }
}
