//! From the model to MLIR.

use std::borrow::Cow;

use floe_instruction::{Parts, StoredAccess, Writer};
use floe_isa::{Instruction, Space};
use floe_mlir::{AffineMap, Attribute, Builder, Dense, FuncOp, Locations, Op, Type, Value};
use floe_module::{HasOptLevel, OPT_LEVEL};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::model::{Access, Buffer, BufferId, ElementType, Function, IndexId, Module, Role, Statement, walk};
use crate::operands::FOR;
use crate::ops::{AllocOp, ConstantOp, NonzeroOp, ReshapeOp, ScalarProgramOp};
use crate::signature::{ADDRESS, CORE, DONOR, OUTPUT, REPEATED, is_walrus_function};

/// Puts the functions of `module` into `op`, in place of the walrus functions there and of any others of the same
/// names. A buffer that is used but has no [`Statement::Alloc`] is declared at the top of its function.
pub fn write<'c>(op: Op<'c>, module: &Module, locations: &Locations<'c>) {
    let signature = |function: &Function| {
        function.parameters.iter().map(|&parameter| function[parameter].memref_type(op.context())).collect()
    };
    let signatures: FxHashMap<&str, Vec<Type>> =
        module.functions.iter().map(|function| (function.name.as_str(), signature(function))).collect();
    let origins: FxHashMap<&str, FuncOp> = FuncOp::all(op).map(|old| (old.symbol(), old)).collect();
    let foreign = |function: &Function| Some(ForeignAttributes::of(*origins.get(function.origin.as_deref()?)?));
    let foreign: Vec<_> = module.functions.iter().map(|function| foreign(function).unwrap_or_default()).collect();
    let is_replaced = |old: &FuncOp| signatures.contains_key(old.symbol()) || is_walrus_function(*old);
    FuncOp::all(op).filter(is_replaced).for_each(|old| old.erase());

    let mut instructions = Writer::new(op.context(), "walrus");
    let builder = Builder::at_start(op.body_block(), op.location());
    for (function, foreign) in module.functions.iter().zip(foreign) {
        let emitter = Emitter {
            function,
            locations,
            signatures: &signatures,
            instructions: &mut instructions,
            buffers: vec![None; function.buffers.len()],
            indices: FxHashMap::default(),
            types: FxHashMap::default(),
        };
        emitter.function(builder.at(locations[function.location]), foreign);
    }
}

type NamedAttributes<'c> = Vec<(&'c str, Attribute<'c>)>;

/// The attributes of a function that the model does not hold.
#[derive(Default)]
struct ForeignAttributes<'c> {
    function: NamedAttributes<'c>,
    /// For each argument, or empty.
    arguments: Vec<NamedAttributes<'c>>,
}

impl<'c> ForeignAttributes<'c> {
    fn of(op: FuncOp<'c>) -> Self {
        let modelled =
            ["sym_name", "sym_visibility", "function_type", "arg_attrs", CORE.name, REPEATED.name, OPT_LEVEL.name];
        let mut function = op.attributes();
        function.retain(|(name, _)| !modelled.contains(name));

        let mut arguments = Vec::new();
        for dictionary in op.attribute("arg_attrs").and_then(Attribute::as_array).unwrap_or_default() {
            let mut entries = dictionary.as_dictionary().unwrap_or_default();
            entries.retain(|(name, _)| ![ADDRESS.name, DONOR.name, OUTPUT.name].contains(name));
            arguments.push(entries);
        }
        Self { function, arguments }
    }
}

struct Emitter<'a, 'c> {
    function: &'a Function,
    locations: &'a Locations<'c>,
    signatures: &'a FxHashMap<&'a str, Vec<Type<'c>>>,
    instructions: &'a mut Writer<'c>,
    buffers: Vec<Option<Value<'c>>>,
    indices: FxHashMap<IndexId, Value<'c>>,
    types: FxHashMap<(Space, ElementType, &'a [u64]), Type<'c>>,
}

impl<'a, 'c> Emitter<'a, 'c> {
    fn function(mut self, builder: Builder<'c>, foreign: ForeignAttributes<'c>) {
        let function = self.function;
        let context = builder.context();
        let op = FuncOp::build(builder, &function.name, &self.signatures[function.name.as_str()], &[]);
        if !function.public {
            op.set_private();
        }
        if function.core != 0 {
            CORE.set(*op, Attribute::i64(context, function.core.into()));
        }
        if function.is_repeated {
            REPEATED.set(*op, Attribute::unit(context));
        }
        op.set_opt_level(function.opt_level);
        for (name, value) in foreign.function {
            op.set_attribute(name, value);
        }
        let mut of_arguments = foreign.arguments.into_iter();
        let mut attributes = Vec::new();
        for &id in &function.parameters {
            let mut entries = of_arguments.next().unwrap_or_default();
            if let Some(address) = function[id].address {
                entries.push((ADDRESS.name, Attribute::i64(context, address as i64)));
            }
            if let Some(donor) = function[id].donor {
                entries.push((DONOR.name, Attribute::i64(context, donor as i64)));
            }
            if function[id].role == Role::Output {
                entries.push((OUTPUT.name, Attribute::unit(context)));
            }
            attributes.push(Attribute::dictionary(context, &entries));
        }
        if attributes.iter().any(|&entries| entries != Attribute::dictionary(context, &[])) {
            op.set_attribute("arg_attrs", Attribute::array(context, &attributes));
        }
        for (parameter, argument) in function.parameters.iter().zip(op.body_block().arguments()) {
            self.buffers[parameter.index()] = Some(argument);
        }

        let builder = Builder::at_end(op.body_block(), builder.location());
        undeclared(function).for_each(|id| self.declare(builder, id));
        self.body(builder, &function.body);
        builder.op("func.return").build();
    }

    fn body(&mut self, builder: Builder<'c>, body: &'a [Statement]) {
        for statement in body {
            self.statement(builder, statement);
        }
    }

    fn statement(&mut self, builder: Builder<'c>, statement: &'a Statement) {
        let locations = self.locations;
        let at = |&location| builder.at(locations[location]);
        match statement {
            Statement::Alloc(id) => self.declare(builder, *id),
            Statement::Instruction(instruction, location) => self.instruction(at(location), instruction),
            Statement::For { index, trips, body, location } => self.static_loop(at(location), *index, *trips, body),
            Statement::While { before, condition, body, location } => {
                let op = at(location).op("scf.while").regions(2).build();
                let inside = at(location).enter(op.region(0), &[]);
                self.body(inside, before);
                inside.op("scf.condition").operand(self.condition(inside, condition)).build();
                self.yielding(at(location).enter(op.region(1), &[]), body);
            }
            Statement::If { condition, then_body, else_body, location } => {
                let holds = self.condition(at(location), condition);
                let op = at(location).op("scf.if").operand(holds).regions(2).build();
                self.yielding(at(location).enter(op.region(0), &[]), then_body);
                if !else_body.is_empty() {
                    self.yielding(at(location).enter(op.region(1), &[]), else_body);
                }
            }
            Statement::Call { callee, arguments, location } => self.call(at(location), callee, arguments),
            Statement::ScalarProgram { callee, inputs, outputs, location } => {
                let values = |ids: &[BufferId]| Vec::from_iter(ids.iter().map(|&id| self.buffer(id)));
                let op = at(location).op(ScalarProgramOp::NAME).operand_segments(&[&values(inputs), &values(outputs)]);
                op.attribute("callee", Attribute::symbol(builder.context(), callee)).build();
            }
        }
    }

    fn buffer(&self, id: BufferId) -> Value<'c> {
        self.buffers[id.index()].unwrap_or_else(|| panic!("buffer {} is used before it is allocated", id.0))
    }

    fn declare(&mut self, builder: Builder<'c>, id: BufferId) {
        let buffer: &'a Buffer = &self.function[id];
        let (builder, context) = (builder.at(self.locations[buffer.location]), builder.context());
        let key = (buffer.space, buffer.element, buffer.shape.as_slice());
        let ty = *self.types.entry(key).or_insert_with(|| buffer.memref_type(context));
        let number = |name, value: u64| (name, Attribute::i64(context, value as i64));
        let unless_zero = |name, value: u32| if value == 0 { None } else { Some(number(name, value.into())) };
        let hints = self.function.hints_of(id);
        let op = if let Role::Constant(data) = &buffer.role {
            builder.op(ConstantOp::NAME).attribute("value", Dense::new(buffer.tensor_type(context), data).attribute())
        } else {
            builder
                .op(AllocOp::NAME)
                .attributes(unless_zero("partition", buffer.first_partition.into()))
                .flag("spill", buffer.role == Role::Spill)
                .attributes(unless_zero("frame", hints.frame))
                .flag("movable", hints.is_movable)
                .attributes(unless_zero("reuse_distance", hints.reuse_distance))
        };
        let op = op
            .attributes(buffer.address.map(|address| number("address", address)))
            .attributes(hints.id.map(|id| number("id", id.into())));
        self.buffers[id.index()] = Some(op.result(ty).value());
    }

    /// The buffers of `accesses`, and then their loop indices.
    fn operands<'b>(&self, accesses: impl Iterator<Item = &'b Access> + Clone) -> SmallVec<[Value<'c>; 8]> {
        let indices = accesses.clone().flat_map(|access| &access.offset.terms).map(|(index, _)| self.indices[index]);
        accesses.map(|access| self.buffer(access.buffer)).chain(indices).collect()
    }

    fn instruction(&mut self, builder: Builder<'c>, instruction: &Instruction<Access>) {
        let operands = self.operands(instruction.operands().iter().map(|&(access, _)| access));
        self.instructions.instruction(builder, instruction, Parts { operands: &operands, ..Parts::default() }, store);
    }

    fn condition(&mut self, builder: Builder<'c>, word: &Access) -> Value<'c> {
        let (operands, result) = (self.operands([word].into_iter()), Some(Type::integer(builder.context(), 1)));
        let parts = Parts { operands: &operands, result, ..Parts::default() };
        self.instructions.with_one_operand(builder, NonzeroOp::NAME, &store(word), parts).result(0)
    }

    fn static_loop(&mut self, builder: Builder<'c>, index: IndexId, trips: u64, body: &'a [Statement]) {
        let (context, index_type) = (builder.context(), Type::index(builder.context()));
        let bound = |name, value| (name, AffineMap::constant(context, value).attribute());
        let op = builder
            .op(FOR)
            .operand_segments(&[&[], &[], &[]])
            .attributes([bound("lowerBoundMap", 0), bound("upperBoundMap", trips as i64)])
            .attribute("step", Attribute::int(index_type, 1));
        let inside = builder.enter(op.regions(1).build().region(0), &[index_type]);
        self.indices.insert(index, inside.block().argument(0));
        self.body(inside, body);
        inside.op("affine.yield").build();
    }

    fn yielding(&mut self, builder: Builder<'c>, body: &'a [Statement]) {
        self.body(builder, body);
        builder.op("scf.yield").build();
    }

    fn call(&self, builder: Builder<'c>, callee: &str, arguments: &[BufferId]) {
        let parameters = &self.signatures[callee];
        assert_eq!(arguments.len(), parameters.len(), "a call of `{callee}` has an argument for each parameter");
        let fit = |(&id, &parameter): (&BufferId, &Type<'c>)| match self.buffer(id) {
            fitting if fitting.ty() == parameter => fitting,
            other => builder.op(ReshapeOp::NAME).operand(other).result(parameter).value(),
        };
        let arguments: Vec<Value> = arguments.iter().zip(parameters).map(fit).collect();
        let callee = Attribute::symbol(builder.context(), callee);
        builder.op("func.call").operands(arguments).attribute("callee", callee).build();
    }
}

fn store(access: &Access) -> StoredAccess<'_> {
    let extra = access.offset.terms.iter().map(|&(_, multiple)| multiple).collect();
    let (partition, offset) = (access.partition, access.offset.constant);
    StoredAccess { partition, offset, pattern: Cow::Borrowed(&access.pattern), extra }
}

/// The buffers that `function` uses without declaring them.
fn undeclared(function: &Function) -> impl Iterator<Item = BufferId> {
    let mut used = vec![false; function.buffers.len()];
    let mut declared = used.clone();
    function.parameters.iter().for_each(|id| declared[id.index()] = true);
    walk(&function.body, &mut |statement| match statement {
        Statement::Alloc(id) => declared[id.index()] = true,
        _ => statement.for_each_buffer(|id| used[id.index()] = true),
    });
    (0..).zip(used).zip(declared).filter(|&((_, used), declared)| used && !declared).map(|((id, _), _)| BufferId(id))
}
