//! The bytecode, before validation.
//!
//! Control flow is structured, as in WebAssembly: `For`, `Loop` and `If` open a block and `End` closes it. The list
//! is flat, so nothing that reads it recurses, however deep a stranger's blocks nest.

use serde::{Deserialize, Serialize};

use crate::{Binary, Conversion, Predicate, Type, Unary};

/// An index into [`Code::registers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Register(pub u32);

/// An index into [`Code::buffers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct BufferId(pub u32);

/// A range of memory that the program is handed when it runs. It can reach no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Buffer {
    pub bytes: u64,
    /// Every buffer may be read. The writable ones come after the others.
    pub writable: bool,
}

/// One step. `Load` and `Store` index by elements of the register that they move, and read the index as unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Instruction {
    Constant {
        dst: Register,
        bits: u64,
    },
    Unary {
        op: Unary,
        dst: Register,
        src: Register,
    },
    Binary {
        op: Binary,
        dst: Register,
        lhs: Register,
        rhs: Register,
    },
    Compare {
        predicate: Predicate,
        dst: Register,
        lhs: Register,
        rhs: Register,
    },
    Select {
        dst: Register,
        condition: Register,
        on_true: Register,
        on_false: Register,
    },
    Convert {
        conversion: Conversion,
        dst: Register,
        src: Register,
    },
    Load {
        dst: Register,
        buffer: BufferId,
        index: Register,
    },
    Store {
        src: Register,
        buffer: BufferId,
        index: Register,
    },
    /// Opens a block that runs with `index` set to each of `0..trips`.
    ///
    /// A `parallel` loop is inside no other block, and its iterations are independent: iteration `i` runs on
    /// processor `i` modulo [`PROCESSORS`](crate::PROCESSORS). All other code runs on one processor.
    For {
        index: Register,
        trips: u64,
        parallel: bool,
    },
    /// Opens a block that repeats until a `While` directly inside it fails.
    Loop,
    /// Leaves the enclosing `Loop` if `condition` is false.
    While {
        condition: Register,
    },
    /// Opens a block that runs if `condition` is true.
    If {
        condition: Register,
    },
    /// Ends the block of an `If`, and opens the one that runs otherwise.
    Else,
    End,
    /// Stops the device until the host's `function` has read the read-only buffers and filled the others. It is the whole
    /// of its program. The last buffer of each kind is a token, which the host does not see: it only orders the calls.
    CallHost {
        function: u64,
    },
}

/// Bytecode that nothing has checked. [`Program::new`](crate::Program::new) does.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Code {
    pub buffers: Vec<Buffer>,
    /// The type of each register. Registers start at zero, and may be assigned many times.
    pub registers: Vec<Type>,
    pub instructions: Vec<Instruction>,
}

impl Code {
    pub fn add_buffer(&mut self, buffer: Buffer) -> BufferId {
        self.buffers.push(buffer);
        BufferId(self.buffers.len() as u32 - 1)
    }

    pub fn add_register(&mut self, of: Type) -> Register {
        self.registers.push(of);
        Register(self.registers.len() as u32 - 1)
    }

    /// # Panics
    /// If the register is not one of this code's.
    pub fn type_of(&self, register: Register) -> Type {
        self.registers[register.0 as usize]
    }
}
