//! `hlo-choose-platform`: keeps only the code of one platform in a function that JAX exported for several.
//!
//! Such a module passes the platform's index to each function, and picks among its lowerings with `case`. The reader of
//! `jax.export` files makes that index a marked constant. The pass runs before `hlo-check`, which would refuse the calls
//! of libraries that the other platforms make.

use floe_hlo::stablehlo::{CaseOp, ConstantOp};
use floe_mlir::{Attribute, Builder, FuncOp, Op, Options, Pass, Result, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::{calls::Functions, known::splat};

pub static PASS: Pass =
    Pass::on_module("hlo-choose-platform", "Drop the code that JAX exported for other platforms", run);

const MARK: &str = "jax.global_constant";

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let Ok(entry) = FuncOp::entry(module) else { return Ok(()) };
    let constant = entry.walk().filter_map(ConstantOp::cast).find(|constant| is_mark(constant.attribute(MARK)));
    let Some((constant, index)) = constant.and_then(|it| Some((it.result(), integer(it.result())?))) else {
        return Ok(());
    };
    let used_before = reachable(entry);
    for &function in &used_before {
        let marked = function.body().filter(|_| is_mark(function.argument_attribute(0, MARK)));
        choose(function, marked.map_or(constant, |body| body.argument(0)), index);
    }
    used_before.difference(&reachable(entry)).for_each(|unused| unused.erase());
    Ok(())
}

fn is_mark(attribute: Option<Attribute<'_>>) -> bool {
    attribute.and_then(Attribute::as_str) == Some("_platform_index")
}

fn integer(value: Value<'_>) -> Option<i64> {
    splat(value)?.as_int()
}

/// One `case` often gives the index of the next.
fn choose<'c>(function: FuncOp<'c>, platform: Value<'c>, index: i64) {
    let mut known = FxHashMap::from_iter([(platform, index)]);
    for case in Vec::from_iter(function.walk().filter_map(CaseOp::cast)) {
        // It may have gone with a branch that was not chosen.
        let Some(&index) = function.contains(*case).then(|| known.get(&case.index())).flatten() else { continue };
        let branch = case.regions().nth(index as usize).or(case.regions().next_back()).expect("a case has a branch");
        let (b, ops) = (Builder::before(*case), Vec::from_iter(branch.block().ops()));
        let (terminator, body) = ops.split_last().expect("a block has a terminator");
        body.iter().for_each(|&op| b.move_op(op));
        let results = Vec::from_iter(terminator.operands());
        known.extend(results.iter().filter_map(|&result| Some((result, integer(result)?))));
        case.replace_with(results);
    }
}

fn reachable(entry: FuncOp<'_>) -> FxHashSet<FuncOp<'_>> {
    let functions = Functions::of(entry.module());
    let (mut seen, mut unvisited) = (FxHashSet::from_iter([entry]), vec![entry]);
    while let Some(caller) = unvisited.pop() {
        unvisited.extend(caller.walk().filter_map(|op| functions.callee(op)).filter(|&callee| seen.insert(callee)));
    }
    seen
}
