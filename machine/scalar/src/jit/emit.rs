//! Bytecode to LLVM IR: registers, memory and control flow.
//!
//! Each register is a stack slot that holds its bits as an integer, floats too, so moving data never alters it.

use anyhow::Result;
use inkwell::basic_block::BasicBlock;
use inkwell::builder::{Builder, BuilderError};
use inkwell::context::Context;
use inkwell::module::Module;
use inkwell::types::IntType;
use inkwell::values::{BasicValue, FunctionValue, IntValue, PointerValue};
use inkwell::{AddressSpace, IntPredicate};

use super::arithmetic::{Arithmetic, Scalar};
use crate::{BufferId, Code, Conversion, Instruction, Register, Type};

/// The name of a module's function at this position.
pub fn entry(number: usize) -> String {
    format!("scalar_program{number}")
}

/// A function for each of `codes`, which must be valid.
pub fn module<'a, 'c>(context: &'c Context, codes: impl Iterator<Item = &'a Code>) -> Result<Module<'c>> {
    let module = context.create_module("scalar_programs");
    let builder = context.create_builder();
    for (number, code) in codes.enumerate() {
        let mut emitter =
            Emitter::begin(Arithmetic { context, module: &module, builder: &builder }, code, &entry(number))?;
        for (position, &instruction) in code.instructions.iter().enumerate() {
            emitter.emit(position, instruction)?;
        }
        builder.build_return(Some(&context.i64_type().const_zero()))?;
    }
    module.verify().expect("validated bytecode gives valid LLVM IR");
    Ok(module)
}

/// A block of the bytecode that has not ended yet.
struct Open<'c> {
    /// Where its `End` jumps to.
    next: BasicBlock<'c>,
    /// Where the code after it goes: after an `Else`, or after an `End`.
    after: BasicBlock<'c>,
    /// An `If` with no `Else` so far, whose `after` must still be joined to `next`.
    lacks_else: bool,
}

struct Emitter<'a, 'c> {
    arithmetic: Arithmetic<'a, 'c>,
    builder: &'a Builder<'c>,
    code: &'a Code,
    function: FunctionValue<'c>,
    slots: Vec<PointerValue<'c>>,
    buffers: Vec<PointerValue<'c>>,
    open: Vec<Open<'c>>,
}

impl<'a, 'c> Emitter<'a, 'c> {
    fn begin(arithmetic: Arithmetic<'a, 'c>, code: &'a Code, name: &str) -> Result<Self, BuilderError> {
        let Arithmetic { context, module, builder } = arithmetic;
        let pointer = context.ptr_type(AddressSpace::default());
        let function = module.add_function(name, context.i64_type().fn_type(&[pointer.into(); 3], false), None);
        // A frame with very many registers must not step over the stack's guard page.
        let probe = context.create_string_attribute("probe-stack", "inline-asm");
        function.add_attribute(inkwell::attributes::AttributeLoc::Function, probe);
        builder.position_at_end(context.append_basic_block(function, ""));

        let mut emitter = Self { arithmetic, builder, code, function, slots: vec![], buffers: vec![], open: vec![] };
        for &of in &code.registers {
            let slot = builder.build_alloca(arithmetic.bits_type(of), "")?;
            builder.build_store(slot, arithmetic.bits_type(of).const_zero())?;
            emitter.slots.push(slot);
        }
        for number in 0..code.buffers.len() as u64 {
            let offset = emitter.word().const_int(number, false);
            // SAFETY: the caller passes an address for each buffer.
            let entry = unsafe { builder.build_gep(pointer, emitter.parameter(0), &[offset], "")? };
            emitter.buffers.push(builder.build_load(pointer, entry, "")?.into_pointer_value());
        }
        Ok(emitter)
    }

    fn emit(&mut self, position: usize, instruction: Instruction) -> Result<(), BuilderError> {
        let (arithmetic, builder) = (self.arithmetic, self.builder);
        match instruction {
            Instruction::Constant { dst, bits } => {
                self.write(dst, arithmetic.bits_type(self.code.type_of(dst)).const_int(bits, false))
            }
            Instruction::Unary { op, dst, src } => self.write(dst, arithmetic.unary(op, self.read(src)?)?),
            Instruction::Binary { op, dst, lhs, rhs } => {
                self.write(dst, arithmetic.binary(op, self.read(lhs)?, self.read(rhs)?)?)
            }
            Instruction::Compare { predicate, dst, lhs, rhs } => {
                self.write(dst, arithmetic.compare(predicate, self.read(lhs)?, self.read(rhs)?)?)
            }
            Instruction::Select { dst, condition, on_true, on_false } => {
                let (on_true, on_false) = (self.read(on_true)?.bits, self.read(on_false)?.bits);
                self.write(dst, arithmetic.select(self.read(condition)?.bits, on_true, on_false)?)
            }
            Instruction::Convert { conversion, dst, src } => {
                self.write(dst, arithmetic.convert(conversion, self.read(src)?, self.code.type_of(dst))?)
            }
            Instruction::Load { dst, buffer, index } => {
                let of = self.code.type_of(dst);
                let loaded =
                    builder.build_load(self.memory_type(of), self.element(position, buffer, index, of)?, "")?;
                unaligned(loaded.as_instruction_value());
                let bits = loaded.into_int_value();
                self.write(dst, if of == Type::I1 { arithmetic.is_nonzero(bits)? } else { bits })
            }
            Instruction::Store { src, buffer, index } => {
                let Scalar { of, bits } = self.read(src)?;
                let bits = builder.build_int_cast_sign_flag(bits, self.memory_type(of), false, "")?;
                unaligned(Some(builder.build_store(self.element(position, buffer, index, of)?, bits)?));
                Ok(())
            }
            Instruction::For { index, trips, .. } => {
                self.spend(position, trips)?;
                self.open_for(index, trips)
            }
            Instruction::Loop => {
                let (head, after) = (self.block(), self.block());
                self.open.push(Open { next: head, after, lacks_else: false });
                self.jump(head, head)?;
                self.spend(position, 1)
            }
            Instruction::While { condition } => {
                let exit = self.open.last().expect("a valid `while` is in a loop").after;
                self.continue_if(self.read(condition)?.bits, exit)
            }
            Instruction::If { condition } => {
                let (otherwise, join) = (self.block(), self.block());
                self.open.push(Open { next: join, after: otherwise, lacks_else: true });
                self.continue_if(self.read(condition)?.bits, otherwise)
            }
            Instruction::Else => {
                let Open { next: join, after, .. } = self.open.pop().expect("a valid `else` follows an `if`");
                self.open.push(Open { next: join, after: join, lacks_else: false });
                self.jump(join, after)
            }
            Instruction::End => {
                let Open { next, after, lacks_else } = self.open.pop().expect("a valid `end` closes a block");
                self.jump(next, after)?;
                if lacks_else { self.jump(next, next) } else { Ok(()) }
            }
            Instruction::CallHost { .. } => unreachable!("a call of the host is never compiled"),
        }
    }

    /// The count is apart from `index`, so a body that assigns the register cannot change the trips.
    fn open_for(&mut self, index: Register, trips: u64) -> Result<(), BuilderError> {
        let builder = self.builder;
        let counter = self.arithmetic.bits_type(self.code.type_of(index));
        let before = builder.get_insert_block().expect("the builder is in a block");
        let (head, latch, after) = (self.block(), self.block(), self.block());
        self.jump(head, head)?;
        let phi = builder.build_phi(counter, "")?;
        let count = phi.as_basic_value().into_int_value();

        builder.position_at_end(latch);
        let next = builder.build_int_nuw_add(count, counter.const_int(1, false), "")?;
        phi.add_incoming(&[(&counter.const_zero(), before), (&next, latch)]);
        self.jump(head, head)?;

        self.open.push(Open { next: latch, after, lacks_else: false });
        let more = builder.build_int_compare(IntPredicate::ULT, count, counter.const_int(trips, false), "")?;
        self.continue_if(more, after)?;
        self.write(index, count)
    }

    /// The address of an element. If it is out of bounds, the program returns instead.
    fn element(
        &self,
        position: usize,
        buffer: BufferId,
        index: Register,
        of: Type,
    ) -> Result<PointerValue<'c>, BuilderError> {
        let builder = self.builder;
        let index = self.arithmetic.convert(Conversion::Unsigned, self.read(index)?, Type::I64)?;
        let elements = self.word().const_int(self.code.buffers[buffer.0 as usize].bytes / of.bytes(), false);
        self.stop_unless(builder.build_int_compare(IntPredicate::ULT, index, elements, "")?, position, index)?;
        // SAFETY: this code is reached only with an index inside the buffer.
        unsafe { builder.build_gep(self.memory_type(of), self.buffers[buffer.0 as usize], &[index], "") }
    }

    /// Takes a loop's trips from those that are left. If there are too few, the program returns instead.
    fn spend(&self, position: usize, trips: u64) -> Result<(), BuilderError> {
        let (builder, trips) = (self.builder, self.word().const_int(trips, false));
        let left = builder.build_load(self.word(), self.parameter(2), "")?.into_int_value();
        self.stop_unless(builder.build_int_compare(IntPredicate::ULE, trips, left, "")?, position, trips)?;
        builder.build_store(self.parameter(2), builder.build_int_sub(left, trips, "")?).map(drop)
    }

    fn stop_unless(&self, holds: IntValue<'c>, position: usize, culprit: IntValue<'c>) -> Result<(), BuilderError> {
        let (builder, next, stop) = (self.builder, self.block(), self.block());
        builder.build_conditional_branch(holds, next, stop)?;
        builder.position_at_end(stop);
        builder.build_store(self.parameter(1), culprit)?;
        builder.build_return(Some(&self.word().const_int(position as u64 + 1, false)))?;
        builder.position_at_end(next);
        Ok(())
    }

    fn read(&self, register: Register) -> Result<Scalar<'c>, BuilderError> {
        let of = self.code.type_of(register);
        let bits = self.builder.build_load(self.arithmetic.bits_type(of), self.slots[register.0 as usize], "")?;
        Ok(Scalar { of, bits: bits.into_int_value() })
    }

    fn write(&self, register: Register, bits: IntValue<'c>) -> Result<(), BuilderError> {
        self.builder.build_store(self.slots[register.0 as usize], bits).map(drop)
    }

    fn block(&self) -> BasicBlock<'c> {
        self.arithmetic.context.append_basic_block(self.function, "")
    }

    /// Ends the current block with a jump to `target`, and goes on emitting in `resume`.
    fn jump(&self, target: BasicBlock<'c>, resume: BasicBlock<'c>) -> Result<(), BuilderError> {
        self.builder.build_unconditional_branch(target)?;
        self.builder.position_at_end(resume);
        Ok(())
    }

    fn continue_if(&self, condition: IntValue<'c>, otherwise: BasicBlock<'c>) -> Result<(), BuilderError> {
        let next = self.block();
        self.builder.build_conditional_branch(condition, next, otherwise)?;
        self.builder.position_at_end(next);
        Ok(())
    }

    fn parameter(&self, number: u32) -> PointerValue<'c> {
        self.function.get_nth_param(number).expect("the entry has three parameters").into_pointer_value()
    }

    fn word(&self) -> IntType<'c> {
        self.arithmetic.bits_type(Type::I64)
    }

    fn memory_type(&self, of: Type) -> IntType<'c> {
        self.arithmetic.bits_type(if of == Type::I1 { Type::I8 } else { of })
    }
}

/// A buffer may start at any byte.
fn unaligned(access: Option<inkwell::values::InstructionValue<'_>>) {
    access.and_then(|access| access.set_alignment(1).ok()).expect("a load or a store has an alignment");
}
