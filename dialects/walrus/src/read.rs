//! From MLIR to the model.

use floe_instruction::{Fields, StoredAccess};
use floe_mlir::{Attribute, Block, FuncOp, LocId, Locations, Op, Result, Value, bail, ensure};
use floe_module::HasOptLevel;
use rustc_hash::FxHashMap;

use crate::model::{Access, Buffer, BufferId, Function, Hints, IndexId, Module, Offset, Role, Statement};
use crate::operands::{FOR, Operands, Term, Trips};
use crate::ops::{AllocOp, AnyOp, ConstantOp, NonzeroOp, ScalarProgramOp};
use crate::signature::{REPEATED, check_scalar_program, check_types, core, is_walrus_function, parameters};

/// Reads the walrus functions of `module`, whose ops must have been verified, and checks how they fit together.
pub fn read(module: Op<'_>) -> Result<(Module, Locations<'_>)> {
    let entry = FuncOp::entry(module)?;
    check_types(entry)?;
    let symbols: FxHashMap<_, _> =
        FuncOp::all(module).map(|function| (function.symbol(), (function, is_walrus_function(function)))).collect();
    let mut locations = Locations::new(module.context());
    let mut functions = Vec::new();
    for op in FuncOp::all(module).filter(|function| symbols[function.symbol()].1) {
        let core = core(op, entry)?;
        let reader = Reader {
            symbols: &symbols,
            locations: &mut locations,
            is_entry: op == entry || op.is_public() && core > 0,
            function: Function { core, ..Function::default() },
            buffers: FxHashMap::default(),
            indices: FxHashMap::default(),
        };
        functions.push(reader.function(op)?);
    }
    Ok((Module { functions }, locations))
}

struct Reader<'a, 'c> {
    /// Each function, and whether it is a walrus function.
    symbols: &'a FxHashMap<&'c str, (FuncOp<'c>, bool)>,
    locations: &'a mut Locations<'c>,
    is_entry: bool,
    function: Function,
    buffers: FxHashMap<Value<'c>, BufferId>,
    indices: FxHashMap<Value<'c>, IndexId>,
}

impl<'c> Reader<'_, 'c> {
    fn function(mut self, op: FuncOp<'c>) -> Result<Function> {
        for (buffer, argument) in parameters(op)?.into_iter().zip(op.body_block().arguments()) {
            let id = self.define(argument, buffer);
            self.function.parameters.push(id);
        }
        let body = self.block(op.body_block())?;
        Ok(Function {
            name: op.symbol().to_owned(),
            public: op.is_public(),
            is_repeated: REPEATED.is_on(*op),
            body,
            opt_level: op.opt_level(),
            location: self.location(*op),
            origin: Some(op.symbol().to_owned()),
            ..self.function
        })
    }

    fn location(&mut self, op: Op<'c>) -> LocId {
        self.locations.intern(op.location())
    }

    fn define(&mut self, value: Value<'c>, buffer: Buffer) -> BufferId {
        let id = self.function.add_buffer(Buffer { location: self.locations.intern(value.location()), ..buffer });
        self.buffers.insert(value, id);
        id
    }

    /// Every op that could define another buffer has been refused by now.
    fn buffers(&self, values: impl IntoIterator<Item = Value<'c>>) -> Vec<BufferId> {
        values.into_iter().map(|value| self.buffers[&value]).collect()
    }

    fn block(&mut self, block: Block<'c>) -> Result<Vec<Statement>> {
        let mut body = Vec::new();
        for op in block.ops() {
            match AnyOp::cast(op) {
                Some(AnyOp::Alloc(alloc)) => body.push(self.alloc(alloc)?),
                Some(AnyOp::Constant(constant)) => body.push(self.constant(constant)?),
                Some(AnyOp::ScalarProgram(program)) => body.push(self.scalar_program(program)?),
                Some(AnyOp::Reshape(reshape)) => {
                    self.buffers.insert(reshape.buffer(), self.buffers[&reshape.source()]);
                }
                // The branch that follows reads it.
                Some(AnyOp::Nonzero(_)) => {}
                Some(_) => body.push(self.instruction(op)?),
                None => body.extend(self.control(op)?),
            }
        }
        Ok(body)
    }

    fn declare(&mut self, op: Op<'c>, hints: Hints, complete: impl FnOnce(Buffer) -> Buffer) -> Result<Statement> {
        let buffer = Buffer::of_type(op.result(0).ty()).map_err(|error| op.error(error))?;
        let address = op.attribute("address").and_then(Attribute::as_int).map(|address| address as u64);
        let id = self.define(op.result(0), complete(Buffer { address, ..buffer }));
        self.function.set_hints(id, hints);
        Ok(Statement::Alloc(id))
    }

    fn alloc(&mut self, alloc: AllocOp<'c>) -> Result<Statement> {
        let role = if alloc.spill() { Role::Spill } else { Role::Temporary };
        let first_partition = alloc.partition().unwrap_or(0) as u8;
        let hints = Hints {
            id: alloc.id().map(|id| id as u32),
            frame: alloc.frame().unwrap_or(0) as u32,
            is_movable: alloc.movable(),
            reuse_distance: alloc.reuse_distance().unwrap_or(0) as u32,
        };
        self.declare(*alloc, hints, |buffer| Buffer { role, first_partition, ..buffer })
    }

    fn constant(&mut self, constant: ConstantOp<'c>) -> Result<Statement> {
        let data = constant.value().as_dense().expect("a verified constant is dense").bytes();
        let hints = Hints { id: constant.id().map(|id| id as u32), ..Hints::default() };
        self.declare(*constant, hints, |buffer| buffer.with_role(Role::Constant(data.into())))
    }

    fn access(&self, stored: StoredAccess, operands: &mut Operands<'c>) -> anyhow::Result<Access> {
        let (buffer, terms) = operands.next(&stored.extra)?;
        let mut offset = Offset::from(stored.offset);
        for Term { index, multiple, trips } in terms {
            // The verifier has ruled out overflow, but for a loop that never runs.
            offset.constant = offset.constant.wrapping_add(multiple.wrapping_mul(trips.first));
            if let Some(&id) = self.indices.get(&index).filter(|_| trips.count > 1) {
                offset = offset.plus(id, multiple.wrapping_mul(trips.step));
            }
        }
        let (buffer, pattern) = (self.buffers[&buffer], stored.pattern.into_owned());
        Ok(Access { buffer, partition: stored.partition, offset, pattern })
    }

    fn check_writable(&self, op: Op<'c>, buffer: BufferId) -> Result<()> {
        if self.is_entry && self.function[buffer].role == Role::Input {
            let error = op.error(format!("writes argument {}, which is an input", buffer.0));
            return Err(error.help("give an argument that receives a result the attribute `walrus.output`"));
        }
        Ok(())
    }

    fn instruction(&mut self, op: Op<'c>) -> Result<Statement> {
        let fields = Fields::of(op).expect("every other op is an instruction");
        let mut operands = Operands::new(op, &fields);
        let instruction = fields.instruction(|stored| self.access(stored, &mut operands))?;
        for (access, _) in instruction.operands().into_iter().filter(|(_, role)| role.writes()) {
            self.check_writable(op, access.buffer)?;
        }
        Ok(Statement::Instruction(instruction, self.location(op)))
    }

    fn scalar_program(&mut self, op: ScalarProgramOp<'c>) -> Result<Statement> {
        check_scalar_program(op, self.symbols.get(op.callee()).map(|&(callee, _)| callee))?;
        let (inputs, outputs) = (self.buffers(op.inputs()), self.buffers(op.outputs()));
        outputs.iter().try_for_each(|&output| self.check_writable(*op, output))?;
        Ok(Statement::ScalarProgram { callee: op.callee().to_owned(), inputs, outputs, location: self.location(*op) })
    }

    /// Reads an op of another dialect.
    fn control(&mut self, op: Op<'c>) -> Result<Option<Statement>> {
        let read = match op.name() {
            FOR => Self::static_loop,
            "scf.while" => Self::while_loop,
            "scf.if" => Self::conditional,
            "func.call" => Self::call,
            "func.return" | "affine.yield" | "scf.yield" | "scf.condition" => return Ok(None),
            "arith.constant" if !op.result(0).ty().is_memref() => return Ok(None),
            _ => bail!(op, "cannot be part of a walrus function"),
        };
        let carries = op.result_count() > 0 || op.name() == "scf.while" && op.operand_count() > 0;
        ensure!(!carries, op, "carries values, but in walrus they are kept in buffers");
        let location = self.location(op);
        read(self, op, location).map(Some)
    }

    fn static_loop(&mut self, op: Op<'c>, location: LocId) -> Result<Statement> {
        let Some(trips) = Trips::of_loop(op) else { bail!(op, "needs constant bounds") };
        let index = IndexId(self.indices.len() as u32);
        self.indices.insert(op.body_block().argument(0), index);
        Ok(Statement::For { index, trips: trips.count, body: self.block(op.body_block())?, location })
    }

    fn while_loop(&mut self, op: Op<'c>, location: LocId) -> Result<Statement> {
        let before = self.block(op.body_block())?;
        let condition = self.condition(op.body_block().terminator())?;
        Ok(Statement::While { before, condition, body: self.block(op.region(1).block())?, location })
    }

    fn conditional(&mut self, op: Op<'c>, location: LocId) -> Result<Statement> {
        let (condition, then_body) = (self.condition(op)?, self.block(op.body_block())?);
        let else_body = op.region(1).first_block().map_or(Ok(Vec::new()), |block| self.block(block))?;
        Ok(Statement::If { condition, then_body, else_body, location })
    }

    fn condition(&self, branch: Op<'c>) -> Result<Access> {
        let Some(test) = NonzeroOp::defining(branch.operand(0)) else {
            bail!(branch, "needs a `{}` as its condition", NonzeroOp::NAME);
        };
        let fields = Fields::of(*test).expect("the op has a field");
        fields.only_operand(|stored| self.access(stored, &mut Operands::new(*test, &fields)))
    }

    fn call(&mut self, op: Op<'c>, location: LocId) -> Result<Statement> {
        let callee = op.attribute("callee").and_then(Attribute::as_symbol).expect("a call names its callee");
        check_types(self.symbols[callee].0)?;
        Ok(Statement::Call { callee: callee.to_owned(), arguments: self.buffers(op.operands()), location })
    }
}
