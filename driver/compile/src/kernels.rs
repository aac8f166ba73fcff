//! The hand-written kernels that a model calls: what a framework must know of one, and what it means to the reference.

use std::{cell::RefCell, collections::HashMap};

use floe_executable::Executable;
use floe_isa::{ElementType, Target};
use floe_mlir::{Error, FuncOp, Result, Type, Verification, bail};
use floe_planes::{Flags, Level};
use floe_reference::Externals;
use floe_simulator::Simulator;
use floe_source::Source;
use floe_tensors::{TensorType, narrow, widen};
use floe_walrus::{Embedded, Signature, model::Buffer};

use crate::Compiler;

/// How a kernel is called.
pub struct Interface {
    pub name: String,
    /// The first target whose rules it keeps.
    pub target: &'static Target,
    pub inputs: Vec<TensorType>,
    pub outputs: Vec<TensorType>,
}

impl Interface {
    /// A kernel that names no target may be for any, so it is refused only if each refuses it.
    pub fn of(source: &Source) -> Result<Self> {
        let mut refusal = None;
        for &target in Target::ALL {
            match Self::on(target, source) {
                Ok(interface) => return Ok(interface),
                // The newest target has the most, so its fault is the one that no other choice avoids.
                Err(error) => refusal = Some(error),
            }
        }
        Err(refusal.expect("there is a target"))
    }

    fn on(target: &'static Target, source: &Source) -> Result<Self> {
        let compiler = Compiler::new(Verification::None).with_target(Some(target)).with_one_thread();
        let model = compiler.read(source)?;
        if model.level() != Level::Walrus {
            return Err(source.error(format!("a kernel is written in walrus, but this is {}", model.level())));
        }
        let Signature { name, inputs, outputs } = Signature::of(model.op())?;
        let types = |buffers: Vec<Buffer>| {
            buffers.into_iter().map(|buffer| TensorType::new(buffer.element, buffer.shape.to_vec(), false)).collect()
        };
        Ok(Self { name, target: floe_module::target_of(model.op())?, inputs: types(inputs), outputs: types(outputs) })
    }
}

/// Runs each kernel alone and in program order, which is what it means. That judges all that a compile does around it.
pub(crate) struct Simulated {
    instruction_limit: u64,
    /// By their text.
    executables: RefCell<HashMap<String, Executable>>,
}

impl Simulated {
    pub fn new(instruction_limit: u64) -> Self {
        Self { instruction_limit, executables: RefCell::default() }
    }
}

impl Externals for Simulated {
    fn call(&self, function: FuncOp<'_>, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>> {
        let Some(kernel) = Embedded::of(*function) else { bail!(function, "is called, but has no body") };
        let mut executables = self.executables.borrow_mut();
        if !executables.contains_key(kernel.text) {
            executables.insert(kernel.text.to_owned(), in_program_order(kernel, floe_module::target_of(*function)?)?);
        }
        let executable = &executables[kernel.text];

        // A widened reference holds every float as `f64`, and the kernel keeps its own types.
        let (taken, given) = function.signature();
        let is_widened = |ty: &Type, own: ElementType| ty.element().byte_width() != Some(own.bytes() as usize);
        let narrowed = |((ty, own), data): ((&Type, ElementType), &&[u8])| {
            if is_widened(ty, own) { narrow(own, data) } else { data.to_vec() }
        };
        let own = executable.inputs.iter().map(|input| input.element);
        let inputs: Vec<_> = taken.iter().zip(own).zip(inputs).map(narrowed).collect();
        let simulator = Simulator::new(executable)?.with_instruction_limit(self.instruction_limit);
        let outputs = simulator.run(&inputs.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let outputs = outputs?;
        let own = executable.outputs.iter().map(|output| output.element);
        let widened = |((ty, own), data): ((&Type, ElementType), Vec<u8>)| {
            if is_widened(ty, own) { widen(own, &data) } else { data }
        };
        Ok(given.iter().zip(own).zip(outputs).map(widened).collect())
    }
}

fn in_program_order(kernel: Embedded<'_>, target: &'static Target) -> Result<Executable> {
    let compiler = Compiler::new(Verification::None).with_target(Some(target)).with_one_thread();
    let source = Source::new(kernel.file, kernel.text.into());
    let mut model = compiler.read(&source)?;
    let flags = Flags::from_words(["--lnc=1", "--internal-backend-options=--optlevel 0"]).map_err(Error::unlocated)?;
    model.encode(&flags.resolve(model.inherited()?).map_err(Error::unlocated)?.plan)
}
