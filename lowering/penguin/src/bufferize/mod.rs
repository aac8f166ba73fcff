//! Gives each tensor of a function a buffer in HBM.
//!
//! An update works in place when nothing else needs what it overwrites. A tensor that ends up as a result or as a
//! loop's next state is computed there directly. Otherwise a DMA copies it. A result may also take over the buffer
//! of an input that the caller has donated.

mod body;
mod collective;
mod copies;
mod donation;
mod liveness;

use floe_isa::{DType, DmaCopy, Pattern, RankId, Space};
use floe_mlir::{Attribute, Block, FuncOp, LocId, Op, Result, Value, bail};
use floe_module::{DONATED_INPUTS, HasOptLevel};
use floe_penguin::{AnyOp, EmptyOp, LoadOp};
use floe_walrus::model::{Access, Buffer, BufferId, Function, Role, Statement};
use itertools::izip;
use rustc_hash::FxHashMap;

use self::body::{Body, Yield};
pub use self::liveness::{destination, owner};
use self::liveness::{forwards_state, is_invariant};
use crate::ir::{ValueTable, buffer_for};
use crate::select::{Calls, Selector};

pub fn bufferize<'c>(source: FuncOp<'c>, table: &mut ValueTable<'c>, selector: &mut Selector) -> Result<Function> {
    let block = source.body_block();
    let location = table.locations.intern(source.location());
    let function = Function {
        name: source.symbol().into(),
        public: source.is_public(),
        opt_level: source.opt_level(),
        location,
        ..Function::default()
    };
    let mut lowering = Bufferizer { source, table, selector, function, buffers: FxHashMap::default(), location };
    for argument in block.arguments() {
        let input = lowering.function.add_parameter(buffer_for(argument, location)?.with_role(Role::Input));
        lowering.buffers.insert(argument, input);
    }
    let is_entry = FuncOp::entry(source.module()).is_ok_and(|entry| entry == source);
    let donated = if is_entry { DONATED_INPUTS.read(source.module())?.unwrap_or_default() } else { Vec::new() };
    let mut outputs = Vec::new();
    for (result, donor) in block.terminator().operands().zip(donation::donors(block, &donated)) {
        let buffer =
            lowering.function.add_parameter(Buffer { donor, ..buffer_for(result, location)?.with_role(Role::Output) });
        let occupant = donor.map(|position| block.argument(position));
        lowering.buffers.extend(occupant.map(|input| (input, buffer)));
        outputs.push(Yield { tensor: result, buffer, occupant });
    }
    let body = lowering.block(block, &outputs)?;
    Ok(Function { body, ..lowering.function })
}

struct Bufferizer<'a, 'c> {
    source: FuncOp<'c>,
    table: &'a mut ValueTable<'c>,
    selector: &'a mut Selector,
    function: Function,
    /// By owner.
    buffers: FxHashMap<Value<'c>, BufferId>,
    location: LocId,
}

impl<'c> Bufferizer<'_, 'c> {
    fn block(&mut self, block: Block<'c>, yields: &[Yield<'c>]) -> Result<Vec<Statement>> {
        self.block_then(block, yields, |_, _| Ok(())).map(|(statements, ())| statements)
    }

    /// Lowers a block. `finish` runs after its ops, and before the copies of what it yields.
    fn block_then<T>(
        &mut self,
        block: Block<'c>,
        yields: &[Yield<'c>],
        finish: impl FnOnce(&mut Self, &mut Body<'c>) -> Result<T>,
    ) -> Result<(Vec<Statement>, T)> {
        let mut body = Body::new(block, yields.iter().filter_map(|yielded| yielded.occupant).collect());
        for yielded in yields {
            body.hint_buffer(yielded);
        }
        for op in block.ops() {
            self.location = self.table.locations.intern(op.location());
            if op != block.terminator() {
                self.op(&mut body, op)?;
            }
        }
        let finished = finish(self, &mut body)?;

        // Copy the yielded tensors that were not computed in their buffers.
        let mut moves = Vec::new();
        for yielded in yields {
            let mut from = self.buffer(&mut body, yielded.tensor)?;
            // A loop that permutes its state would overwrite what it has yet to move.
            if yields.iter().any(|other| other.buffer == from && other.occupant.is_some()) && from != yielded.buffer {
                let aside = self.temporary(&mut body, yielded.tensor)?;
                self.copy(&mut body, from, aside);
                from = aside;
            }
            if EmptyOp::defining(owner(yielded.tensor)).is_none() {
                moves.push((from, yielded.buffer));
            }
        }
        for (from, to) in moves {
            self.copy(&mut body, from, to);
        }
        Ok((body.statements, finished))
    }

    fn op(&mut self, body: &mut Body<'c>, op: Op<'c>) -> Result<()> {
        let location = self.location;
        let statement = match (AnyOp::cast(op), op.name()) {
            // These are lowered where they are used.
            (Some(AnyOp::Reshape(_) | AnyOp::Empty(_) | AnyOp::Load(_)), _) | (_, "arith.constant") => return Ok(()),
            (Some(AnyOp::ScalarCall(call)), _) => Statement::ScalarProgram {
                callee: call.callee().into(),
                inputs: self.all_buffers(body, call.ins())?,
                outputs: self.results(body, op)?,
                location,
            },
            (Some(AnyOp::Collective(collective)), _) => {
                let buffers = [self.all_buffers(body, op.operands().collect())?, self.results(body, op)?];
                Statement::Instruction(collective::instruction(collective, &self.function, buffers)?, location)
            }
            (Some(AnyOp::RankId(_)), _) => {
                let word = Access::new(self.result(body, op, 0)?, 0, Pattern::row_major(DType::U32, &[1]));
                Statement::Instruction(RankId::new(word).into(), location)
            }
            _ if self.selector.is_needless_fill(op, self.table) => return self.results(body, op).map(drop),
            (Some(_), _) => {
                let calls = self.selector.select(op, self.source, self.table)?;
                return self.call(body, op, calls);
            }
            (_, "func.call") => {
                let callee = op.attribute("callee").and_then(Attribute::as_symbol).expect("a call has a callee");
                return self.call(body, op, Calls { callees: vec![callee.into()], operands: op.operands().collect() });
            }
            (_, "scf.if") => self.branch(body, op)?,
            (_, "scf.while") => self.repeat(body, op)?,
            _ if op.results().all(|result| !result.ty().is_tensor()) && op.is_pure() => return Ok(()),
            _ => bail!(op, "cannot be lowered to walrus"),
        };
        body.statements.push(statement);
        Ok(())
    }

    fn call(&mut self, body: &mut Body<'c>, op: Op<'c>, Calls { callees, operands }: Calls<'c>) -> Result<()> {
        let arguments = [self.all_buffers(body, operands)?, self.results(body, op)?].concat();
        let call = |callee| Statement::Call { callee, arguments: arguments.clone(), location: self.location };
        body.statements.extend(callees.into_iter().map(call));
        Ok(())
    }

    fn branch(&mut self, body: &mut Body<'c>, op: Op<'c>) -> Result<Statement> {
        let location = self.location;
        let condition = self.condition(body, op.operand(0))?;
        let results = self.results(body, op)?;
        let mut arm = |number: usize| {
            let Some(block) = op.region(number).first_block() else { return Ok(Vec::new()) };
            let yielded = |(tensor, &buffer)| Yield { tensor, buffer, occupant: None };
            self.block(block, &block.terminator().operands().zip(&results).map(yielded).collect::<Vec<_>>())
        };
        Ok(Statement::If { condition, then_body: arm(0)?, else_body: arm(1)?, location })
    }

    /// Lowers a loop. Its state has one set of buffers, which are also its results.
    fn repeat(&mut self, body: &mut Body<'c>, op: Op<'c>) -> Result<Statement> {
        if !forwards_state(op) {
            bail!(op, "must hand on the arguments of its first region unchanged");
        }
        let location = self.location;
        let test = op.region(0).block();
        let step = op.region(1).block();
        let mut yields = Vec::new();
        for (slot, tested, stepped) in
            izip!(0.., test.arguments(), step.arguments()).filter(|&(slot, ..)| !is_invariant(op, slot))
        {
            let buffer = self.result(body, op, slot)?;
            self.buffers.extend([(tested, buffer), (stepped, buffer)]);
            yields.push(Yield { tensor: step.terminator().operand(slot), buffer, occupant: Some(stepped) });
        }
        let (before, condition) =
            self.block_then(test, &[], |lowering, test| lowering.condition(test, test.block.terminator().operand(0)))?;
        Ok(Statement::While { before, condition, body: self.block(step, &yields)?, location })
    }

    /// Widens a boolean to the word that a branch tests.
    fn condition(&mut self, body: &mut Body<'c>, holds: Value<'c>) -> Result<Access> {
        let word = |buffer| Access::new(buffer, 0, Pattern::row_major(DType::I32, &[1]));
        let buffer = Buffer::new(Space::Hbm, DType::I32, &[1], self.location);
        if let Some(known) = holds.as_constant().and_then(Attribute::as_int) {
            let role = Role::Constant((known as i32).to_le_bytes().into());
            return Ok(word(self.function.add_buffer(buffer.with_role(role))));
        }
        let Some(load) = LoadOp::defining(holds).filter(|load| load.variables().is_empty()) else {
            return Err(holds
                .location()
                .error("a condition must be a constant, or loaded from a fixed place in a tensor"));
        };
        let position = floe_penguin::Index::flatten(&load.indices(), &load.tensor().ty().shape()).constant;
        let byte = Access::new(self.buffer(body, load.tensor())?, position, Pattern::row_major(DType::U8, &[1]));
        let buffer = self.function.add_buffer(buffer);
        body.statements.extend([
            Statement::Alloc(buffer),
            Statement::Instruction(DmaCopy::new(word(buffer), byte).into(), self.location),
        ]);
        Ok(word(buffer))
    }

    fn results(&mut self, body: &mut Body<'c>, op: Op<'c>) -> Result<Vec<BufferId>> {
        (0..op.result_count()).map(|position| self.result(body, op, position)).collect()
    }

    /// The buffer for a result. If the op updates a tensor, the buffer holds that tensor when the op starts.
    fn result(&mut self, body: &mut Body<'c>, op: Op<'c>, position: usize) -> Result<BufferId> {
        let result = op.result(position);
        let buffer = match (body.overwritten(op, position), body.buffer_hints.get(&result)) {
            (Some(dest), _) => self.buffers[&dest],
            (None, Some(&hinted)) => hinted,
            (None, None) => self.temporary(body, result)?,
        };
        if let Some(dest) = destination(op, position).filter(|&dest| EmptyOp::defining(owner(dest)).is_none()) {
            let from = self.buffer(body, dest)?;
            self.copy(body, from, buffer);
        }
        self.buffers.insert(result, buffer);
        Ok(buffer)
    }

    fn all_buffers(&mut self, body: &mut Body<'c>, tensors: Vec<Value<'c>>) -> Result<Vec<BufferId>> {
        tensors.into_iter().map(|tensor| self.buffer(body, tensor)).collect()
    }

    fn buffer(&mut self, body: &mut Body<'c>, tensor: Value<'c>) -> Result<BufferId> {
        let tensor = owner(tensor);
        if let Some(&buffer) = self.buffers.get(&tensor) {
            return Ok(buffer);
        }
        let Some(dense) = tensor.as_constant().and_then(Attribute::as_dense) else {
            return self.temporary(body, tensor);
        };
        let constant = buffer_for(tensor, self.table.locations.intern(tensor.location()))?;
        let buffer = self.function.add_buffer(constant.with_role(Role::Constant(dense.bytes().into())));
        self.buffers.insert(tensor, buffer);
        Ok(buffer)
    }

    fn temporary(&mut self, body: &mut Body<'c>, like: Value<'c>) -> Result<BufferId> {
        let buffer = self.function.add_buffer(buffer_for(like, self.location)?);
        body.statements.push(Statement::Alloc(buffer));
        Ok(buffer)
    }

    fn copy(&mut self, body: &mut Body<'c>, from: BufferId, to: BufferId) {
        let bytes = if from == to { 0 } else { self.function[to].bytes() };
        let share = copies::first_share(bytes, self.selector.machine.cores);
        let location = self.location;
        body.statements.extend(copies::transfers(from, to, 0..share, location));
        if share < bytes {
            let kernel = copies::on_second_core(&self.function[to], share..bytes, location);
            let callee = self.selector.add("copy", kernel, &[], self.source);
            body.statements.push(Statement::Call { callee, arguments: vec![from, to], location });
        }
    }
}
