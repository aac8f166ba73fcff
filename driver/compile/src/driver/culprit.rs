//! Finds the first op of a model whose compiled value is wrong, by compiling shorter and shorter parts of the model.

use floe_mlir::{Error, FuncOp, Op, Result};
use floe_planes::{Level, Stage};
use floe_source::Source;

use super::compare::Trial;
use crate::Model;

/// Fewer than for the verdict, since every part that is wrong pays for them all.
const SHAKEN_RUNS: usize = 6;

/// Moves `mismatch`, which `trial` found in the whole of `model`, to the op where it begins.
pub fn locate(model: &Model, trial: &Trial, mismatch: Error) -> Result<Error> {
    let mut whole = model.reread()?.on(trial.plan.devices)?;
    if whole.level() == Level::Hlo {
        // With calls inlined, the culprit is an op and not the function that holds it.
        whole.run(&whole.plain_plan()?.passes(Stage::Hlo))?;
    }
    let source = Source::new(model.name(), whole.to_text().into_bytes());
    let goes_wrong_by = |position: usize| -> Result<bool> {
        let mut part = model.compiler().read(&source)?;
        part.run(&format!("floe-cut{{after={position}}}"))?;
        let source = Source::new(model.name(), part.to_text().into_bytes());
        let mut part = model.compiler().read(&source)?;
        let executable = part.encode(trial.plan)?;
        Ok(trial.judge(&part, &executable, SHAKEN_RUNS)?.mismatch.is_some())
    };

    let ops: Vec<Op> = FuncOp::entry(whole.op())?.body_block().ops().filter(|op| op.next().is_some()).collect();
    let (mut right, mut wrong) = (0, ops.len());
    while right < wrong {
        let middle = right.midpoint(wrong);
        if goes_wrong_by(middle)? { wrong = middle } else { right = middle + 1 }
    }
    Ok(match ops.get(wrong) {
        Some(op) => {
            mismatch.or_at(op.location()).note(format!("this `{}` is the first op whose value differs", op.name()))
        }
        None => mismatch,
    })
}
