//! Interprets what is left around the scalar programs: calls, control flow, and tensors that are only passed on.
//!
//! The devices go in step, op by op. Where they part ways, those of one arm go first.

use std::collections::hash_map::Entry;
use std::rc::Rc;

use floe_mlir::{At, Attribute, Block, FuncOp, Op, Result, Type, Value, bail, ensure};
use floe_penguin::{AnyOp, Index, LoadOp, ScalarCallOp};
use floe_scalar::{Compiled, Program, TRIPS_PER_INSTRUCTION};
use floe_scalar_passes::{translate, translate_scalar_op};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Externals;
use crate::collective::exchange;
use crate::lifetimes::{Step, steps};

/// A tensor or a scalar. Writing one that is shared copies it first.
pub type Bytes = Rc<Vec<u8>>;

/// Some devices in their order, each with its own operands or results.
pub type Each = Vec<(usize, Vec<Bytes>)>;

pub struct Interpreter<'c> {
    functions: FxHashMap<&'c str, FuncOp<'c>>,
    externals: Option<&'c dyn Externals>,
    /// The functions being run. None recurses, so a value has one meaning at a time.
    running: Vec<FuncOp<'c>>,
    values: FxHashMap<(usize, Value<'c>), Bytes>,
    steps: FxHashMap<Block<'c>, Rc<[Step<'c>]>>,
    code_by_op: FxHashMap<Op<'c>, Rc<Compiled>>,
    /// The layers of a model repeat its programs, and each is compiled once.
    code_by_program: FxHashMap<Program, Rc<Compiled>>,
    most_ops: u64,
    ops_run: u64,
    /// For the scalar programs that may never end. The others take as long as their tensors are large.
    trips_left: u64,
}

impl<'c> Interpreter<'c> {
    pub fn new(module: Op<'c>, most_ops: u64, externals: Option<&'c dyn Externals>) -> Self {
        let functions = FuncOp::all(module).map(|function| (function.symbol(), function)).collect();
        let (running, values, steps, code_by_op, code_by_program) = Default::default();
        let trips_left = most_ops.saturating_mul(TRIPS_PER_INSTRUCTION);
        Self {
            functions,
            externals,
            running,
            values,
            steps,
            code_by_op,
            code_by_program,
            most_ops,
            ops_run: 0,
            trips_left,
        }
    }

    /// Compiles the module's scalar programs at once, which is quicker than one by one. One that cannot be translated
    /// is reported if it comes to run.
    pub fn precompile(&mut self, module: Op<'c>) -> Result<()> {
        let calls = module.walk().filter_map(ScalarCallOp::cast);
        let programs: Vec<(Op, Program)> =
            calls.filter_map(|call| Some((*call, translate(self.functions[call.callee()]).ok()?))).collect();
        let distinct: FxHashSet<&Program> = programs.iter().map(|(_, program)| program).collect();
        let compiled = Compiled::all(distinct).at(module.location())?;
        self.code_by_program.extend(compiled.into_iter().map(|code| (code.program().clone(), code.into())));
        self.code_by_op.extend(programs.iter().map(|(op, program)| (*op, self.code_by_program[program].clone())));
        Ok(())
    }

    pub fn call(&mut self, function: FuncOp<'c>, arguments: Each) -> Result<Each> {
        let Some(body) = function.body() else {
            let Some(externals) = self.externals else { bail!(function, "is called, but has no body") };
            let on_one = |(device, own): (usize, Vec<Bytes>)| {
                let inputs: Vec<_> = own.iter().map(|bytes| bytes.as_slice()).collect();
                Ok((device, externals.call(function, &inputs)?.into_iter().map(Rc::new).collect()))
            };
            return arguments.into_iter().map(on_one).collect();
        };
        ensure!(!self.running.contains(&function), function, "calls itself, and recursion is not supported");
        self.running.push(function);
        let results = self.block(body, arguments);
        self.running.pop();
        results
    }

    /// Gives the operands of the block's terminator.
    fn block(&mut self, block: Block<'c>, arguments: Each) -> Result<Each> {
        let devices = Vec::from_iter(arguments.iter().map(|&(device, _)| device));
        self.remember(block.arguments(), arguments);
        let steps = self.steps.entry(block).or_insert_with(|| steps(block).into()).clone();
        self.ops_run += steps.len() as u64;
        let (terminator, steps) = steps.split_last().expect("a block has a terminator");
        for step in steps {
            let operands = self.take_operands(step, &devices);
            let results = self.op(step.op, operands)?;
            self.remember(step.op.results(), results);
            self.forget(&step.dead_after, &devices);
        }
        Ok(self.take_operands(terminator, &devices))
    }

    fn remember(&mut self, values: impl Iterator<Item = Value<'c>> + Clone, each: Each) {
        for (device, own) in each {
            let used = values.clone().zip(own).filter(|(value, _)| value.has_uses());
            self.values.extend(used.map(|(value, bytes)| ((device, value), bytes)));
        }
    }

    fn take_operands(&mut self, step: &Step<'c>, devices: &[usize]) -> Each {
        let own = |device| step.op.operands().map(|operand| self.values[&(device, operand)].clone()).collect();
        let operands = devices.iter().map(|&device| (device, own(device))).collect();
        self.forget(&step.dead_before, devices);
        operands
    }

    fn forget(&mut self, values: &[Value<'c>], devices: &[usize]) {
        for &value in values {
            devices.iter().for_each(|&device| drop(self.values.remove(&(device, value))));
        }
    }

    fn op(&mut self, op: Op<'c>, operands: Each) -> Result<Each> {
        match (AnyOp::cast(op), op.name()) {
            (Some(AnyOp::Collective(collective)), _) => exchange(collective, &operands),
            (_, "func.call") => {
                let callee = op.attribute("callee").and_then(Attribute::as_symbol).expect("a call has a callee");
                self.call(self.functions[callee], operands)
            }
            (_, "scf.if") => self.branch(op, operands),
            (_, "scf.while") => self.while_loop(op, operands),
            _ => operands.into_iter().map(|(device, own)| Ok((device, self.on_one(op, device, own)?))).collect(),
        }
    }

    fn on_one(&mut self, op: Op<'c>, device: usize, mut operands: Vec<Bytes>) -> Result<Vec<Bytes>> {
        let on_scalars = || op.operands().chain(op.results()).all(|value| value.ty().bit_width().is_some());
        match (AnyOp::cast(op), op.name()) {
            (Some(AnyOp::Empty(_)), _) => Ok(vec![zeros(op, op.result(0).ty())?]),
            (Some(AnyOp::Reshape(_)), _) => Ok(operands),
            (Some(AnyOp::Load(load)), _) => Ok(vec![element(load, &operands)?]),
            (Some(AnyOp::ScalarCall(call)), _) => {
                let (callee, outs) = (self.functions[call.callee()], operands.split_off(call.ins().len()));
                self.run_program(op, || translate(callee), &operands, outs)
            }
            (Some(AnyOp::RankId(_)), _) => Ok(vec![(device as u32).to_le_bytes().to_vec().into()]),
            (_, "arith.select") if op.operand(0).ty().is_bool() => {
                Ok(vec![operands.swap_remove(if is_true(&operands[0]) { 1 } else { 2 })])
            }
            (_, "arith.constant") if let Some(dense) = op.attribute("value").and_then(Attribute::as_dense) => {
                Ok(vec![dense.bytes().into()])
            }
            _ if matches!(op.dialect(), "arith" | "math") && on_scalars() => {
                let outs = op.results().map(|result| zeros(op, result.ty())).collect::<Result<_>>()?;
                self.run_program(op, || translate_scalar_op(op), &operands, outs)
            }
            _ => bail!(op, "is not part of penguin, so the reference executor cannot run it"),
        }
    }

    fn branch(&mut self, op: Op<'c>, conditions: Each) -> Result<Each> {
        let mut results = Each::new();
        for (arm, devices) in op.regions().zip(part_ways(conditions)).filter(|(_, devices)| !devices.is_empty()) {
            results.extend(if let Some(block) = arm.first_block() { self.block(block, devices)? } else { devices });
        }
        results.sort_by_key(|&(device, _)| device);
        Ok(results)
    }

    fn while_loop(&mut self, op: Op<'c>, mut carried: Each) -> Result<Each> {
        let mut results = Each::new();
        loop {
            let [staying, leaving] = part_ways(self.block(op.region(0).block(), carried)?);
            results.extend(leaving);
            if staying.is_empty() {
                results.sort_by_key(|&(device, _)| device);
                return Ok(results);
            }
            let limit = self.most_ops;
            if self.ops_run > limit {
                bail!(op.location(), "this loop has not ended after {limit} ops, which is the limit");
            }
            carried = self.block(op.region(1).block(), staying)?;
        }
    }

    fn run_program(
        &mut self,
        op: Op<'c>,
        program: impl FnOnce() -> Result<Program>,
        ins: &[Bytes],
        mut outs: Vec<Bytes>,
    ) -> Result<Vec<Bytes>> {
        let code = match self.code_by_op.entry(op) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(unknown) => unknown.insert(match self.code_by_program.entry(program()?) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(unknown) => {
                    let code = Compiled::new(unknown.key()).at(op.location())?;
                    unknown.insert(code.into()).clone()
                }
            }),
        };
        let inputs: Vec<_> = ins.iter().map(|bytes| bytes.as_slice()).collect();
        let mut outputs: Vec<_> = outs.iter_mut().map(|bytes| Rc::make_mut(bytes).as_mut_slice()).collect();
        let trips_left = if code.may_not_end() { &mut self.trips_left } else { &mut { u64::MAX } };
        code.run_at_most(&inputs, &mut outputs, trips_left).at(op.location())?;
        Ok(outs)
    }
}

/// The devices whose first value holds, and the others, each with the rest of its values.
fn part_ways(each: Each) -> [Each; 2] {
    let mut ways = [Each::new(), Each::new()];
    for (device, mut own) in each {
        ways[usize::from(!is_true(&own.remove(0)))].push((device, own));
    }
    ways
}

fn is_true(condition: &Bytes) -> bool {
    condition[0] != 0
}

fn element_bytes(op: Op<'_>, ty: Type<'_>) -> Result<usize> {
    ty.element().byte_width().ok_or_else(|| op.error(format!("has the type {ty}, which has no size")))
}

fn zeros(op: Op<'_>, ty: Type<'_>) -> Result<Bytes> {
    let length = (ty.element_count() as usize).saturating_mul(element_bytes(op, ty)?);
    let mut bytes = Vec::new();
    ensure!(bytes.try_reserve_exact(length).is_ok(), op, "needs {length} bytes, which this machine lacks");
    bytes.resize(length, 0);
    Ok(bytes.into())
}

/// A load outside any body. Its operands are the tensor, and then the variables of its indices.
fn element(load: LoadOp<'_>, operands: &[Bytes]) -> Result<Bytes> {
    let ty = load.tensor().ty();
    let value_of = |variable| {
        let bytes = &operands[load.operands().position(|operand| operand == variable).expect("it is an operand")];
        Index::from(i64::from_le_bytes(bytes[..].try_into().expect("an index has eight bytes")))
    };
    let position = Index::flatten(&load.indices(), &ty.shape()).substitute(value_of).constant;
    ensure!((0..ty.element_count()).contains(&position), load, "reads element {position} of {ty}");
    let width = element_bytes(*load, ty)?;
    Ok(operands[0][position as usize * width..][..width].to_vec().into())
}
