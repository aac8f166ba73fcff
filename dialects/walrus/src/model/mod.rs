//! A walrus module as plain data.
//!
//! Selection builds this form and the back end transforms it; `read` and `write` carry it from and
//! to MLIR. Nothing here refers to an MLIR context, so the algorithms over it are tested without one.

mod access;
mod buffer;
mod cores;

use std::collections::BTreeMap;
use std::ops::{Index, IndexMut};

use floe_isa::{DType, Instruction, Pattern};

pub use access::{Access, IndexId, Offset};
pub use buffer::{Buffer, BufferId, Hints, Role};
pub use cores::entry_positions;
pub use floe_isa::ElementType;
pub use floe_mlir::LocId;
pub use floe_module::OptLevel;

/// The walrus functions of a module. Scalar programs are not among them: they stay in MLIR.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    pub functions: Vec<Function>,
}

impl Module {
    pub fn function(&self, name: &str) -> Option<&Function> {
        self.functions.iter().find(|function| function.name == name)
    }

    /// `wanted`, with a number after it if a function has that name.
    pub fn unused_name(&self, wanted: &str) -> String {
        let mut names = [wanted.to_owned()].into_iter().chain((1..).map(|number| format!("{wanted}.{number}")));
        names.find(|name| self.function(name).is_none()).expect("the names are endless")
    }

    /// The position of the entry function: the public one, or `main` if several are.
    pub fn entry(&self) -> Option<usize> {
        cores::first_entry(self.functions.iter())
    }
}

/// The entry function or a kernel. It returns nothing, and works on its parameters in place.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Function {
    pub name: String,
    pub public: bool,
    /// The core that is to run it. A public function with another than 0 is that core's entry function.
    pub core: u8,
    /// Whether it is compiled once, and yet stored once for each call.
    pub is_repeated: bool,
    /// HBM buffers. The entry function has its inputs first, then its outputs.
    pub parameters: Vec<BufferId>,
    /// Indexed by [`BufferId`]. One that nothing mentions is harmless, and is not written to MLIR.
    pub buffers: Vec<Buffer>,
    /// Of the buffers that have any.
    pub hints: BTreeMap<BufferId, Hints>,
    pub body: Vec<Statement>,
    pub opt_level: Option<OptLevel>,
    pub location: LocId,
    /// The function that it was read or copied from, whose foreign attributes it is written with.
    pub origin: Option<String>,
}

impl Function {
    /// Records `buffer`. It still needs a [`Statement::Alloc`], unless it is to live as long as the function.
    /// For each buffer, the position of the last statement of the body that uses it, at any depth.
    pub fn last_uses(&self) -> Vec<Option<usize>> {
        let mut last_uses = vec![None; self.buffers.len()];
        for (position, statement) in self.body.iter().enumerate() {
            walk(std::slice::from_ref(statement), &mut |nested| {
                nested.for_each_buffer(|id| last_uses[id.index()] = Some(position))
            });
        }
        last_uses
    }

    pub fn add_buffer(&mut self, buffer: Buffer) -> BufferId {
        let id = BufferId(u32::try_from(self.buffers.len()).expect("fewer than 2^32 buffers"));
        self.buffers.push(buffer);
        id
    }

    /// Records `buffer` as the next parameter.
    pub fn add_parameter(&mut self, buffer: Buffer) -> BufferId {
        let id = self.add_buffer(buffer);
        self.parameters.push(id);
        id
    }

    pub fn hints_of(&self, id: BufferId) -> Hints {
        self.hints.get(&id).copied().unwrap_or_default()
    }

    pub fn set_hints(&mut self, id: BufferId, hints: Hints) {
        if hints == Hints::default() {
            self.hints.remove(&id);
        } else {
            self.hints.insert(id, hints);
        }
    }

    /// The bytes of an HBM buffer, as one run. A pattern cannot be empty, and its counts have 32 bits.
    pub fn all_of(&self, id: BufferId) -> Access {
        let bytes = self[id].bytes().max(1);
        if let Ok(count) = u32::try_from(bytes) {
            return Access::new(id, 0, Pattern::row_major(DType::U8, &[count]));
        }
        // Only a prime number of bytes has no equal rows, and is rounded up.
        let fewest = bytes.div_ceil(u32::MAX.into());
        let rows = (fewest..=bytes.isqrt()).find(|&rows| bytes.is_multiple_of(rows)).unwrap_or(fewest);
        Access::new(id, 0, Pattern::row_major(DType::U8, &[rows as u32, bytes.div_ceil(rows) as u32]))
    }
}

impl Index<BufferId> for Function {
    type Output = Buffer;

    fn index(&self, id: BufferId) -> &Buffer {
        &self.buffers[id.index()]
    }
}

impl IndexMut<BufferId> for Function {
    fn index_mut(&mut self, id: BufferId) -> &mut Buffer {
        &mut self.buffers[id.index()]
    }
}

/// One step of a function.
///
/// A `condition` is one 32-bit word in SBUF or HBM, which every engine loads. It holds when the word is not zero.
#[derive(Clone, Debug, PartialEq)]
#[allow(clippy::large_enum_variant, reason = "most statements are instructions, so a box would only add to them")]
pub enum Statement {
    /// The buffer exists from here to the end of the enclosing body. In a loop, each trip has a fresh one.
    Alloc(BufferId),
    Instruction(Instruction<Access>, LocId),
    /// Runs `body` with `index` = 0, 1, .. `trips` - 1.
    For {
        index: IndexId,
        trips: u64,
        body: Vec<Statement>,
        location: LocId,
    },
    /// Runs `before`, leaves unless `condition` holds, runs `body`, and starts again.
    /// Buffers that `before` allocates are not visible in `body`.
    While {
        before: Vec<Statement>,
        condition: Access,
        body: Vec<Statement>,
        location: LocId,
    },
    If {
        condition: Access,
        then_body: Vec<Statement>,
        else_body: Vec<Statement>,
        location: LocId,
    },
    /// An argument has at least as many bytes as its parameter. Its shape and element type may differ.
    Call {
        callee: String,
        arguments: Vec<BufferId>,
        location: LocId,
    },
    /// Runs the `func.func` named `callee` on GpSimd, over whole HBM buffers: `inputs`, which it only reads, then
    /// `outputs`, which it may read and write. Arguments fit parameters as in a call.
    ScalarProgram {
        callee: String,
        inputs: Vec<BufferId>,
        outputs: Vec<BufferId>,
        location: LocId,
    },
}

impl Statement {
    /// An allocation has that of its buffer.
    pub fn location(&self) -> Option<LocId> {
        match *self {
            Self::Alloc(_) => None,
            Self::Instruction(_, location)
            | Self::For { location, .. }
            | Self::While { location, .. }
            | Self::If { location, .. }
            | Self::Call { location, .. }
            | Self::ScalarProgram { location, .. } => Some(location),
        }
    }

    /// Visits the buffers that it uses itself, and not through nested statements.
    pub fn for_each_buffer(&self, mut visit: impl FnMut(BufferId)) {
        match self {
            Self::Instruction(instruction, _) => instruction.for_each_operand(|_, access| visit(access.buffer)),
            Self::While { condition, .. } | Self::If { condition, .. } => visit(condition.buffer),
            Self::Call { arguments, .. } => arguments.iter().copied().for_each(visit),
            Self::ScalarProgram { inputs, outputs, .. } => inputs.iter().chain(outputs).copied().for_each(visit),
            Self::Alloc(_) | Self::For { .. } => {}
        }
    }

    pub fn for_each_buffer_mut(&mut self, mut visit: impl FnMut(&mut BufferId)) {
        match self {
            Self::Instruction(instruction, _) => {
                instruction.for_each_operand_mut(|_, access| visit(&mut access.buffer))
            }
            Self::While { condition, .. } | Self::If { condition, .. } => visit(&mut condition.buffer),
            Self::Call { arguments, .. } => arguments.iter_mut().for_each(visit),
            Self::ScalarProgram { inputs, outputs, .. } => inputs.iter_mut().chain(outputs).for_each(visit),
            Self::Alloc(_) | Self::For { .. } => {}
        }
    }

    /// The bodies nested directly in this statement, in the order in which they are written.
    pub fn bodies(&self) -> impl Iterator<Item = &Vec<Statement>> {
        let bodies = match self {
            Self::For { body, .. } => [Some(body), None],
            Self::While { before, body, .. } => [Some(before), Some(body)],
            Self::If { then_body, else_body, .. } => [Some(then_body), Some(else_body)],
            _ => [None, None],
        };
        bodies.into_iter().flatten()
    }

    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Vec<Statement>> {
        let bodies = match self {
            Self::For { body, .. } => [Some(body), None],
            Self::While { before, body, .. } => [Some(before), Some(body)],
            Self::If { then_body, else_body, .. } => [Some(then_body), Some(else_body)],
            _ => [None, None],
        };
        bodies.into_iter().flatten()
    }
}

/// Visits every statement of `body`, each before those nested in it.
pub fn walk<'a>(body: &'a [Statement], visit: &mut impl FnMut(&'a Statement)) {
    for statement in body {
        visit(statement);
        statement.bodies().for_each(|nested| walk(nested, visit));
    }
}

/// [`walk`], for changing them in place.
pub fn walk_mut(body: &mut [Statement], visit: &mut impl FnMut(&mut Statement)) {
    for statement in body {
        visit(statement);
        statement.bodies_mut().for_each(|nested| walk_mut(nested, visit));
    }
}

#[cfg(test)]
mod tests {
    use floe_isa::Space;

    use super::*;

    #[test]
    fn a_pattern_covers_a_buffer_whose_size_has_more_than_32_bits() {
        for shape in [[4, 1 << 30], [1 << 17, 1 << 17], [100_003, 65_537]] {
            let mut function = Function::default();
            let id = function.add_buffer(Buffer::new(Space::Hbm, DType::F32, &shape, LocId::default()));
            assert_eq!(function.all_of(id).pattern.bytes(), function[id].bytes());
        }
    }
}
