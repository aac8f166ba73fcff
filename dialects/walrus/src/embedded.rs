//! A kernel that was written by hand, inside a model.
//!
//! It travels as text, which no pass over tensors can disturb. In HLO that is the `backend_config` of the custom call
//! `FloeKernel`. In penguin it is the attribute `walrus.kernel` of a function without a body, until the kernel is linked.

use floe_isa::{DType, ElementType};
use floe_mlir::{Attribute, Declared, Error, FuncOp, Locations, Op, Result, SideModule, Site, Type, Value, ensure};
use floe_module::{TARGET, target_of};
use rustc_hash::FxHashMap;

use crate::model::{Buffer, BufferId, Function, Module, Role, Statement, walk};
use crate::read;

/// On a function that stands for a kernel: the name of the kernel's file, a line break, and its text.
pub static KERNEL: Declared<()> = Declared::new("walrus.kernel", Site::FUNCTION, |_, value| {
    Embedded::from_attribute(value).map(drop).ok_or_else(|| format!("it must be {}", Embedded::FORM))
});

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Embedded<'c> {
    /// What locations call the text.
    pub file: &'c str,
    pub text: &'c str,
    pub attribute: Attribute<'c>,
}

impl<'c> Embedded<'c> {
    pub const CUSTOM_CALL: &'static str = "FloeKernel";
    pub const FORM: &'static str = "a string with the name of a file, a line break, and a kernel's text";

    /// The kernel that a custom call or a function stands for.
    pub fn of(op: Op<'c>) -> Option<Self> {
        let name = match op.name() {
            FuncOp::NAME => KERNEL.name,
            _ if Self::is_called_by(op) => "backend_config",
            _ => return None,
        };
        Self::from_attribute(op.attribute(name)?)
    }

    pub fn is_called_by(op: Op<'_>) -> bool {
        op.name() == "stablehlo.custom_call"
            && op.attribute("call_target_name").and_then(Attribute::as_str) == Some(Self::CUSTOM_CALL)
    }

    fn from_attribute(attribute: Attribute<'c>) -> Option<Self> {
        let (file, text) = attribute.as_str()?.split_once('\n')?;
        Some(Self { file, text, attribute })
    }

    /// Its module, verified for the target of `user`, which is the op that stands for it.
    pub fn parse(self, user: Op<'c>) -> Result<SideModule<'c>> {
        let (context, target) = (user.context(), target_of(user)?);
        let invalid = || user.location().error(format!("the kernel in {} is not valid on {}", self.file, target.name));
        let module = SideModule::parse(context, self.text, self.file).ok_or_else(invalid)?;
        if let Some(own) = TARGET.read(module.op())?.filter(|own| own.name != target.name) {
            let message =
                format!("the kernel is written for {}, but the model is compiled for {}", own.name, target.name);
            return Err(user.location().error(message).help(format!("give `--target {}`", own.name)));
        }
        TARGET.set(module.op(), Attribute::string(context, target.name));
        if module.is_valid() { Ok(module) } else { Err(invalid()) }
    }

    /// Checks that `call` passes and receives the tensors of the kernel's signature.
    pub fn check_call(self, call: Op<'c>) -> Result<()> {
        let Signature { inputs, outputs, .. } = Signature::of(self.parse(call)?.op())?;
        let list = |types: &[Type]| types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ");
        let sides = [
            ("passes", call.operands().map(Value::ty).collect::<Vec<_>>(), "takes", inputs),
            ("expects", call.results().map(Value::ty).collect(), "gives", outputs),
        ];
        for (does, found, verb, buffers) in sides {
            let wanted: Vec<Type> = buffers.iter().map(|buffer| buffer.tensor_type(call.context())).collect();
            ensure!(found == wanted, call, "{does} ({}), but its kernel {verb} ({})", list(&found), list(&wanted));
        }
        Ok(())
    }
}

/// What a model sees of a kernel.
pub struct Signature {
    pub name: String,
    pub inputs: Vec<Buffer>,
    pub outputs: Vec<Buffer>,
}

impl Signature {
    /// That of a verified module, if a model can call it as a pure function of tensors.
    pub fn of(module: Op<'_>) -> Result<Self> {
        let (module, locations) = read(module)?;
        let position = module.entry().expect("reading the module finds its entry");
        let entry = &module.functions[position];
        if let Some(second) = module.entries().get(1) {
            return Err(Error::new(locations[second.location], "a kernel in a model has one entry function")
                .help("make this one private, and call it from the first: Floe then adds the barriers"));
        }
        let parameters = entry.parameters.iter().map(|&id| entry[id].clone());
        let (outputs, inputs): (Vec<_>, Vec<_>) = parameters.partition(|buffer| buffer.role == Role::Output);
        if outputs.is_empty() {
            return Err(Error::new(locations[entry.location], format!("`@{}` has no output", entry.name))
                .help("give an argument that receives a result the attribute `walrus.output`"));
        }
        inputs.iter().chain(&outputs).try_for_each(|buffer| check_parameter(buffer, &locations))?;
        check_effects(&module, position, &locations)?;
        Ok(Self { name: entry.name.clone(), inputs, outputs })
    }
}

fn check_parameter(buffer: &Buffer, locations: &Locations) -> Result<()> {
    let error = |message: String| Error::new(locations[buffer.location], message);
    if buffer.address.is_some() || buffer.donor.is_some() {
        return Err(error("an argument of a kernel in a model has no address and no donor".into())
            .note("the model decides where its tensors lie"));
    }
    if buffer.element.dtype().is_none() || buffer.element == ElementType::Native(DType::TF32) {
        return Err(error(format!("a model cannot pass a tensor of {} to a kernel", buffer.element))
            .help("take the same bytes as f32 or as integers of up to 32 bits, and read them with `as`"));
    }
    Ok(())
}

/// Other ops of the model read the same inputs, and the other core runs its own part of the model.
fn check_effects(module: &Module, entry: usize, locations: &Locations) -> Result<()> {
    let mut written = FxHashMap::<&str, Vec<bool>>::default();
    for function in module.callees_first(entry).into_iter().map(|position| &module.functions[position]) {
        let mut statements = Vec::new();
        walk(&function.body, &mut |statement| statements.push(statement));
        let mut writes = vec![false; function.buffers.len()];
        for statement in statements {
            let refuse = |message| Error::new(locations[statement.location().unwrap_or_default()], message);
            if matches!(statement, Statement::Instruction(instruction, _) if instruction.meets_other_core()) {
                return Err(refuse("a kernel in a model cannot meet the other core itself")
                    .help("call a private function that has `walrus.core = 1`: Floe then adds the barriers"));
            }
            for id in written_by(statement, &written) {
                if is_input_of_entry(function, id) {
                    return Err(refuse("this writes an input of the kernel, which the model may still need"));
                }
                writes[id.index()] = true;
            }
        }
        written.insert(&function.name, function.parameters.iter().map(|id| writes[id.index()]).collect());
    }
    Ok(())
}

fn is_input_of_entry(function: &Function, id: BufferId) -> bool {
    function.public && function[id].role == Role::Input
}

/// `callees` says which of its parameters each function writes. One that recurses is for the back end to refuse.
fn written_by(statement: &Statement, callees: &FxHashMap<&str, Vec<bool>>) -> Vec<BufferId> {
    match statement {
        Statement::Instruction(instruction, _) => instruction
            .operands()
            .into_iter()
            .filter(|(_, role)| role.writes())
            .map(|(access, _)| access.buffer)
            .collect(),
        Statement::ScalarProgram { outputs, .. } => outputs.clone(),
        Statement::Call { callee, arguments, .. } => {
            let writes = callees.get(callee.as_str()).into_iter().flatten();
            arguments.iter().zip(writes).filter(|(_, writes)| **writes).map(|(&id, _)| id).collect()
        }
        _ => Vec::new(),
    }
}
