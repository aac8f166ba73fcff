//! The reference executor: what a program means, before the compiler has changed anything.
//!
//! It takes penguin as the HLO lowering leaves it, makes every op a scalar program, and runs those on
//! the host. It shares nothing with fusion, selection, the back end or the simulator's engines, so it can judge them.
//! It does share the HLO lowering and the scalar fallback: only a comparison with JAX can see a fault in those.

mod barriers;
mod collective;
mod cut;
mod interpreter;
mod lifetimes;
mod long_sums;
mod seen;
mod shake;
mod signature;
mod widen;

use std::rc::Rc;

use floe_isa::DeviceCount;
use floe_mlir::{FuncOp, Module, Pass, Result, ensure};
use floe_module::{INPUT_NAMES, RANDOM_KEY, Side};
use floe_tensors::TensorType;

use interpreter::Interpreter;
use signature::describe;

/// The passes that prepare a program to be judged.
pub static PASSES: &[&Pass] = &[&barriers::PASS, &cut::PASS, &long_sums::PASS, &widen::PASS];

/// Runs the functions that a program only declares.
pub trait Externals {
    /// Takes the bytes of each argument, and gives those of each result.
    fn call(&self, function: FuncOp<'_>, inputs: &[&[u8]]) -> Result<Vec<Vec<u8>>>;
}

/// A program that is ready to run.
pub struct Reference<'m> {
    entry: FuncOp<'m>,
    devices: DeviceCount,
    /// Each holds those of all devices, and so does each output.
    inputs: Vec<TensorType>,
    input_names: Vec<String>,
    outputs: Vec<TensorType>,
    op_limit: u64,
    /// What follows the inputs, if the program draws random numbers.
    random_key: Option<u64>,
    externals: Option<Box<dyn Externals>>,
}

impl<'m> Reference<'m> {
    const DEFAULT_OP_LIMIT: u64 = 100_000_000;

    /// Lowers a penguin module in place. Its context must have [`PASSES`], and those of `floe-scalar-passes`.
    pub fn new(module: &'m mut Module<'_>) -> Result<Self> {
        module
            .run("builtin.module(func.func(penguin-widen-long-sums,penguin-widen-scatters),penguin-to-loops{all})")?;
        let entry = FuncOp::entry(module.op())?;
        let (inputs, outputs) = entry.signature();
        let (mut inputs, outputs) = (describe(entry, Side::Input, inputs)?, describe(entry, Side::Output, outputs)?);
        let mut random_key = None;
        if RANDOM_KEY.is_on(entry.module()) {
            let fits = inputs.pop().is_some_and(|key| key.bytes() == 8);
            ensure!(fits, entry.module(), "has `{RANDOM_KEY}`, so its last input must have 8 bytes");
            random_key = Some(0);
        }
        let input_names = INPUT_NAMES.read(entry.module())?.unwrap_or_default();
        let devices = floe_module::devices_of(entry.module())?;
        let [inputs, outputs] =
            [inputs, outputs].map(|types| types.into_iter().map(|ty| ty.stacked(devices)).collect());
        Ok(Self {
            entry,
            devices,
            inputs,
            input_names,
            outputs,
            op_limit: Self::DEFAULT_OP_LIMIT,
            random_key,
            externals: None,
        })
    }

    /// Makes its runs draw the random numbers of `key`, and not those of 0.
    #[must_use]
    pub fn with_random_key(self, key: u64) -> Self {
        Self { random_key: self.random_key.and(Some(key)), ..self }
    }

    /// Stops a loop that has not ended once the program has run `limit` ops.
    #[must_use]
    pub fn with_op_limit(self, limit: u64) -> Self {
        Self { op_limit: limit, ..self }
    }

    #[must_use]
    pub fn with_externals(self, externals: impl Externals + 'static) -> Self {
        Self { externals: Some(Box::new(externals)), ..self }
    }

    pub fn inputs(&self) -> &[TensorType] {
        &self.inputs
    }

    /// What the model calls its inputs, from the first.
    pub fn input_names(&self) -> &[String] {
        &self.input_names
    }

    pub fn outputs(&self) -> &[TensorType] {
        &self.outputs
    }

    /// Takes the bytes of each input and gives those of each output, row-major and little-endian.
    pub fn run(&self, mut inputs: Vec<Vec<u8>>) -> Result<Vec<Vec<u8>>> {
        let (given, expected) = (inputs.len(), self.inputs.len());
        ensure!(given == expected, self.entry, "takes {expected} inputs, not {given}");
        for (number, (bytes, ty)) in inputs.iter().zip(&self.inputs).enumerate() {
            let (given, expected) = (bytes.len() as u64, ty.bytes());
            ensure!(given == expected, self.entry, "takes {expected} bytes as input{number}, not {given}");
        }
        let keys = self.random_key.map(|key| self.devices.random_keys(key).flat_map(u64::to_le_bytes).collect());
        inputs.extend(keys);
        let count = self.devices.get();
        let mut given = Vec::from_iter((0..count).map(|device| (device, Vec::new())));
        for mut input in inputs {
            let each = input.len() / count;
            for (device, own) in given.iter_mut().rev() {
                own.push(Rc::new(if *device == 0 {
                    std::mem::take(&mut input)
                } else {
                    input.split_off(*device * each)
                }));
            }
        }
        let mut interpreter = Interpreter::new(self.entry.module(), self.op_limit, self.externals.as_deref());
        interpreter.precompile(self.entry.module())?;
        let mut made = interpreter.call(self.entry, given)?.into_iter().map(|(_, own)| own);
        let mut outputs = Vec::from_iter(made.next().expect("there is a device").into_iter().map(Rc::unwrap_or_clone));
        made.for_each(|own| outputs.iter_mut().zip(own).for_each(|(all, more)| all.extend_from_slice(&more)));
        Ok(outputs)
    }
}
