//! Translates a function in `scf`, `arith`, `math` and `memref` into bytecode.
//!
//! Each value gets a register of its own, and constants are set once, at the start. An `index` has 32 bits unless a
//! buffer or a constant needs more, because GpSimd is twenty times slower on 64.

mod arithmetic;
mod control;

use floe_mlir::{At, Block, FuncOp, Op, Result, Value, bail, ensure};
use floe_penguin::{HOST_FUNCTION, OUT};
use floe_scalar::{Binary, Buffer, BufferId, Code, Instruction, Program, Register, Type};
use indexmap::IndexMap;
use rustc_hash::FxHashMap;

/// The program that the callee of a `penguin.scalar_call` stands for. It has a buffer for each argument.
pub fn translate(function: FuncOp<'_>) -> Result<Program> {
    let Some(body) = function.body() else { bail!(function, "is called as a scalar program, but has no body") };
    ensure!(function.signature().1.is_empty(), function, "is a scalar program, so it must return nothing");
    let mut translator = Translator::new(if needs_wide_indices(function) { Type::I64 } else { Type::I32 });
    for (number, argument) in body.arguments().enumerate() {
        let ty = argument.ty();
        let row_major = || ty == floe_mlir::Type::memref(&ty.shape(), ty.element(), ty.memory_space());
        ensure!(
            ty.is_memref() && ty.is_static() && row_major() && !ty.element().is_index(),
            function,
            "is a scalar program, so it takes only static row-major memrefs of integers or floats, not {ty}"
        );
        let bytes = translator.type_of(argument)?.bytes().saturating_mul(ty.element_count() as u64);
        let writable = function.argument_attribute(number, OUT.name).is_some();
        translator.buffers.insert(argument, translator.code.add_buffer(Buffer { bytes, writable }));
    }
    if let Some(function) = HOST_FUNCTION.read(*function)? {
        translator.emit(Instruction::CallHost { function });
    }
    translator.block(body)?;
    ensure!(body.terminator().name() == "func.return", body.terminator(), "cannot be part of a scalar program");
    translator.finish(*function)
}

/// A program for one `arith` or `math` op, with a buffer of one element for each operand and then each result.
pub fn translate_scalar_op(op: Op<'_>) -> Result<Program> {
    let mut translator = Translator::new(Type::I64);
    let index = translator.constant(Type::I32, 0);
    for operand in op.operands() {
        let dst = translator.define(operand)?;
        let buffer =
            translator.code.add_buffer(Buffer { bytes: translator.type_of(operand)?.bytes(), writable: false });
        translator.emit(Instruction::Load { dst, buffer, index });
    }
    translator.arithmetic(op)?;
    for result in op.results() {
        let buffer = translator.code.add_buffer(Buffer { bytes: translator.type_of(result)?.bytes(), writable: true });
        translator.emit(Instruction::Store { src: translator.register(result), buffer, index });
    }
    translator.finish(op)
}

/// One bit is kept spare, for the sum of two indices.
fn needs_wide_indices(function: FuncOp<'_>) -> bool {
    let sizes = function.signature().0.into_iter().map(|ty| ty.element_count());
    let indices = function.walk().flat_map(Op::results).filter(|value| value.ty().is_index());
    sizes.chain(indices.filter_map(constant_integer)).any(|number| number.unsigned_abs() > 1 << 30)
}

fn constant_integer(value: Value<'_>) -> Option<i64> {
    value.as_constant()?.as_int()
}

struct Translator<'c> {
    code: Code,
    index_type: Type,
    registers: FxHashMap<Value<'c>, Register>,
    buffers: FxHashMap<Value<'c>, BufferId>,
    constants: IndexMap<(Type, u64), Register>,
}

impl<'c> Translator<'c> {
    fn new(index_type: Type) -> Self {
        let (registers, buffers) = Default::default();
        Self { code: Code::default(), index_type, registers, buffers, constants: IndexMap::new() }
    }

    fn finish(mut self, source: Op<'c>) -> Result<Program> {
        let constants = self.constants.iter().map(|(&(_, bits), &dst)| Instruction::Constant { dst, bits });
        self.code.instructions.splice(..0, constants);
        Program::new(self.code).at(source.location())
    }

    /// Translates all but the terminator, and gives the registers of its operands.
    fn block(&mut self, block: Block<'c>) -> Result<Vec<Register>> {
        let terminator = block.terminator();
        for op in block.ops() {
            let accessed = match op.name() {
                "memref.load" => Some(0),
                "memref.store" => Some(1),
                _ => None,
            };
            let values = op.operands().enumerate().filter(|&(number, _)| Some(number) != accessed);
            if let Some(ty) =
                values.map(|(_, value)| value).chain(op.results()).map(Value::ty).find(|ty| ty.bit_width().is_none())
            {
                bail!(op, "cannot work on {ty} in a scalar program");
            }
            match op.name() {
                _ if op == terminator => {}
                "memref.load" | "memref.store" => self.access(op)?,
                "scf.for" => self.for_loop(op)?,
                "scf.while" => self.while_loop(op)?,
                "scf.if" => self.branch(op)?,
                _ => self.arithmetic(op)?,
            }
        }
        Ok(self.operands(terminator))
    }

    fn access(&mut self, op: Op<'c>) -> Result<()> {
        let stored = (op.result_count() == 0).then(|| self.register(op.operand(0)));
        let mut operands = op.operands().skip(usize::from(stored.is_some()));
        let memref = operands.next().expect("an access has a memref");
        let mut position = None;
        for (index, extent) in operands.zip(memref.ty().shape()) {
            let index = self.register(index);
            position = Some(position.map_or(index, |outer| self.scale_and_add(outer, extent, index)));
        }
        let (buffer, index) = (self.buffers[&memref], position.unwrap_or_else(|| self.constant(self.index_type, 0)));
        let instruction = match stored {
            Some(src) => {
                let writable = self.code.buffers[buffer.0 as usize].writable;
                ensure!(writable, op, "writes an argument that is not marked `{OUT}`");
                Instruction::Store { src, buffer, index }
            }
            None => Instruction::Load { dst: self.define(op.result(0))?, buffer, index },
        };
        self.emit(instruction);
        Ok(())
    }

    /// The type of a scalar, or of a memref's elements.
    fn type_of(&self, value: Value<'c>) -> Result<Type> {
        let ty = value.ty().element().signless();
        if ty.is_index() {
            return Ok(self.index_type);
        }
        let name = ty.to_string();
        let known = Type::ALL.into_iter().find(|known| known.name() == name);
        known.ok_or_else(|| value.location().error(format!("a scalar program cannot compute in {name}")))
    }

    /// Gives a value a new register.
    fn define(&mut self, value: Value<'c>) -> Result<Register> {
        let register = self.code.add_register(self.type_of(value)?);
        self.registers.insert(value, register);
        Ok(register)
    }

    fn register(&self, value: Value<'c>) -> Register {
        self.registers[&value]
    }

    fn operands(&self, op: Op<'c>) -> Vec<Register> {
        op.operands().map(|operand| self.register(operand)).collect()
    }

    fn constant(&mut self, of: Type, bits: u64) -> Register {
        *self.constants.entry((of, bits & of.mask())).or_insert_with(|| self.code.add_register(of))
    }

    fn emit(&mut self, instruction: Instruction) {
        self.code.instructions.push(instruction);
    }

    /// Emits an instruction that sets a new register.
    fn compute(&mut self, of: Type, instruction: impl FnOnce(Register) -> Instruction) -> Register {
        let dst = self.code.add_register(of);
        self.emit(instruction(dst));
        dst
    }

    fn scale_and_add(&mut self, value: Register, factor: i64, addend: Register) -> Register {
        let factor = self.constant(self.code.type_of(value), factor as u64);
        let scaled = self.binary(Binary::MulI, value, factor);
        self.binary(Binary::AddI, scaled, addend)
    }
}
