//! `floe-cut`: ends the entry function after one of its ops, and returns every tensor that the rest would have read.
//!
//! Once a value has gone wrong, every later cut holds it or something made from it. So a search by halves over the
//! cuts finds the first op that a compile gets wrong. It runs on tensors, at the HLO or the penguin level.

use floe_mlir::{FuncOp, Op, Options, Pass, PassOption, Result, Value, ensure};

const AFTER: PassOption<usize> = PassOption::new("after", "0", "The position of the last op to keep");

pub static PASS: Pass = Pass::on_module("floe-cut", "End the entry function early", run).options(&[AFTER.spec]);

fn run(module: Op<'_>, options: &Options) -> Result<()> {
    let entry = FuncOp::entry(module)?;
    let ops: Vec<Op> = entry.body().into_iter().flat_map(|body| body.ops()).collect();
    let last = options.get(&AFTER)?;
    ensure!(last < ops.len().saturating_sub(1), entry, "has no op {last} before its end");
    let (kept, [dropped @ .., terminator]) = ops.split_at(last + 1) else { unreachable!("the terminator is left") };

    let comes_later = |user: Op| {
        let mut outer = [user].into_iter().chain(user.ancestors());
        outer.find(|op| op.parent() == Some(*entry)).is_some_and(|op| kept[last].is_before(op))
    };
    let values = kept.iter().flat_map(|op| op.results());
    let live: Vec<Value> = values.filter(|value| value.ty().is_tensor() && value.users().any(comes_later)).collect();

    terminator.set_operands(&live);
    dropped.iter().rev().for_each(|op| op.erase());
    entry.set_signature(&entry.signature().0, &live.iter().map(|value| value.ty()).collect::<Vec<_>>());
    entry.remove_attribute("res_attrs");
    Ok(())
}
