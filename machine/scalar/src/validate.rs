//! Checks everything about bytecode that does not depend on data.
//!
//! The cost, the disassembler and the JIT rely on it: every register and buffer exists, every operand has the type
//! that its instruction needs, and blocks are balanced. Only the bounds of accesses are left for run time.

use anyhow::{Context, Result, anyhow, bail, ensure};

use crate::{Buffer, BufferId, Code, Conversion, Instruction, Register, Type};

/// Far deeper than any loop nest, and shallow enough for LLVM's recursive analyses.
const MAX_DEPTH: usize = 128;

/// Each register is a slot in the JIT's stack frame, which must fit in any thread's stack.
const MAX_REGISTERS: usize = 1 << 16;

pub fn check(code: &Code) -> Result<()> {
    let registers = code.registers.len();
    ensure!(registers <= MAX_REGISTERS, "invalid scalar program: {registers} registers, more than {MAX_REGISTERS}");
    ensure!(
        code.buffers.is_sorted_by_key(|buffer| buffer.writable),
        "invalid scalar program: a read-only buffer follows a writable one"
    );
    let mut validator = Validator { code, open: Vec::new() };
    for (position, &instruction) in code.instructions.iter().enumerate() {
        validator
            .check(instruction)
            .map_err(|fault| anyhow!("invalid scalar program: instruction {position}: {fault}"))?;
    }
    ensure!(validator.open.is_empty(), "invalid scalar program: {} blocks have no end", validator.open.len());
    Ok(())
}

#[derive(Clone, Copy, PartialEq)]
enum Block {
    For,
    Loop { can_exit: bool },
    Then,
    Else,
}

struct Validator<'a> {
    code: &'a Code,
    open: Vec<Block>,
}

impl Validator<'_> {
    fn check(&mut self, instruction: Instruction) -> Result<()> {
        match instruction {
            Instruction::Constant { dst, bits } => {
                let of = self.type_of(dst)?;
                ensure!(bits <= of.mask(), "{bits:#x} does not fit in {of}");
            }
            Instruction::Unary { op, dst, src } => self.operands(op.mnemonic(), op.takes_floats(), &[dst, src])?,
            Instruction::Binary { op, dst, lhs, rhs } => {
                self.operands(op.mnemonic(), op.takes_floats(), &[dst, lhs, rhs])?;
            }
            Instruction::Compare { predicate, dst, lhs, rhs } => {
                self.expect(dst, Type::I1)?;
                self.operands(predicate.mnemonic(), predicate.takes_floats(), &[lhs, rhs])?;
            }
            Instruction::Select { dst, condition, on_true, on_false } => {
                self.expect(condition, Type::I1)?;
                self.expect(on_true, self.type_of(dst)?)?;
                self.expect(on_false, self.type_of(dst)?)?;
            }
            Instruction::Convert { conversion, dst, src } => {
                let (to, from) = (self.type_of(dst)?, self.type_of(src)?);
                ensure!(conversion != Conversion::Bits || to.bits() == from.bits(), "{from} and {to} differ in width");
            }
            Instruction::Load { dst, buffer, index } => {
                self.access(dst, buffer, index)?;
            }
            Instruction::Store { src, buffer, index } => {
                ensure!(self.access(src, buffer, index)?.writable, "{buffer} is read-only");
            }
            Instruction::For { index, trips, parallel } => {
                let of = self.index_type(index)?;
                ensure!(trips <= of.mask(), "{index} is {of}, and cannot count {trips} trips");
                ensure!(!parallel || self.open.is_empty(), "a parallel loop is inside another block");
                self.enter(Block::For)?;
            }
            Instruction::Loop => self.enter(Block::Loop { can_exit: false })?,
            Instruction::While { condition } => {
                self.expect(condition, Type::I1)?;
                let Some(Block::Loop { can_exit }) = self.open.last_mut() else {
                    bail!("`while` is not directly inside a `loop`")
                };
                *can_exit = true;
            }
            Instruction::If { condition } => {
                self.expect(condition, Type::I1)?;
                self.enter(Block::Then)?;
            }
            Instruction::Else => {
                ensure!(self.open.pop() == Some(Block::Then), "`else` follows no `if`");
                self.enter(Block::Else)?;
            }
            Instruction::End => {
                let closed = self.open.pop().context("`end` closes no block")?;
                ensure!(closed != Block::Loop { can_exit: false }, "a `loop` has no `while`, so it never ends");
            }
            Instruction::CallHost { .. } => {
                ensure!(self.code.instructions.len() == 1, "a call of the host must be the whole program");
                let has = |writable| self.code.buffers.iter().any(|buffer| buffer.writable == writable);
                ensure!(has(false) && has(true), "a call of the host needs a token to read, and one to write");
            }
        }
        Ok(())
    }

    fn enter(&mut self, block: Block) -> Result<()> {
        ensure!(self.open.len() < MAX_DEPTH, "blocks nest more than {MAX_DEPTH} deep");
        self.open.push(block);
        Ok(())
    }

    fn type_of(&self, register: Register) -> Result<Type> {
        self.code.registers.get(register.0 as usize).copied().with_context(|| format!("there is no {register}"))
    }

    fn expect(&self, register: Register, expected: Type) -> Result<()> {
        let actual = self.type_of(register)?;
        ensure!(actual == expected, "{register} is {actual}, not {expected}");
        Ok(())
    }

    /// The registers have one type, of the kind that the operator takes.
    fn operands(&self, mnemonic: &str, takes_floats: bool, registers: &[Register]) -> Result<()> {
        let of = self.type_of(registers[0])?;
        ensure!(of.is_float() == takes_floats, "`{mnemonic}` does not apply to {of}");
        registers.iter().try_for_each(|&register| self.expect(register, of))
    }

    fn index_type(&self, index: Register) -> Result<Type> {
        let of = self.type_of(index)?;
        ensure!(matches!(of, Type::I32 | Type::I64), "the index {index} is {of}, not i32 or i64");
        Ok(of)
    }

    fn access(&self, value: Register, buffer: BufferId, index: Register) -> Result<Buffer> {
        self.type_of(value)?;
        self.index_type(index)?;
        self.code.buffers.get(buffer.0 as usize).copied().with_context(|| format!("there is no {buffer}"))
    }
}
