//! `hlo-expand-calls`: replaces the ops whose meaning comes from outside the program's own ops.
//!
//! A custom call becomes its formula, and a composite a call of its decomposition. An asynchronous pair becomes its
//! op. Sharding annotations vanish, because `hlo-check` has seen that none is left to carry out. The pass runs before inlining, since it makes calls.

mod formulas;
mod householder;
mod jacobi;
mod resize;
mod targets;

use floe_hlo::{sdy, stablehlo::AnyOp};
use floe_mlir::{Attribute, Builder, FuncOp, Mapping, Op, Options, Pass, Result, Value};
use floe_walrus::Embedded;

pub use self::targets::{Marker, Meaning, marker, target_names};
use crate::{order_host_calls::HostCall, tensor::values};

pub static PASS: Pass = Pass::on_module("hlo-expand-calls", "Replace custom calls, composites and shardings", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    // Last first, so that a region is done before it is copied.
    for op in Vec::from_iter(module.walk()).into_iter().rev() {
        if let Some(replacement) = expand(op)? {
            op.replace_with(replacement);
        }
    }
    Ok(())
}

fn expand(op: Op<'_>) -> Result<Option<Vec<Value<'_>>>> {
    use AnyOp::*;
    let b = || Builder::before(op);
    let inlined =
        || b().clone_body(op.body_block(), &mut op.body_block().arguments().zip(op.operands()).collect::<Mapping>());
    Ok(Some(match (AnyOp::cast(op), sdy::AnyOp::cast(op)) {
        _ if HostCall::cast(op).is_some() || Embedded::is_called_by(op) => return Ok(None),
        (Some(CustomCall(call)), _) => packed(op, Meaning::read(op, call.call_target_name())?)?,
        // Where Floe has the op itself, that is faster and more accurate than the exporter's decomposition.
        (Some(Composite(composite)), _) => match Meaning::read(op, composite.name()) {
            Ok(meaning) if composite.name().starts_with("chlo.") => packed(op, meaning)?,
            _ => {
                let callee = Attribute::symbol(op.context(), composite.decomposition());
                let call = b().op("func.call").attribute("callee", callee).operands(op.operands());
                call.results(op.results().map(Value::ty)).build().results().collect()
            }
        },
        (Some(Return(_)), _) => {
            let Some(comparator) = op.parent().and_then(FuncOp::cast) else { return Ok(None) };
            comparator.set_private();
            b().op("func.return").operands(op.operands()).build();
            Vec::new()
        }

        (Some(AsyncStart(_)), _) => {
            let done = op.result(0).users().next().expect("`hlo-check` has found its end");
            done.replace_with(inlined());
            op.erase();
            return Ok(None);
        }

        (_, Some(sdy::AnyOp::ManualComputation(_))) => inlined(),
        (_, None | Some(sdy::AnyOp::Return(_))) => return Ok(None),
        (_, Some(_)) => op.operands().take(op.result_count()).collect(),
    }))
}

/// A call from an HLO proto gives its several results as one tuple.
fn packed<'c>(op: Op<'c>, meaning: Meaning<'c>) -> Result<Vec<Value<'c>>> {
    let results = values(&formulas::expand(op, meaning)?);
    if results.iter().map(|result| result.ty()).eq(op.results().map(Value::ty)) {
        return Ok(results);
    }
    Ok(vec![Builder::before(op).op("stablehlo.tuple").operands(results).result(op.result(0).ty()).value()])
}
