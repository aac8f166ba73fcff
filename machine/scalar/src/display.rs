//! The disassembly of a scalar program: its buffers, then one instruction a line, indented by block.

use std::fmt::{self, Display, Formatter};

use crate::{BufferId, Code, Instruction, Program, Register};

impl Display for Register {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "r{}", self.0)
    }
}

impl Display for BufferId {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "buffer{}", self.0)
    }
}

impl Display for Program {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        for (id, buffer) in (0..).map(BufferId).zip(self.buffers()) {
            writeln!(f, "{} {id}: {} bytes", if buffer.writable { "out" } else { "in" }, buffer.bytes)?;
        }
        let mut depth = 0;
        for &instruction in &self.code().instructions {
            use Instruction::{Else, End, For, If, Loop};
            depth -= usize::from(matches!(instruction, Else | End));
            write!(f, "{:1$}", "", 2 * depth)?;
            write_line(f, self.code(), instruction)?;
            depth += usize::from(matches!(instruction, For { .. } | Loop | If { .. } | Else));
        }
        Ok(())
    }
}

fn write_line(f: &mut Formatter<'_>, code: &Code, instruction: Instruction) -> fmt::Result {
    let mut assign = |dst: Register, value: fmt::Arguments<'_>| writeln!(f, "{dst}: {} = {value}", code.type_of(dst));
    match instruction {
        Instruction::Constant { dst, bits } if code.type_of(dst).is_float() => assign(dst, format_args!("{bits:#x}")),
        Instruction::Constant { dst, bits } => assign(dst, format_args!("{bits}")),
        Instruction::Unary { op, dst, src } => assign(dst, format_args!("{} {src}", op.mnemonic())),
        Instruction::Binary { op, dst, lhs, rhs } => assign(dst, format_args!("{} {lhs}, {rhs}", op.mnemonic())),
        Instruction::Compare { predicate, dst, lhs, rhs } => {
            assign(dst, format_args!("compare {} {lhs}, {rhs}", predicate.mnemonic()))
        }
        Instruction::Select { dst, condition, on_true, on_false } => {
            assign(dst, format_args!("select {condition}, {on_true}, {on_false}"))
        }
        Instruction::Convert { conversion, dst, src } => assign(dst, format_args!("{} {src}", conversion.mnemonic())),
        Instruction::Load { dst, buffer, index } => assign(dst, format_args!("{buffer}[{index}]")),
        Instruction::Store { src, buffer, index } => writeln!(f, "{buffer}[{index}] = {src}"),
        Instruction::For { index, trips, parallel } => {
            writeln!(f, "{}for {index} < {trips}", if parallel { "parallel " } else { "" })
        }
        Instruction::Loop => writeln!(f, "loop"),
        Instruction::While { condition } => writeln!(f, "while {condition}"),
        Instruction::If { condition } => writeln!(f, "if {condition}"),
        Instruction::Else => writeln!(f, "else"),
        Instruction::End => writeln!(f, "end"),
        Instruction::CallHost { function } => writeln!(f, "call_host {function}"),
    }
}
