//! Lowers control flow to `scf`, still on tensors. Each condition is a load from a `tensor<i1>`.

use floe_hlo::{
    Direction,
    stablehlo::{CaseOp, IfOp, WhileOp},
};
use floe_mlir::{Builder, Op, Region, Result, Type, Value};
use floe_penguin::Build;

use super::{
    Facts,
    body::{load, tabulate},
    lower_block,
};

pub fn if_else<'c>(b: Builder<'c>, op: IfOp<'c>, facts: &Facts<'c>) -> Result<Vec<Value<'c>>> {
    let branch = new_if(b, op.pred(), *op);
    move_body(op.true_branch(), branch.region(0), facts)?;
    move_body(op.false_branch(), branch.region(1), facts)?;
    Ok(branch.results().collect())
}

/// A chain of `scf.if` over the branches from `first` on. The last takes every index that no other does.
pub fn case<'c>(b: Builder<'c>, op: CaseOp<'c>, first: usize, facts: &Facts<'c>) -> Result<Vec<Value<'c>>> {
    let block = op.region(first).block();
    if first + 1 == op.region_count() {
        lower_block(block, facts)?;
        let end = block.terminator();
        block.ops().take_while(|&inner| inner != end).for_each(|inner| b.move_op(inner));
        return Ok(end.operands().collect());
    }

    let chosen = tabulate(b, Type::tensor(&[], Type::integer(b.context(), 1)), |b, _| {
        let index = load(b, op.index(), &[]);
        index.compare(Direction::Eq, index.int(first as i64))
    });
    let branch = new_if(b, chosen, *op);
    move_body(block.region(), branch.region(0), facts)?;
    let otherwise = b.enter(branch.region(1), &[]);
    let results = case(otherwise, op, first + 1, facts)?;
    otherwise.op("scf.yield").operands(results).build();
    Ok(branch.results().collect())
}

pub fn while_loop<'c>(b: Builder<'c>, op: WhileOp<'c>, facts: &Facts<'c>) -> Result<Vec<Value<'c>>> {
    let lowered = b.op("scf.while").operands(op.inputs()).results(op.results().map(Value::ty)).regions(2).build();
    let test = op.cond().block();
    lower_block(test, facts)?;
    let (end, at_end) = (test.terminator(), Builder::before(test.terminator()));
    at_end.op("scf.condition").operand(at_end.load(end.operand(0), &[])).operands(test.arguments()).build();
    end.erase();
    lowered.region(0).take_body(op.cond());
    move_body(op.body(), lowered.region(1), facts)?;
    Ok(lowered.results().collect())
}

/// An `scf.if` without blocks, that has the results of `op`.
fn new_if<'c>(b: Builder<'c>, condition: Value<'c>, op: Op<'c>) -> Op<'c> {
    b.op("scf.if").operand(b.load(condition, &[])).results(op.results().map(Value::ty)).regions(2).build()
}

/// Lowers the ops of `from` and moves them to `to`, where they end in an `scf.yield`.
fn move_body<'c>(from: Region<'c>, to: Region<'c>, facts: &Facts<'c>) -> Result<()> {
    lower_block(from.block(), facts)?;
    let end = from.block().terminator();
    Builder::before(end).op("scf.yield").operands(end.operands()).build();
    end.erase();
    to.take_body(from);
    Ok(())
}
