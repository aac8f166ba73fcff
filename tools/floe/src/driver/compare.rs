//! Runs a compiled program and its reference on the same inputs, and judges the difference.

use std::{cell::LazyCell, hint::black_box};

use floe_executable::{Executable, Tensor};
use floe_mlir::{Error, Result};
use floe_planes::{AutoCast, Level, Plan, Tolerance};
use floe_tensors::{Comparison, Mismatch, TensorType, output_name, value, widen};

use super::culprit;
use crate::{Model, Precision, blame, tensors::types_of};

const MISMATCH: &str = "the simulated result differs from the reference";

/// The plan that a program was compiled with, and the inputs to judge it on.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub plan: &'a Plan,
    /// The level that the user wrote the program at.
    pub from: Level,
    pub inputs: &'a [Vec<u8>],
}

pub struct Verdict {
    /// The first output that is wrong, and how.
    pub mismatch: Option<(usize, Mismatch)>,
    /// The share of the reference's elements that are finite. Agreement on the others says little.
    pub finite_share: f64,
}

impl Trial<'_> {
    /// Turns a mismatch into an error, at the first op that goes wrong if that can be found.
    pub fn require(&self, model: &Model, executable: &Executable) -> Result<Verdict> {
        let verdict = self.judge(model, executable)?;
        let Some((output, mismatch)) = &verdict.mismatch else { return Ok(verdict) };
        let error = Error::unlocated(format!("{MISMATCH}: {}{mismatch}", output_name(*output)));
        // The search only adds to the error, so its own failure must not hide it.
        Err(culprit::locate(model, self, error.clone()).unwrap_or(error))
    }

    pub fn judge(&self, model: &Model, executable: &Executable) -> Result<Verdict> {
        // The simulator goes first, because it stops a loop that never ends on these inputs.
        let inputs: Vec<_> = self.inputs.iter().map(Vec::as_slice).collect();
        let got =
            model.compiler().simulator(executable)?.run(&inputs).map_err(|fault| blame::simulated(fault, self.from))?;
        let types = types_of(&executable.outputs);
        // A tolerance is a promise about the user's program. Without one, casting was asked for and is only rounding.
        let tolerance = self.plan.tensorizer.tolerance;
        let reference = self.reference(model, self.plan.auto_cast.filter(|_| tolerance.is_none()))?;
        let comparisons = || {
            let outputs = types.iter().zip(got.iter().zip(&reference));
            outputs.map(|(ty, (got, reference))| Comparison { ty, got, reference }).enumerate()
        };

        let mismatch = if let Some(Tolerance { percent, absolute }) = tolerance {
            comparisons().find_map(|(output, pair)| Some((output, pair.within_tolerance(percent, absolute).err()?)))
        } else {
            let exact = self.widened(model, executable, Precision::Exact)?;
            // Few programs need the third run. If it fails, it excuses nothing.
            let liberal = LazyCell::new(|| self.widened(model, executable, Precision::Liberal).ok());
            comparisons().find_map(|(output, pair)| {
                let outcome = pair.within_rounding(&exact[output], None).or_else(|_| {
                    pair.within_rounding(&exact[output], liberal.as_ref().map(|liberal| liberal[output].as_slice()))
                });
                Some((output, outcome.err()?))
            })
        };
        Ok(Verdict { mismatch, finite_share: finite_share(&types, &reference) })
    }

    fn reference(&self, model: &Model, cast: Option<AutoCast>) -> Result<Vec<Vec<u8>>> {
        model.reread()?.reference(cast.map_or(Precision::AsWritten, Precision::Cast))?.run(self.inputs.to_vec())
    }

    fn widened(&self, model: &Model, executable: &Executable, precision: Precision) -> Result<Vec<Vec<u8>>> {
        let inputs = executable.inputs.iter().zip(self.inputs).map(|(tensor, data)| widen(tensor.element, data));
        model.reread()?.reference(precision)?.run(inputs.collect())
    }
}

fn finite_share(types: &[TensorType], tensors: &[Vec<u8>]) -> f64 {
    let values =
        types.iter().zip(tensors).flat_map(|(ty, data)| ty.elements(data).map(|bytes| value(ty.element, bytes)));
    let (finite, all) = values.fold((0u64, 0u64), |(finite, all), x| (finite + u64::from(x.is_finite()), all + 1));
    if finite == all { 1.0 } else { finite as f64 / all as f64 }
}

/// Refuses a comparison whose tensors this process could not hold, which would otherwise abort it.
pub fn check_room(executable: &Executable) -> Result<()> {
    // Each is there as it is, as the reference's copy, and widened to 64 bits.
    let copies = |tensor: &Tensor| 2 * tensor.bytes() + tensor.bytes() / tensor.element.bytes() * 8;
    let bytes: u64 = executable.inputs.iter().chain(&executable.outputs).map(copies).sum();
    black_box(&mut Vec::<u8>::new()).try_reserve_exact(bytes as usize).map_err(|_| {
        Error::unlocated(format!("comparing with the reference needs {bytes} bytes, which this machine lacks"))
            .help("--verify=static needs no data")
    })
}

pub fn is_mismatch(error: &Error) -> bool {
    error.message.starts_with(MISMATCH)
}
