//! What the arguments of walrus functions and scalar programs must be.

use floe_isa::Space;
use floe_mlir::{Attribute, Declared, Error, FuncOp, Op, Result, Site, Type, bail, ensure};
use floe_penguin::OUT;

use crate::model::{Buffer, Role};
use crate::ops::ScalarProgramOp;
use crate::types::{bytes_of, space_of};
use crate::verify::verify_place;

/// Marks an argument that receives a result.
pub static OUTPUT: Declared<()> = Declared::flag("walrus.output", Site::Argument);
/// On an output: the position of the input that it takes the place of.
pub static DONOR: Declared<i64> = Declared::new("walrus.donor", Site::Argument, parse_integer);
/// An argument's address in HBM.
pub static ADDRESS: Declared<i64> = Declared::new("walrus.address", Site::Argument, parse_integer);
/// The core that runs a function.
pub static CORE: Declared<i64> = Declared::new("walrus.core", Site::FUNCTION, parse_integer);
/// Says that a function is compiled once, and stored once for each call.
pub static REPEATED: Declared<()> = Declared::flag("walrus.repeated", Site::FUNCTION);

fn parse_integer(_: Op<'_>, value: Attribute<'_>) -> Result<i64, String> {
    value.as_int().ok_or_else(|| "it must be an integer".to_owned())
}

/// Whether `function` is the entry function or a kernel, and not a scalar program or a function of an earlier level.
pub fn is_walrus_function(function: FuncOp<'_>) -> bool {
    check_types(function).is_ok()
}

pub fn check_types(function: FuncOp<'_>) -> Result<()> {
    let (name, (inputs, results)) = (function.symbol(), function.signature());
    let error = |message: String| Error::new(function.location(), format!("`@{name}` {message}"));
    if let Some(position) = inputs.iter().position(|&ty| space_of(ty) != Some(Space::Hbm)) {
        return Err(error(format!("takes {} as argument {position}, which is not a buffer in HBM", inputs[position]))
            .help("write its type as `memref<4x8xf32, \"hbm\">`"));
    }
    if !results.is_empty() {
        return Err(error("returns values, but a walrus function returns nothing".into())
            .help(format!("pass each result as a last argument, with the attribute `{OUTPUT}`")));
    }
    match function.region(0).blocks().count() {
        1 => Ok(()),
        blocks => Err(error(format!("has {blocks} blocks, but a walrus function has one"))),
    }
}

/// The core that `function` is for. If it is public, it must take what `entry` does.
pub fn core(function: FuncOp<'_>, entry: FuncOp<'_>) -> Result<u8> {
    let Some(core) = CORE.read(*function)? else { return Ok(0) };
    let (cores, name) = crate::target_of(*function).map(|target| (target.max_cores, target.name))?;
    if !(0..cores.into()).contains(&core) {
        bail!(function, "is for core {core}, but {name} runs a program on at most {cores}");
    }
    if function.is_public() && core > 0 {
        ensure!(function != entry, function, "is the entry function, which is for core 0");
        ensure!(
            function.signature() == entry.signature(),
            function,
            "must take the arguments of `@{}`",
            entry.symbol()
        );
        let is_first = |other: &FuncOp| other.is_public() && CORE.read(**other) == Ok(Some(core));
        let first = FuncOp::all(function.module()).find(is_first);
        ensure!(first == Some(function), function, "is the second entry function of core {core}");
    }
    Ok(core as u8)
}

/// The attributes of each argument.
fn argument_attributes<'c>(function: FuncOp<'c>) -> impl Fn(usize, &str) -> Option<Attribute<'c>> {
    let all = function.attribute("arg_attrs").and_then(Attribute::as_array).unwrap_or_default();
    move |position, name| all.get(position)?.get(name)
}

/// The buffers that a walrus function takes.
pub fn parameters(function: FuncOp<'_>) -> Result<Vec<Buffer>> {
    let attribute = argument_attributes(function);
    let mut parameters: Vec<Buffer> = Vec::new();
    for (position, ty) in function.signature().0.into_iter().enumerate() {
        let buffer = Buffer::of_type(ty).map_err(|error| function.error(format!("argument {position} {error}")))?;
        let role = if attribute(position, OUTPUT.name).is_some() { Role::Output } else { Role::Input };
        let follows_output = parameters.last().is_some_and(|last| last.role == Role::Output);
        if function.is_public() && role == Role::Input && follows_output {
            bail!(function, "takes an input as argument {position}, after an output");
        }
        let address = attribute(position, ADDRESS.name).map(|value| ADDRESS.parse(*function, value)).transpose()?;
        verify_place(*function, &buffer, address)?;
        let mut buffer = Buffer { role, address: address.map(|address| address as u64), ..buffer };
        if let Some(donor) = attribute(position, DONOR.name) {
            buffer.donor = Some(check_donor(function, DONOR.parse(*function, donor)?, &buffer, &parameters)?);
        }
        parameters.push(buffer);
    }
    Ok(parameters)
}

/// Checks that `output`, which follows the `earlier` parameters, can take the place of the one at `donor`.
fn check_donor(function: FuncOp<'_>, donor: i64, output: &Buffer, earlier: &[Buffer]) -> Result<usize> {
    let position = donor as usize;
    let error = |why: &str| function.error(format!("has `{DONOR} = {donor}` on argument {}, but {why}", earlier.len()));
    let Some(input) = earlier.get(position).filter(|input| input.role == Role::Input) else {
        return Err(error("that is no input"));
    };
    if !function.is_public() || output.role != Role::Output {
        Err(error("only an output of the entry function can have a donor"))
    } else if input.bytes() != output.bytes() {
        Err(error("their sizes differ"))
    } else if earlier.iter().any(|other| other.donor == Some(position)) {
        Err(error("another output has that donor"))
    } else if input.address.is_some() || function.body_block().argument(position).has_uses() {
        Err(error("the donor has an address or a use of its own").help("read it through the output"))
    } else {
        Ok(position)
    }
}

/// Checks that `callee` is a scalar program to which `call` can hand its buffers.
pub fn check_scalar_program(call: ScalarProgramOp<'_>, callee: Option<FuncOp<'_>>) -> Result<()> {
    let name = call.callee();
    let Some(callee) = callee.filter(|callee| callee.body().is_some()) else {
        bail!(call, "runs `@{name}`, which the module does not define");
    };
    let (parameters, attribute) = (callee.signature().0, argument_attributes(callee));
    let (given, taken, inputs) = (call.operand_count(), parameters.len(), call.inputs().len());
    ensure!(given == taken, call, "passes {given} buffers, but `@{name}` takes {taken}");
    for (position, (argument, parameter)) in call.operands().zip(parameters).enumerate() {
        check_fit(*call, position, argument.ty(), parameter)?;
        let (is_output, is_writable) = (position >= inputs, attribute(position, OUT.name).is_some());
        let (kind, has) = if is_output { ("an output", "lacks") } else { ("an input", "has") };
        ensure!(is_output == is_writable, call, "passes {kind} as argument {position}, which {has} `{OUT}`");
    }
    Ok(())
}

fn check_fit(call: Op<'_>, position: usize, argument: Type<'_>, parameter: Type<'_>) -> Result<()> {
    let Some(needs) = bytes_of(parameter).filter(|_| parameter.memory_space().is_none()) else {
        bail!(call, "needs a static memref without a memory space as argument {position}, not {parameter}");
    };
    let has = bytes_of(argument).unwrap_or(0);
    ensure!(needs <= has, call, "passes {has} bytes as argument {position}, which takes {needs}");
    Ok(())
}
