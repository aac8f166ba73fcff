//! Runs a compiled program and its reference on the same inputs, and judges the difference.

use std::hint::black_box;

use floe_executable::{Executable, Tensor};
use floe_mlir::{Error, Result};
use floe_planes::{AutoCast, Plan, Tolerance};
use floe_tensors::{Comparison, Mismatch, output_name, value, widen};

use super::culprit;
use crate::{Model, Precision, tensors::types_of};

const MISMATCH: &str = "the simulated result differs from the reference";

/// The plan that a program was compiled with, and the inputs to judge it on.
#[derive(Clone, Copy)]
pub struct Trial<'a> {
    pub plan: &'a Plan,
    pub inputs: &'a [Vec<u8>],
}

pub struct Verdict {
    /// The first output that is wrong, and how.
    pub mismatch: Option<(usize, Mismatch)>,
    /// Whether the reference's outputs are all finite. If not, agreement says little.
    pub all_finite: bool,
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
        let got =
            model.compiler().simulator(executable)?.run(&self.inputs.iter().map(Vec::as_slice).collect::<Vec<_>>())?;
        let types = types_of(&executable.outputs);
        // A tolerance is a promise about the user's program. Without one, casting was asked for and is only rounding.
        let tolerance = self.plan.tensorizer.tolerance;
        let reference = self.reference(model, self.plan.auto_cast.filter(|_| tolerance.is_none()))?;
        let exact = if tolerance.is_none() { self.exact(model, executable)? } else { Vec::new() };

        let mismatch = types.iter().enumerate().find_map(|(output, ty)| {
            let comparison = Comparison { ty, got: &got[output], reference: &reference[output] };
            let outcome = match tolerance {
                Some(Tolerance { percent, absolute }) => comparison.within_tolerance(percent, absolute),
                None => comparison.within_rounding(&exact[output]),
            };
            Some((output, outcome.err()?))
        });
        let mut outputs = types.iter().zip(&reference);
        let all_finite = outputs.all(|(ty, data)| ty.elements(data).all(|bytes| value(ty.element, bytes).is_finite()));
        Ok(Verdict { mismatch, all_finite })
    }

    fn reference(&self, model: &Model, cast: Option<AutoCast>) -> Result<Vec<Vec<u8>>> {
        model.reread()?.reference(cast.map_or(Precision::AsWritten, Precision::Cast))?.run(self.inputs.to_vec())
    }

    fn exact(&self, model: &Model, executable: &Executable) -> Result<Vec<Vec<u8>>> {
        let inputs = executable.inputs.iter().zip(self.inputs).map(|(tensor, data)| widen(tensor.element, data));
        model.reread()?.reference(Precision::Exact)?.run(inputs.collect())
    }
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
