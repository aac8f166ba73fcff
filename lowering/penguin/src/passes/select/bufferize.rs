//! Gives each tensor of a function a buffer in HBM.
//!
//! An update works in place when nothing else needs what it overwrites. A tensor that ends up as a result or as a
//! loop's next state is computed there directly. Otherwise a DMA copies it.

use floe_isa::{DType, DmaCopy, Pattern, Space};
use floe_mlir::{Attribute, Block, FuncOp, LocId, Op, Result, Value, bail};
use floe_module::HasOptLevel;
use floe_penguin::{AnyOp, EmptyOp, LoadOp};
use floe_walrus::model::{Access, Buffer, BufferId, Function, Role, Statement};
use itertools::izip;
use rustc_hash::FxHashMap;

use super::copies;
use super::kernels::Kernels;
use super::lives::{Lives, destination, forwards_state, is_invariant, owner};
use crate::ir::Names;

pub fn bufferize<'c>(source: FuncOp<'c>, names: &mut Names<'c>, kernels: &mut Kernels) -> Result<Function> {
    let (block, location) = (source.body_block(), names.locations.intern(source.location()));
    let function = Function {
        name: source.symbol().into(),
        public: source.is_public(),
        opt_level: source.opt_level(),
        location,
        ..Function::default()
    };
    let mut lowering = Bufferizer { source, names, kernels, function, buffers: FxHashMap::default(), location };
    for argument in block.arguments() {
        let input = lowering.function.add_parameter(buffer_for(argument, location)?.with_role(Role::Input));
        lowering.buffers.insert(argument, input);
    }
    let mut outputs = Vec::new();
    for result in block.terminator().operands() {
        let buffer = lowering.function.add_parameter(buffer_for(result, location)?.with_role(Role::Output));
        outputs.push(Delivery { tensor: result, buffer, occupant: None });
    }
    let body = lowering.block(block, false, &outputs)?;
    Ok(Function { body, ..lowering.function })
}

pub fn buffer_for(tensor: Value<'_>, location: LocId) -> Result<Buffer> {
    let ty = tensor.ty();
    let element = floe_instruction::element_of(ty.element()).filter(|_| ty.is_tensor() && ty.is_static());
    let element = element.ok_or_else(|| tensor.location().error(format!("no buffer can hold a value of type {ty}")))?;
    Ok(Buffer::new(
        Space::Hbm,
        element,
        &ty.shape().into_iter().map(|extent| extent as u64).collect::<Vec<_>>(),
        location,
    ))
}

/// When a block ends, `tensor` must be in `buffer`.
struct Delivery<'c> {
    tensor: Value<'c>,
    buffer: BufferId,
    /// What the buffer holds when the block starts.
    occupant: Option<Value<'c>>,
}

struct Bufferizer<'a, 'c> {
    source: FuncOp<'c>,
    names: &'a mut Names<'c>,
    kernels: &'a mut Kernels,
    function: Function,
    /// By owner.
    buffers: FxHashMap<Value<'c>, BufferId>,
    location: LocId,
}

/// The block that is being lowered.
struct Body<'c> {
    block: Block<'c>,
    owns_arguments: bool,
    lives: Lives<'c>,
    /// The results that are to be computed in a given buffer.
    wishes: FxHashMap<Value<'c>, BufferId>,
    statements: Vec<Statement>,
}

impl<'c> Body<'c> {
    /// The tensor that the result of `op` at `position` overwrites in place.
    fn overwritten(&self, op: Op<'c>, position: usize) -> Option<Value<'c>> {
        let dest = owner(destination(op, position)?);
        let is_owned = match dest.defining_op() {
            Some(source) => {
                source.block() == Some(self.block) && dest.as_constant().is_none() && EmptyOp::cast(source).is_none()
            }
            None => self.owns_arguments && dest.as_argument().is_some_and(|(block, _)| block == self.block),
        };
        (is_owned && self.lives.ends_at(dest, op)).then_some(dest)
    }

    /// The result that takes over the buffer of `tensor`, by overwriting it in place.
    fn heir(&self, tensor: Value<'c>) -> Option<Value<'c>> {
        let op = self.lives.last_user(tensor)?;
        (0..op.result_count())
            .find(|&position| self.overwritten(op, position) == Some(tensor))
            .map(|position| op.result(position))
    }

    /// Asks for the chain of updates that makes a delivery to start in its buffer.
    fn wish(&mut self, delivery: &Delivery<'c>) {
        let earlier = |tensor: &Value<'c>| {
            tensor
                .as_result()
                .filter(|found| found.0.block() == Some(self.block))
                .and_then(|(op, position)| self.overwritten(op, position))
        };
        let start = std::iter::successors(Some(owner(delivery.tensor)), earlier).last().expect("the chain has a start");
        if let Some(op) = start.defining_op().filter(|op| op.block() == Some(self.block))
            && std::iter::successors(delivery.occupant, |&held| self.heir(held))
                .all(|held| self.lives.ends_before(held, op))
        {
            self.wishes.entry(start).or_insert(delivery.buffer);
        }
    }
}

impl<'c> Bufferizer<'_, 'c> {
    fn block(&mut self, block: Block<'c>, owns_arguments: bool, deliveries: &[Delivery<'c>]) -> Result<Vec<Statement>> {
        self.block_then(block, owns_arguments, deliveries, |_, _| Ok(())).map(|done| done.0)
    }

    /// `finish` runs after the block's ops, and before its deliveries.
    fn block_then<T>(
        &mut self,
        block: Block<'c>,
        owns_arguments: bool,
        deliveries: &[Delivery<'c>],
        finish: impl FnOnce(&mut Self, &mut Body<'c>) -> Result<T>,
    ) -> Result<(Vec<Statement>, T)> {
        let mut body = Body {
            block,
            owns_arguments,
            lives: Lives::of(block),
            wishes: FxHashMap::default(),
            statements: Vec::new(),
        };
        deliveries.iter().for_each(|delivery| body.wish(delivery));
        for op in block.ops() {
            self.location = self.names.locations.intern(op.location());
            if op != block.terminator() {
                self.op(&mut body, op)?;
            }
        }
        let finished = finish(self, &mut body)?;

        let mut moves = Vec::new();
        for delivery in deliveries {
            let mut from = self.buffer(&mut body, delivery.tensor)?;
            // A loop that permutes its state would overwrite what it has yet to move.
            if deliveries.iter().any(|other| other.buffer == from && other.occupant.is_some())
                && from != delivery.buffer
            {
                let aside = self.temporary(&mut body, delivery.tensor)?;
                self.copy(&mut body, from, aside);
                from = aside;
            }
            moves.extend(EmptyOp::defining(owner(delivery.tensor)).is_none().then_some((from, delivery.buffer)));
        }
        moves.into_iter().for_each(|(from, to)| self.copy(&mut body, from, to));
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
            (Some(_), _) => {
                let (callees, operands) = self.kernels.callees(op, self.source, self.names)?;
                return self.call(body, op, callees, operands);
            }
            (_, "func.call") => {
                let callee = op.attribute("callee").and_then(Attribute::as_symbol).expect("a call has a callee");
                return self.call(body, op, vec![callee.into()], op.operands().collect());
            }
            (_, "scf.if") => self.branch(body, op)?,
            (_, "scf.while") => self.repeat(body, op)?,
            _ if op.results().all(|result| !result.ty().is_tensor()) && op.is_pure() => return Ok(()),
            _ => bail!(op, "cannot be lowered to walrus"),
        };
        body.statements.push(statement);
        Ok(())
    }

    fn call(&mut self, body: &mut Body<'c>, op: Op<'c>, callees: Vec<String>, operands: Vec<Value<'c>>) -> Result<()> {
        let arguments = [self.all_buffers(body, operands)?, self.results(body, op)?].concat();
        let call = |callee| Statement::Call { callee, arguments: arguments.clone(), location: self.location };
        body.statements.extend(callees.into_iter().map(call));
        Ok(())
    }

    fn branch(&mut self, body: &mut Body<'c>, op: Op<'c>) -> Result<Statement> {
        let (location, condition, results) =
            (self.location, self.condition(body, op.operand(0))?, self.results(body, op)?);
        let mut arm = |number: usize| {
            let Some(block) = op.region(number).first_block() else { return Ok(Vec::new()) };
            let delivery = |(tensor, &buffer)| Delivery { tensor, buffer, occupant: None };
            self.block(block, false, &block.terminator().operands().zip(&results).map(delivery).collect::<Vec<_>>())
        };
        Ok(Statement::If { condition, then_body: arm(0)?, else_body: arm(1)?, location })
    }

    /// The state has one set of buffers, which are also the loop's results.
    fn repeat(&mut self, body: &mut Body<'c>, op: Op<'c>) -> Result<Statement> {
        if !forwards_state(op) {
            bail!(op, "must hand on the arguments of its first region unchanged");
        }
        let (location, test, step) = (self.location, op.region(0).block(), op.region(1).block());
        let mut deliveries = Vec::new();
        for (slot, tested, stepped) in
            izip!(0.., test.arguments(), step.arguments()).filter(|found| !is_invariant(op, found.0))
        {
            let buffer = self.result(body, op, slot)?;
            self.buffers.extend([(tested, buffer), (stepped, buffer)]);
            deliveries.push(Delivery { tensor: step.terminator().operand(slot), buffer, occupant: Some(stepped) });
        }
        let (before, condition) = self.block_then(test, false, &[], |lowering, test| {
            lowering.condition(test, test.block.terminator().operand(0))
        })?;
        Ok(Statement::While { before, condition, body: self.block(step, true, &deliveries)?, location })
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

    /// The buffer for a result. If the op only changes a tensor, that tensor is in it.
    fn result(&mut self, body: &mut Body<'c>, op: Op<'c>, position: usize) -> Result<BufferId> {
        let result = op.result(position);
        let buffer = match (body.overwritten(op, position), body.wishes.get(&result)) {
            (Some(dest), _) => self.buffers[&dest],
            (None, Some(&wished)) => wished,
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
        let constant = buffer_for(tensor, self.names.locations.intern(tensor.location()))?;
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
        let (share, location) = (copies::first_share(bytes, self.kernels.machine.cores), self.location);
        body.statements.extend(copies::transfers(from, to, 0..share, location));
        if share < bytes {
            let kernel = copies::on_second_core(&self.function[to], share..bytes, location);
            let callee = self.kernels.add("copy", kernel, &[], self.source);
            body.statements.push(Statement::Call { callee, arguments: vec![from, to], location });
        }
    }
}
