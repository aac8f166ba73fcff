//! Runs a compiled program and its reference on the same inputs, and judges the difference.

use std::{hint::black_box, num::NonZeroU64};

use floe_executable::{Executable, Tensor};
use floe_isa::ElementType;
use floe_mlir::{Error, Op, Result};
use floe_planes::{AutoCast, Plan, Tolerance};
use floe_tensors::{Comparison, Evidence, Mismatch, TensorType, output_name, value, widen};

use super::culprit;
use crate::{Model, Precision, blame, tensors::stacked_types_of};

/// A result is wrong if so many shaken runs do not explain it. Most right ones need none.
const SHAKEN_RUNS: usize = 32;

/// The plan that a program was compiled with, and the inputs to judge it on.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub plan: &'a Plan,
    /// The level that the user wrote the program at.
    pub inputs: &'a [Vec<u8>],
}

pub struct Verdict {
    /// The first output that is wrong, and how.
    pub mismatch: Option<(usize, Mismatch)>,
    /// The share of the reference's elements that are finite. Agreement on the others says little.
    pub finite_share: f64,
}

impl Trial<'_> {
    /// Turns a mismatch into an error, at the first op that goes wrong if that can be found. `explain` adds to that
    /// error, and to no other.
    pub fn require(
        &self,
        model: &Model,
        executable: &Executable,
        explain: impl FnOnce(Error) -> Error,
    ) -> Result<Verdict> {
        let verdict = self.judge(model, executable, SHAKEN_RUNS)?;
        let Some((output, mismatch)) = &verdict.mismatch else { return Ok(verdict) };
        let name = output_name(*output);
        let error = Error::unlocated(format!("the simulated result differs from the reference: {name}{mismatch}"));
        // The search only adds to the error, so its own failure must not hide it.
        Err(explain(culprit::locate(model, self, error.clone()).unwrap_or(error)))
    }

    pub fn judge(&self, model: &Model, executable: &Executable, shaken_runs: usize) -> Result<Verdict> {
        // The simulator goes first, because it stops a loop that never ends on these inputs.
        let inputs: Vec<_> = self.inputs.iter().map(Vec::as_slice).collect();
        let got =
            model.compiler().simulator(executable)?.run(&inputs).map_err(|fault| blame::simulated(fault, model))?;
        let types = stacked_types_of(&executable.outputs, executable.devices);
        // A tolerance is a promise about the user's program. Without one, casting was asked for and is only rounding.
        let tolerance = self.plan.tensorizer.tolerance;
        let reference = self.reference(model, self.plan.auto_cast.filter(|_| tolerance.is_none()))?;
        let outputs = types.iter().zip(got.iter().zip(&reference));
        let comparisons: Vec<_> = outputs.map(|(ty, (got, reference))| Comparison { ty, got, reference }).collect();

        let mismatch = if let Some(Tolerance { percent, absolute }) = tolerance {
            first_failure(comparisons.iter().map(|pair| pair.within_tolerance(percent, absolute)))
        } else if is_one_division(model.reread()?.op()) {
            first_failure(comparisons.iter().map(|pair| pair.within_tolerance(0.0, 0.0)))
        } else {
            self.beyond_rounding(model, executable, &comparisons, shaken_runs)?
        };
        Ok(Verdict { mismatch, finite_share: finite_share(&types, &reference) })
    }

    fn beyond_rounding(
        &self,
        model: &Model,
        executable: &Executable,
        comparisons: &[Comparison],
        shaken_runs: usize,
    ) -> Result<Option<(usize, Mismatch)>> {
        let exact = self.widened(model, executable, Precision::Exact)?;
        let mut evidence: Vec<_> =
            comparisons.iter().zip(&exact).map(|(&pair, exact)| Evidence::new(pair, exact)).collect();
        let mut mismatch = first_failure(evidence.iter().map(Evidence::verdict));
        for seed in (1..).filter_map(NonZeroU64::new).take(shaken_runs) {
            if mismatch.is_none() {
                break;
            }
            // Shaken, a loop may never converge. Such a run excuses nothing.
            let precision = Precision::Shaken { cast: self.plan.auto_cast, seed };
            let Ok(shaken) = self.widened(model, executable, precision) else { break };
            evidence.iter_mut().zip(&shaken).for_each(|(evidence, run)| evidence.add_shaken(run));
            mismatch = first_failure(evidence.iter().map(Evidence::verdict));
        }
        Ok(mismatch)
    }

    fn reference(&self, model: &Model, cast: Option<AutoCast>) -> Result<Vec<Vec<u8>>> {
        model
            .reread()?
            .on(self.plan.devices)?
            .reference(cast.map_or(Precision::AsWritten, Precision::Cast))?
            .run(self.inputs.to_vec())
    }

    fn widened(&self, model: &Model, executable: &Executable, precision: Precision) -> Result<Vec<Vec<u8>>> {
        let mut model = model.reread()?.on(self.plan.devices)?;
        let reference = model.reference(precision)?;
        // The program holds `f8E4M3FN` as bytes, so such a tensor enters and leaves as it is.
        let is_wide = |ty: &TensorType| ty.element == ElementType::F64;
        let inputs = reference.inputs().iter().zip(&executable.inputs).zip(self.inputs);
        let inputs =
            inputs.map(|((ty, given), data)| if is_wide(ty) { widen(given.element, data) } else { data.clone() });
        let outputs = reference.outputs().iter().zip(reference.run(inputs.collect())?);
        Ok(outputs.map(|(ty, data)| if is_wide(ty) { data } else { widen(ty.element, &data) }).collect())
    }
}

fn first_failure(outcomes: impl Iterator<Item = Result<(), Mismatch>>) -> Option<(usize, Mismatch)> {
    outcomes.enumerate().find_map(|(output, outcome)| Some((output, outcome.err()?)))
}

/// Such a program has one right result, if it is on real numbers.
fn is_one_division(module: Op<'_>) -> bool {
    let computes = |op: &Op| {
        !matches!(op.dialect(), "builtin" | "func")
            && !matches!(op.name(), "stablehlo.constant" | "stablehlo.broadcast_in_dim")
    };
    let ops: Vec<Op> = module.walk().filter(computes).take(2).collect();
    matches!(ops[..], [op] if op.name() == "stablehlo.divide" && op.result(0).ty().element().is_float())
}

fn finite_share(types: &[TensorType], tensors: &[Vec<u8>]) -> f64 {
    let values =
        types.iter().zip(tensors).flat_map(|(ty, data)| ty.elements(data).map(|bytes| value(ty.element, bytes)));
    let (finite, all) = values.fold((0u64, 0u64), |(finite, all), x| (finite + u64::from(x.is_finite()), all + 1));
    if finite == all { 1.0 } else { finite as f64 / all as f64 }
}

/// Refuses a comparison whose tensors this process could not hold, which would otherwise abort it.
pub fn check_room(executable: &Executable) -> Result<()> {
    // Each is there as it is, as the reference's copy, and widened to 64 bits for the exact and for a shaken run.
    let copies = |tensor: &Tensor| 2 * tensor.bytes() + tensor.bytes() / tensor.element.bytes() * 16;
    let bytes: u64 = executable.inputs.iter().chain(&executable.outputs).map(copies).sum();
    let bytes = bytes.saturating_mul(executable.devices.get() as u64);
    black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes as usize).map_err(|_| {
        Error::unlocated(format!("comparing with the reference needs {bytes} bytes, which this machine lacks"))
            .help("--verify=static needs no data")
    })
}
