//! `hlo-flatten-tuples`: replaces each tuple by its tensors, depth first, and drops tokens.
//!
//! The entry function's arguments and results are flattened too, which gives a run's inputs and outputs their numbers.
//! A token only orders transfers, and `hlo-check` has refused those. The pass runs after `hlo-expand-calls`, which
//! reads the tuples of custom calls as they were written.

use floe_hlo::stablehlo::AnyOp;
use floe_mlir::{Op, Options, Pass, Result, Type, Value};

use crate::split::{Parts, Split};

pub static PASS: Pass = Pass::on_module("hlo-flatten-tuples", "Replace tuples by their tensors, and drop tokens", run);

const TUPLES: Split = Split { parts, compute };

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    TUPLES.run(module)
}

/// The tensors in a value of type `ty`.
pub fn leaves(ty: Type<'_>) -> Vec<Type<'_>> {
    TUPLES.flat_types([ty])
}

fn parts(ty: Type<'_>) -> Option<Vec<Type<'_>>> {
    if ty.is_tensor() {
        return None;
    }
    let is_token = || ty.to_string() == "!stablehlo.token";
    ty.as_tuple().map(|members| TUPLES.flat_types(members)).or_else(|| is_token().then(Vec::new))
}

fn compute<'c>(op: Op<'c>, parts: &Parts<'c>) -> Result<Option<Vec<Value<'c>>>> {
    Ok(match AnyOp::cast(op) {
        Some(AnyOp::Tuple(_) | AnyOp::CreateToken(_) | AnyOp::AfterAll(_)) => Some(parts.flattened(op)),
        Some(AnyOp::GetTupleElement(get)) => {
            let members = get.operand().ty().as_tuple().expect("ODS requires a tuple");
            let before = TUPLES.flat_types(members.into_iter().take(get.index() as usize)).len();
            Some(parts.of(get.operand())[before..][..leaves(get.result().ty()).len()].to_vec())
        }
        _ => None,
    })
}
