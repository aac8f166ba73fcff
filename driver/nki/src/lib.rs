//! Writes a tiled walrus program, with its loops still rolled, as Python for AWS's Neuron Kernel Interface.
//!
//! Each walrus function becomes a Python function, and each instruction a call of `nki.isa`. Addresses, schedules and
//! semaphores are left to AWS's compiler, as NKI leaves them.

mod calls;
mod functions;
mod operands;
mod program;
mod python;
mod tensors;

use floe_mlir::{Error, Op, Result};
use floe_module::{CallerType, RANDOM_KEY, Seen, Side};
use floe_walrus::model::{Buffer, BufferId, Function, Role};

use crate::functions::{Writer, buffer_names};
use crate::program::Program;
use crate::python::{Python, tuple};
use crate::tensors::Layout;

/// The bytes of a constant that go on one line.
const LINE_BYTES: usize = 48;

/// The text of a Python module whose function `kernel` does what the walrus module `op` does.
pub fn emit(op: Op<'_>) -> Result<String> {
    let (target, (mut module, locations)) = (floe_walrus::target_of(op)?, floe_walrus::read(op)?);
    for entry in module.functions.iter_mut().filter(|function| function.public) {
        if let Some(donor) = entry.donors().next() {
            let error = Error::new(locations[entry[donor].location], "a kernel in NKI cannot take a donated input");
            return Err(error.help("compile from HLO, where `--emit nki` ignores donations"));
        }
        rejoin_words(op, entry)?;
    }
    let (program, entries) = (Program::new(&module, &locations)?, module.entries());
    let mut code = Python::default();
    let mut outcomes = Vec::new();
    for function in module.functions.iter().filter(|function| !function.public || entries.len() > 1) {
        outcomes.push(Writer::new(&mut code, &program, function).function());
    }
    outcomes.push(write_kernel(&mut code, &program, &entries));
    if let Some(refusals) = Error::all(outcomes.into_iter().filter_map(Result::err)) {
        return Err(refusals);
    }
    let has_key = RANDOM_KEY.is_on(op);
    write_constants(&mut code, has_key, &program.constants);
    let code = code.into_text();

    let (launch, numpy) =
        (if entries.len() > 1 { "kernel[2]" } else { "kernel" }, has_key || !program.constants.is_empty());
    let head = [
        format!(r#""""An NKI kernel for {}, written by Floe for NKI 0.6.0 (Neuron 2.32.0)."#, target.name),
        "\nIt has not been run on a device, nor through AWS's compiler.".to_owned(),
        format!("Call it as `{launch}(*inputs, *CONSTANTS)`.\n\"\"\"\n"),
        "import nki\nimport nki.isa as nisa\nimport nki.language as nl".to_owned(),
    ];
    let head = head.join("\n") + if numpy { "\nimport numpy as np\n" } else { "\n" };
    Ok(head + &helpers_of(&code) + &code)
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

/// Gives the parameters that are pairs of words their 64-bit types back, so that a caller passes them all as bytes.
fn rejoin_words(op: Op<'_>, entry: &mut Function) -> Result<()> {
    for (side, role) in [(Side::Input, Role::Input), (Side::Output, Role::Output)] {
        let parameters: Vec<_> = entry.parameters.iter().copied().filter(|&id| entry[id].role == role).collect();
        let mut types: Vec<_> =
            parameters.iter().map(|&id| (entry[id].element, entry[id].shape.to_vec(), false)).collect();
        let seen = types.iter_mut().map(|(element, shape, complex)| Seen { element, shape, complex });
        CallerType::restore_all(op, side, &mut seen.collect::<Vec<_>>())?;
        for (id, (element, shape, _)) in parameters.into_iter().zip(types).filter(|(_, ty)| ty.0.bytes() == 8) {
            (entry[id].element, entry[id].shape) = (element, shape.into());
        }
    }
    Ok(())
}

/// With one core the kernel is the entry function. With two, it calls the one of the core that it runs on.
fn write_kernel(python: &mut Python, program: &Program, entries: &[&Function]) -> Result<()> {
    let (main, names) = (entries[0], buffer_names(entries[0]));
    let named = |ids: &[BufferId]| ids.iter().map(|id| names[id.index()].clone()).collect::<Vec<_>>();
    let (inputs, outputs): (Vec<_>, Vec<_>) = main.parameters.iter().partition(|&&id| main[id].role == Role::Input);
    let constants: Vec<_> = (0..program.constants.len()).map(|position| format!("bits{position}")).collect();
    python.gap();
    python.line("@nki.jit");
    python.list("def kernel", &[named(&inputs), constants.clone()].concat(), ":");
    python.indent();
    python.signature(inputs.iter().map(|&id| (names[id.index()].as_str(), &main[id])));
    let allocation = |buffer: &Buffer| Layout::of(buffer).allocation("shared_hbm", "");
    outputs.iter().for_each(|&id| python.line(format!("{} = {}", names[id.index()], allocation(&main[id]))));
    let mut shared: Vec<_> = program.shared.values().map(|buffer| allocation(buffer)).collect();
    if program.cores > 1 {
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
