//! Writes a tiled walrus program, with its loops still rolled, as Python for AWS's Neuron Kernel Interface.
//!
//! Each walrus function becomes a Python function, and each instruction one call of `nki.isa`. Addresses, schedules and
//! semaphores are left to AWS's compiler, as NKI leaves them.

mod calls;
mod functions;
mod operands;
mod python;

use floe_mlir::{Op, Result, ensure};
use floe_walrus::model::{Buffer, Role};

use crate::functions::{Program, write_function};
use crate::python::Python;

/// The text of a Python module whose function `kernel` does what the walrus module `op` does.
pub fn emit(op: Op<'_>) -> Result<String> {
    let (target, (module, locations)) = (floe_walrus::target_of(op)?, floe_walrus::read(op)?);
    ensure!(module.entries().len() == 1, op, "has an entry function for each core, but an NKI kernel has one for both");
    let program = Program::new(&module, &locations);
    let mut python = Python::default();
    python.line(format!(r#""""An NKI kernel for {}, written by Floe for NKI 0.6.0 (Neuron 2.32.0)."#, target.name));
    python.line("");
    python.line("It has not been run on a device, nor through AWS's compiler.");
    python.line("Call it as `kernel(*inputs, *CONSTANTS)`.");
    python.line(r#"""""#);
    ["", "import nki", "import nki.isa as nisa", "import nki.language as nl"]
        .into_iter()
        .for_each(|it| python.line(it));
    write_constants(&mut python, &program.constants);
    for function in module.functions.iter().filter(|function| !function.public).chain(module.entries()) {
        python.line("");
        python.line("");
        write_function(&mut python, &program, function)?;
    }
    Ok(python.into_text())
}

/// NumPy lacks several of the types, so each constant is its bits, as unsigned integers of the same width.
fn write_constants(python: &mut Python, constants: &[&Buffer]) {
    if constants.is_empty() {
        return ["", "CONSTANTS = ()"].into_iter().for_each(|line| python.line(line));
    }
    ["import numpy as np", "", "CONSTANTS = ("].into_iter().for_each(|line| python.line(line));
    python.indent();
    for constant in constants {
        let Role::Constant(data) = &constant.role else { unreachable!("these are constants") };
        let digits: String = data.iter().map(|byte| format!("{byte:02x}")).collect();
        python.line(format!("# {}{:?}", constant.element, constant.shape));
        python.line(format!(r#"np.frombuffer(bytes.fromhex("{digits}"), "<u{}"),"#, constant.element.bytes()));
    }
    python.dedent();
    python.line(")");
}
