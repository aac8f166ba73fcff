//! Joins two neighbouring instructions that one can do the work of, and drops copies of a tile onto itself.
//!
//! A pair is joined only if the tile between them is in fp32, which is what the engines compute in, and nothing else
//! uses it. So no result changes. This runs on rolled kernels, where each pair is met once.

use floe_isa::{Activation, AluOp, DType, Engine, Instruction, Space, Target, TensorScalar, View, rules};
use floe_mlir::Pass;
use floe_walrus::model::{Access, Buffer, Function, Statement};

use super::{each_access, edit, rewrite_bodies};

pub static PASS: Pass =
    Pass::on_module("walrus-peephole", "Join neighbouring instructions, and drop idle copies", |op, _| {
        edit(op, |module, target, _| module.functions.iter_mut().for_each(|function| run(function, target)))
    });

fn run(function: &mut Function, target: &Target) {
    let mut mentions = vec![0; function.buffers.len()];
    each_access(&function.body, |access| mentions[access.buffer.index()] += 1);
    let peephole = Peephole { buffers: &function.buffers, mentions, target };
    rewrite_bodies(&mut function.body, &mut |body| peephole.rewrite(body));
}

struct Peephole<'a> {
    buffers: &'a [Buffer],
    /// For each buffer, how many operands name it.
    mentions: Vec<u32>,
    target: &'a Target,
}

impl Peephole<'_> {
    fn rewrite(&self, body: Vec<Statement>) -> Vec<Statement> {
        let mut rewritten: Vec<Statement> = Vec::with_capacity(body.len());
        for mut statement in body {
            if let Statement::Instruction(second, _) = &mut statement {
                if is_idle(second) {
                    continue;
                }
                if let Some(previous) =
                    rewritten.iter().rposition(|statement| !matches!(statement, Statement::Alloc(_)))
                    && let Statement::Instruction(first, _) = &rewritten[previous]
                    && let Some(joined) = self.join(first, second)
                {
                    *second = joined;
                    rewritten.remove(previous);
                }
            }
            rewritten.push(statement);
        }
        rewritten
    }

    fn join(&self, first: &Instruction<Access>, second: &Instruction<Access>) -> Option<Instruction<Access>> {
        let between = first.operands().first()?.0;
        let buffer = &self.buffers[between.buffer.index()];
        if between.pattern.dtype != DType::F32 || self.mentions[between.buffer.index()] != 2 || buffer.address.is_some()
        {
            return None;
        }
        let joined: Instruction<Access> = match (first, second) {
            (Instruction::TensorScalar(a), Instruction::TensorScalar(b))
                if b.data == *between && a.op1.or(b.op1).is_none() =>
            {
                let op1 = Some(b.op0);
                let operand1 = if b.op0.is_unary() { None } else { Some(b.operand0.clone()) };
                TensorScalar { dst: b.dst.clone(), op1, operand1, reverse1: b.reverse0, ..a.clone() }.into()
            }
            (Instruction::TensorScalar(a), Instruction::Activation(b)) if b.data == *between && b.scale.is_none() => {
                if a.op0 != AluOp::Multiply || a.op1.is_some() {
                    return None;
                }
                let scale = a.operand0.clone();
                Activation { data: a.data.clone(), scale: Some(scale), ..b.clone() }.into()
            }
            (_, Instruction::TensorCopy(copy)) if copy.src == *between && computes_in_fp32(first) => {
                let mut joined = first.clone();
                joined.for_each_operand_mut(|_, access| {
                    if access == between {
                        *access = copy.dst.clone();
                    }
                });
                joined
            }
            _ => return None,
        };
        Some(joined).filter(|joined| self.is_sound(joined))
    }

    /// Whether the hardware can run it, and it does not overwrite what it has yet to read.
    fn is_sound(&self, instruction: &Instruction<Access>) -> bool {
        let buffer = |access: &Access| &self.buffers[access.buffer.index()];
        let operands = instruction.operands();
        let dst = operands[0].0;
        let is_apart =
            |other: &Access| other.buffer != dst.buffer && buffer(other).address.and(buffer(dst).address).is_none();
        let views = instruction.map(|access| View {
            partition: buffer(access).first_partition + access.partition,
            ..View::unplaced(buffer(access).space, &access.pattern)
        });
        // PSUM's port is shared, and a longer instruction would hold it for longer.
        buffer(dst).space == Space::Sbuf
            && operands.iter().all(|&(other, _)| other == dst || is_apart(other))
            && rules::check(&views, self.target).is_ok()
    }
}

fn is_idle(instruction: &Instruction<Access>) -> bool {
    match instruction {
        Instruction::TensorCopy(copy) => copy.dst == copy.src,
        Instruction::DmaCopy(copy) => copy.dst == copy.src && instruction.indirection().is_none(),
        _ => false,
    }
}

/// Whether it rounds an fp32 result to the type of `dst`, as a copy would.
fn computes_in_fp32(instruction: &Instruction<Access>) -> bool {
    use Instruction::*;
    instruction.engine() != Engine::GpSimd
        && matches!(
            instruction,
            Activation(_) | TensorTensor(_) | TensorScalar(_) | ScalarTensorTensor(_) | Reciprocal(_)
        )
}
