//! A whole compile: the pipelines, and the steps around them that run what they made.

mod autotune;
mod compare;
mod culprit;
mod emit;

use std::{convert::identity, time::Instant};

use compare::Trial;
pub use emit::Emit;
use floe_executable::Executable;
use floe_mlir::{Error, Result};
use floe_module::REPLICATED_INPUTS;
use floe_planes::{Level, Plan, Verify};
use floe_source::Source;
use floe_tensors::{Floats, Port, Spread, input_name};

use crate::{Model, blame, tensors};

const SEED: u64 = 0;

/// What `--verify` tries, until the reference's outputs are finite. An index out of bounds gives a NaN in JAX, and so
/// does the root of a negative number.
const SPREADS: [Spread; 4] = [
    Spread { floats: Floats::Scaled, integer_bound: 8 },
    Spread { floats: Floats::PositiveVectors, integer_bound: 2 },
    Spread { floats: Floats::Fraction, integer_bound: 2 },
    Spread { floats: Floats::Fraction, integer_bound: 1 },
];

/// Hears how a compile is going.
pub trait Progress {
    /// What is being done from now on, in a few words.
    fn activity(&self, _text: &str) {}
    /// A step has begun or ended.
    fn step(&self, text: &str);
    /// Something that the user asked for has been found out.
    fn finding(&self, text: &str);
    /// Something that the user asked for has been done only in part.
    fn warning(&self, text: &str);
}

/// What a compile is asked to do.
#[derive(Clone, Copy)]
pub struct Driver<'a> {
    pub plan: &'a Plan,
    /// Tensor files for `--verify` to run on. Without any, it makes its own inputs.
    pub inputs: &'a [Source],
    pub progress: &'a dyn Progress,
}

impl Driver<'_> {
    /// The plan with the autotuner's choice in it, if it asks for a search.
    pub fn tuned_plan(&self, model: &Model) -> Result<Plan> {
        autotune::choose(model, self.plan, self.progress)
    }

    /// Compiles `model`, which must be as it was read, and makes the checks that the plan asks for.
    pub fn compile(&self, model: &mut Model) -> Result<Executable> {
        let (from, start) = (model.level(), Instant::now());
        self.progress.activity("compiling");
        self.progress.step(&format!("running {}", self.plan.pipeline(from, Level::Neuron)));
        let executable = model.encode(self.plan)?;
        self.progress.step(&format!("compiled in {:.2} s", start.elapsed().as_secs_f64()));

        if self.plan.verify.is_some() {
            self.progress.activity("looking for races");
            model.compiler().simulator(&executable)?.verify().map_err(|fault| blame::simulated(fault, model))?;
        }
        let (validates, verifies) = (self.plan.tensorizer.validates, self.plan.verify == Some(Verify::Full));
        if (validates || verifies) && from > Level::Penguin {
            self.progress.finding(&format!("a program at the {from} level has no reference to be compared with"));
            return Ok(executable);
        }
        if (validates || verifies) && executable.host_functions().next().is_some() {
            self.progress.warning("the result was not compared with the reference's, since the program calls the host");
            return Ok(executable);
        }
        self.progress.activity("checking the result");
        if validates || verifies {
            compare::check_room(&executable)?;
        }
        if validates {
            self.validate(model, &executable)?;
        }
        if verifies {
            self.verify(model, &executable)?;
        }
        Ok(executable)
    }

    /// The `nki` mode's `run_simulator_after_BirCodeGenLoop`.
    fn validate(&self, model: &Model, executable: &Executable) -> Result<()> {
        self.progress.step("validating the result against the reference executor");
        let inputs = seeded_inputs(model, executable, Spread::default())?;
        let outcome = Trial { plan: self.plan, inputs: &inputs }.require(model, executable, identity);
        outcome.map(drop).map_err(|error| {
            error
                .note("the nki mode simulates its result on seeded standard normal inputs")
                .help("widen --tolerance, or skip this with --internal-disable-birsim-validation")
        })
    }

    fn verify(&self, model: &Model, executable: &Executable) -> Result<()> {
        self.progress.step("comparing the result with the reference executor's");
        let types = tensors::stacked_types_of(&executable.inputs, executable.devices);
        let compare = |inputs: &[Vec<u8>]| {
            let trial = Trial { plan: self.plan, inputs };
            trial.require(model, executable, |mismatch| self.blame(mismatch)).map(|verdict| verdict.finite_share)
        };
        let (mut share, mut on) = (0.0, "seeded inputs");
        if self.inputs.is_empty() {
            for spread in SPREADS {
                share = compare(&seeded_inputs(model, executable, spread)?)?.max(share);
                if share >= 1.0 {
                    break;
                }
            }
        } else {
            let inputs = tensors::bind(self.inputs, &Port::numbered(&types, input_name), &executable.model_names)?;
            let inputs: Vec<_> = inputs.into_iter().map(Vec::from).collect();
            (share, on) = (compare(&inputs)?, "the inputs given");
        }
        if share >= 1.0 {
            self.progress.finding(&format!("the simulated result matches the reference's, on {on}"));
        } else {
            self.progress.warning(&format!(
                "only {}% of the result was compared as numbers, and matches: on {on}, the rest of the reference's \
                 is infinite or NaN. --inputs can give better ones",
                (share * 1000.0).floor() / 10.0
            ));
        }
        Ok(())
    }

    /// A mismatch that no tolerance of the user's brought about is Floe's fault.
    fn blame(&self, mismatch: Error) -> Error {
        if self.plan.tensorizer.tolerance.is_none() {
            blame::on_floe(mismatch, "unless the model magnifies a change of rounding that docs/numerics.md allows")
        } else {
            mismatch
        }
    }
}

/// Each device gets its own, but for those that the model says are replicated.
fn seeded_inputs(model: &Model, executable: &Executable, spread: Spread) -> Result<Vec<Vec<u8>>> {
    let types = tensors::stacked_types_of(&executable.inputs, executable.devices);
    let (mut inputs, devices) = (floe_tensors::random(&types, SEED, spread), executable.devices.get());
    for position in REPLICATED_INPUTS.read(model.op())?.unwrap_or_default() {
        if let Some(stacked) = inputs.get_mut(position) {
            *stacked = stacked[..stacked.len() / devices].repeat(devices);
        }
    }
    Ok(inputs)
}
