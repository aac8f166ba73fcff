//! `penguin-expand-sorts`: writes a sort as nests, since no instruction sorts.
//!
//! It takes a comparator that compares keys in turn, as those of all libraries do. It runs first in the middle end, so
//! that fusion can compute the keys where their inputs are, and an `argsort` needs no tensor of indices.

use floe_mlir::{Op, Options, Pass, Result};
use floe_penguin::SortOp;
use itertools::Itertools;

use crate::heuristics::{PAIRS_PER_EXCHANGE, PAIRS_PER_STAGE};
use crate::ir::{self, ValueTable};
use crate::kernel::{Sort, TensorId};

pub static PASS: Pass = Pass::on_function("penguin-expand-sorts", "Write sorts as comparisons and gathers", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    let mut table = ValueTable::new(function.context());
    // Consumers go first, so that no tensor is replaced after it was numbered.
    for op in ir::tensor_ops(function).into_iter().rev().filter_map(SortOp::cast) {
        if op.operand(0).ty().shape()[op.dimension() as usize] == 1 {
            op.replace_with(op.inputs());
        } else if let Ok(sort) = table.read_sort(op) {
            let sources = if counting_pays(&sort) {
                by_counting(*op, &sort, &mut table)
            } else {
                by_network(*op, &sort, &mut table)
            };
            let fetch = |position| table.like(op.result(position), &sort.fetched(position, sources));
            op.replace_with((0..op.result_count()).map(fetch).collect_vec());
        }
    }
    ir::erase_unused(function);
    Ok(())
}

fn counting_pays(sort: &Sort) -> bool {
    let pairs = sort.rows() as f64 * (sort.length() as f64).powi(2);
    let elements = (sort.rows() * sort.padded_length()) as f64;
    sort.length() <= Sort::LONGEST_RANKED
        && pairs <= sort.stages().count() as f64 * (PAIRS_PER_STAGE + PAIRS_PER_EXCHANGE * elements)
}

/// Gives the place that each element of the sorted rows came from, as the next function does.
fn by_counting<'c>(op: Op<'c>, sort: &Sort, table: &mut ValueTable<'c>) -> TensorId {
    let digits = sort.digits_by_row().iter().map(|digit| table.insert_before(op, digit)[0]).collect_vec();
    let ranks = table.insert_before(op, &sort.ranks(&digits))[0];
    table.insert_before(op, &sort.sources_by_rank(ranks))[0]
}

fn by_network<'c>(op: Op<'c>, sort: &Sort, table: &mut ValueTable<'c>) -> TensorId {
    let mut digits = Vec::new();
    for digit in sort.digits_by_place() {
        if digit.store.is_some() {
            let padding = table.insert_before(op, &sort.padding())[0];
            digits.push(table.update_before(op, padding, &digit));
        } else {
            digits.extend(table.insert_before(op, &digit));
        }
    }
    let sorted = sort.stages().fold(digits, |digits, stage| table.insert_before(op, &sort.exchange(stage, &digits)));
    table.insert_before(op, &sort.sources_by_digit(*sorted.last().expect("a place is a digit")))[0]
}
