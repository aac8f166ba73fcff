//! The reference executor: what a program means, before the compiler has changed anything.
//!
//! It takes penguin as the HLO lowering leaves it, sends every op down the slow road, and runs the scalar programs on
//! the host. It shares nothing with fusion, selection, the back end or the simulator's engines, so it can judge them.
//! It does share the HLO lowering and the slow road: only a comparison with JAX can see a fault in those.

mod cut;
mod interpreter;
mod lifetimes;
mod signature;
mod widen;

use std::rc::Rc;

use floe_mlir::{FuncOp, Module, Pass, Result, ensure};
use floe_tensors::TensorType;

use interpreter::Interpreter;
use signature::describe;

/// The passes that prepare a program to be judged.
pub static PASSES: &[&Pass] = &[&cut::PASS, &widen::PASS];

/// A program that is ready to run.
pub struct Reference<'m> {
    entry: FuncOp<'m>,
    inputs: Vec<TensorType>,
    outputs: Vec<TensorType>,
}

impl<'m> Reference<'m> {
    /// Lowers a penguin module in place. Its context must have the passes of `floe-scalar-passes`.
    pub fn new(module: &'m mut Module<'_>) -> Result<Self> {
        module.run("builtin.module(penguin-to-loops{all})")?;
        let entry = FuncOp::entry(module.op())?;
        let (inputs, outputs) = entry.signature();
        Ok(Self { entry, inputs: describe(entry, "input", inputs)?, outputs: describe(entry, "output", outputs)? })
    }

    pub fn inputs(&self) -> &[TensorType] {
        &self.inputs
    }

    pub fn outputs(&self) -> &[TensorType] {
        &self.outputs
    }

    /// Takes the bytes of each input and gives those of each output, row-major and little-endian.
    pub fn run(&self, inputs: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let (given, expected) = (inputs.len(), self.inputs.len());
        ensure!(given == expected, self.entry, "takes {expected} inputs, not {given}");
        for (number, (bytes, ty)) in inputs.iter().zip(&self.inputs).enumerate() {
            let (given, expected) = (bytes.len() as u64, ty.bytes());
            ensure!(given == expected, self.entry, "takes {expected} bytes as input{number}, not {given}");
        }
        let outputs =
            Interpreter::new(self.entry.module()).call(self.entry, inputs.into_iter().map(Rc::new).collect())?;
        Ok(outputs.into_iter().map(Rc::unwrap_or_clone).collect())
    }
}
