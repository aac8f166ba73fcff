//! Writes a tiled walrus program, with its loops still rolled, as Python for AWS's Neuron Kernel Interface.
//!
//! Each walrus function becomes a Python function, and each instruction a call of `nki.isa`. Addresses, schedules and
//! semaphores are left to AWS's compiler, as NKI leaves them.

mod calls;
mod collectives;
mod functions;
mod host;
mod lockstep;
mod operands;
mod program;
mod python;
mod tensors;

use floe_mlir::{Error, Op, Result};
use floe_module::RANDOM_KEY;
use floe_walrus::model::{Buffer, BufferId, Function, Role};

use crate::functions::{Writer, buffer_names};
use crate::host::{Launch, Ports};
use crate::lockstep::Barriers;
use crate::program::Program;
use crate::python::{Python, tuple};
use crate::tensors::Layout;

/// The bytes of a constant that go on one line.
const LINE_BYTES: usize = 48;

/// The text of a Python module whose function `kernel` does what the walrus module `op` does.
pub fn emit(op: Op<'_>) -> Result<String> {
    let (target, (mut module, locations)) = (floe_walrus::target_of(op)?, floe_walrus::read(op)?);
    let mut ports = Ports::default();
    for entry in module.functions.iter_mut().filter(|function| function.public) {
        if let Some(donor) = entry.donors().next() {
            let error = Error::new(locations[entry[donor].location], "a kernel in NKI cannot take a donated input");
            return Err(error.help("compile from HLO, where `--emit nki` ignores donations"));
        }
        ports = Ports::restore(op, entry)?;
    }
    let (program, entries) = (Program::new(&module, target, &locations)?, module.entries());
    let launch = Launch { target, cores: entries.len() };
    let mut code = Python::default();
    let mut outcomes = Vec::new();
    for function in module.functions.iter().filter(|function| !function.public || entries.len() > 1) {
        outcomes.push(Writer::new(&mut code, &program, function).function());
    }
    outcomes.push(write_kernel(&mut code, &program, &entries, launch));
    if let Some(refusals) = Error::all(outcomes.into_iter().filter_map(Result::err)) {
        return Err(refusals);
    }
    let helpers = helpers_of(code.text());
    write_constants(&mut code, RANDOM_KEY.is_on(op), &program.constants);
    host::write_tables(&mut code, launch, &ports);
    Ok([&collectives::with_import(host::head(launch), code.text()), &helpers, code.text(), host::functions()].concat())
}

/// The functions in `helpers.py` that `code` calls.
fn helpers_of(code: &str) -> String {
    let is_called = |definition: &&str| {
        let name = definition.split_once('(').expect("a function has parameters").0;
        code.contains(&format!(" {name}("))
    };
    let definitions = include_str!("helpers.py").trim_end().split("\n\n\ndef ").skip(1);
    definitions.filter(is_called).map(|definition| format!("\n\ndef {definition}\n")).collect()
}

/// With one core the kernel is the entry function. With two, it calls the one of the core that it runs on.
fn write_kernel(python: &mut Python, program: &Program, entries: &[&Function], launch: Launch) -> Result<()> {
    let (main, names) = (entries[0], buffer_names(entries[0]));
    let named = |ids: &[BufferId]| ids.iter().map(|id| names[id.index()].clone()).collect::<Vec<_>>();
    let (inputs, outputs): (Vec<_>, Vec<_>) = main.parameters.iter().partition(|&&id| main[id].role == Role::Input);
    let constants: Vec<_> = (0..program.constants.len()).map(|position| format!("bits{position}")).collect();
    python.gap();
    python.line("@nki.jit");
    python.list("def kernel", &[named(&inputs), constants.clone()].concat(), ":");
    python.indent();
    python.signature(inputs.iter().map(|&id| (names[id.index()].as_str(), &main[id])));
    launch.write_assertion(python);
    let allocation = |buffer: &Buffer| Layout::of(buffer).allocation("shared_hbm", "");
    outputs.iter().for_each(|&id| python.line(format!("{} = {}", names[id.index()], allocation(&main[id]))));
    let mut shared: Vec<_> = program.shared.values().map(|buffer| allocation(buffer)).collect();
    if program.barriers == Barriers::OnEverything {
        shared.extend(named(&outputs));
    }
    for (name, members) in [("constants", constants), ("shared", shared)] {
        match &members[..] {
            [] => {}
            [only] => python.line(format!("{name} = {}", tuple([only]))),
            _ => python.list(&format!("{name} = "), &members, ""),
        }
    }
    if let [only] = entries {
        Writer::new(python, program, only).statements()?;
    } else {
        let arguments: Vec<_> = named(&main.parameters).into_iter().chain(program.globals()).collect();
        for entry in entries {
            python.open(format!("if nl.program_id(0) == {}:", entry.core));
            python.list(program.name_of(entry), &arguments, "");
            python.dedent();
        }
    }
    match &named(&outputs)[..] {
        [only] => python.line(format!("return {only}")),
        several => python.list("return ", several, ""),
    }
    python.dedent();
    Ok(())
}

/// The random key is the last input, so it can stand first among the constants.
fn write_constants(python: &mut Python, has_key: bool, constants: &[&Buffer]) {
    python.gap();
    if constants.is_empty() && !has_key {
        return python.line("CONSTANTS = ()");
    }
    python.open("CONSTANTS = (");
    if has_key {
        python.comment("the key of the random numbers: pass a new one to each call");
        python.line(r#"np.zeros(2, "<u4"),"#);
    }
    for constant in constants {
        let Role::Constant(data) = &constant.role else { unreachable!("these are constants") };
        python.comment(&format!("the bits of {}{:?}", constant.element, constant.shape));
        python.open("np.frombuffer(bytes.fromhex(");
        for chunk in data.chunks(LINE_BYTES).chain(data.is_empty().then_some(&[][..])) {
            python.line(format!(r#""{}""#, chunk.iter().map(|byte| format!("{byte:02x}")).collect::<String>()));
        }
        python.dedent();
        python.line(format!(r#"), "<u{}"),"#, Layout::of_bits(constant).element.bytes()));
    }
    python.dedent();
    python.line(")");
}
