//! Lowers what works on whole rows along one dimension: scans and sorts. Rows are independent, and never empty.

use floe_mlir::{Builder, Op, Type, Value};
use floe_penguin::{Index, ScanOp, SortOp};
use floe_scalar::Predicate;

use super::body::Lowering;
use super::loops::{Loops, Storage, as_indices};

/// The rounding error of a running sum grows with its length, so a longer one is done in chunks.
const LONGEST_RUNNING_SUM: i64 = 1024;

/// One row of each of an op's inputs and results.
struct Row<'c> {
    inputs: Vec<Storage<'c>>,
    results: Vec<Storage<'c>>,
    /// The row's place in the other dimensions.
    point: Vec<Index<'c>>,
    dimension: usize,
    length: i64,
}

impl<'c> Row<'c> {
    fn at(&self, position: impl Into<Index<'c>>) -> Vec<Index<'c>> {
        [&self.point[..self.dimension], &[position.into()], &self.point[self.dimension..]].concat()
    }

    fn read(&self, b: Builder<'c>, position: impl Into<Index<'c>>) -> Vec<Value<'c>> {
        let at = self.at(position);
        self.inputs.iter().map(|input| input.read(b, &at)).collect()
    }

    fn write(&self, b: Builder<'c>, position: impl Into<Index<'c>>, elements: &[Value<'c>]) {
        let at = self.at(position);
        self.results.iter().zip(elements).for_each(|(result, &element)| result.write(b, &at, element));
    }
}

/// Two lists of a row's positions. Each pass of a sort reads one and writes the other.
struct Orders<'c>(Storage<'c>);

impl<'c> Orders<'c> {
    fn read(&self, b: Builder<'c>, list: &Index<'c>, rank: Value<'c>) -> Value<'c> {
        b.index_cast(self.0.read(b, &[list.clone(), rank.into()]), Type::index(b.context()))
    }

    fn write(&self, b: Builder<'c>, list: &Index<'c>, rank: Value<'c>, position: Value<'c>) {
        self.0.write(b, &[list.clone(), rank.into()], b.index_cast(position, self.0.memref.ty().element()));
    }
}

impl<'c> Lowering<'c> {
    fn for_each_row(
        &mut self,
        b: Builder<'c>,
        op: Op<'c>,
        dimension: usize,
        mut visit: impl FnMut(&mut Self, Builder<'c>, &Row<'c>),
    ) {
        let mut others = op.result(0).ty().shape();
        let length = others.remove(dimension);
        self.in_parallel(b, &others, |this, b, point| {
            let inputs = op.operands().map(|input| this.storage(input)).collect();
            let results = op.results().map(|result| this.storage(result)).collect();
            visit(this, b, &Row { inputs, results, point: as_indices(point), dimension, length });
        });
    }

    pub fn scan(&mut self, b: Builder<'c>, scan: ScanOp<'c>) {
        self.for_each_row(b, *scan, scan.dimension() as usize, |this, b, row| {
            let (start, direction) = if scan.reverse() { (row.length - 1, -1) } else { (0, 1) };
            if row.length > LONGEST_RUNNING_SUM && is_float_sum(scan) {
                return sum_in_chunks(b, scan, row, |step| Index::from(step) * direction + start);
            }
            let first = row.read(b, start);
            row.write(b, start, &first);
            b.repeat(row.length - 1, &first, |b, step, totals| {
                let position = (Index::from(step) + 1) * direction + start;
                let totals =
                    this.inline(b, scan.combiner().block(), &[totals, &row.read(b, position.clone())].concat());
                row.write(b, position, &totals);
                totals
            });
        });
    }

    /// A bottom-up merge sort of each row's positions, and then one gather of its elements. Every loop's trip count is
    /// fixed, so the cost is known, and any comparator gives a permutation.
    pub fn sort(&mut self, b: Builder<'c>, sort: SortOp<'c>) {
        self.for_each_row(b, *sort, sort.dimension() as usize, |this, b, row| {
            let position = Type::integer(b.context(), if i32::try_from(row.length).is_ok() { 32 } else { 64 });
            let orders = Orders(this.scratch(b, Type::tensor(&[2, row.length], position)));
            this.in_order(b, &[row.length], |_, b, rank| orders.write(b, &0.into(), rank[0], rank[0]));

            let passes = i64::from((row.length as u64).next_power_of_two().ilog2());
            this.in_order(b, &[passes], |this, b, pass| {
                merge_pass(b, &orders, pass[0], row.length, |b, x, y| this.goes_before(b, sort, row, [x, y]));
            });
            this.in_order(b, &[row.length], |_, b, rank| {
                row.write(b, rank[0], &row.read(b, orders.read(b, &(passes % 2).into(), rank[0])));
            });
        });
    }

    /// Whether the comparator puts the elements at the first position before those at the second.
    fn goes_before(&mut self, b: Builder<'c>, sort: SortOp<'c>, row: &Row<'c>, positions: [Value<'c>; 2]) -> Value<'c> {
        let comparator = sort.comparator().block();
        let element = |(number, argument): (usize, Value<'c>)| {
            // A load is dear, and an input that only follows the keys is never looked at.
            if argument.has_uses() { row.inputs[number / 2].read(b, &row.at(positions[number % 2])) } else { argument }
        };
        let elements: Vec<_> = comparator.arguments().enumerate().map(element).collect();
        self.inline(b, comparator, &elements)[0]
    }
}

/// Whether the combiner adds each input to its own total, and does no more.
fn is_float_sum<'c>(scan: ScanOp<'c>) -> bool {
    let combiner = scan.combiner().block();
    let count = scan.result_count();
    combiner.terminator().operands().enumerate().all(|(input, combined)| {
        let pair = [combiner.argument(input), combiner.argument(count + input)];
        let adds_pair = |op: Op<'c>| op.name() == "arith.addf" && pair.iter().all(|&it| op.operands().any(|x| x == it));
        combined.defining_op().is_some_and(adds_pair)
    })
}

/// Carries the sums of the earlier chunks and those of the current one, which holds about the square root of the row.
fn sum_in_chunks<'c>(b: Builder<'c>, scan: ScanOp<'c>, row: &Row<'c>, position: impl Fn(Value<'c>) -> Index<'c>) {
    let last_in_chunk = (1 << (row.length.ilog2() / 2)) - 1;
    let zeros: Vec<_> = scan.results().into_iter().map(|result| b.float(result.ty().element(), -0.0)).collect();
    b.repeat(row.length, &zeros.repeat(2), |b, step, carried| {
        let (earlier, chunk) = carried.split_at(zeros.len());
        let add = |left: &[Value<'c>], right: &[Value<'c>]| -> Vec<_> {
            left.iter().zip(right).map(|(&left, &right)| b.binary("arith.addf", left, right)).collect()
        };
        let chunk = add(chunk, &row.read(b, position(step)));
        let totals = add(earlier, &chunk);
        row.write(b, position(step), &totals);

        let in_chunk = b.binary("arith.andi", step, b.index(last_in_chunk));
        let ends = b.compare(Predicate::Eq, in_chunk, b.index(last_in_chunk));
        let after_chunk = totals.iter().chain(&zeros);
        after_chunk.zip(earlier.iter().chain(&chunk)).map(|(&ended, &going)| b.select(ends, ended, going)).collect()
    });
}

/// Merges each pair of neighbouring sorted runs of `2 ^ pass` positions, writing one position a trip.
fn merge_pass<'c>(
    b: Builder<'c>,
    orders: &Orders<'c>,
    pass: Value<'c>,
    length: i64,
    goes_before: impl FnOnce(Builder<'c>, Value<'c>, Value<'c>) -> Value<'c>,
) {
    let source = Index::from(b.binary("arith.andi", pass, b.index(1)));
    let target = Index::from(1) - source.clone();
    let run = b.binary("arith.shli", b.index(1), pass);
    let pair_mask = b.evaluate(Index::from(run) * -2);
    b.repeat(length, &[b.index(0)], |b, rank, carried| {
        let at_most = |value, limit| b.binary("arith.minui", value, b.index(limit));
        let start = b.binary("arith.andi", rank, pair_mask);
        let [middle, end] = [1, 2].map(|runs| at_most(b.evaluate(Index::from(run) * runs + start), length));

        // The heads of the two runs. Between them they have given `rank - start` positions.
        let left = b.select(b.compare(Predicate::Eq, rank, start), start, carried[0]);
        let right = b.evaluate(Index::from(middle) + rank - left);
        let [from_left, from_right] = [left, right].map(|head| orders.read(b, &source, at_most(head, length - 1)));

        // A tie goes to the left, which keeps the sort stable.
        let right_wins =
            b.binary("arith.ori", b.compare(Predicate::Uge, left, middle), goes_before(b, from_right, from_left));
        let take_right = b.binary("arith.andi", b.compare(Predicate::Ult, right, end), right_wins);
        orders.write(b, &target, rank, b.select(take_right, from_right, from_left));
        vec![b.select(take_right, left, b.evaluate(Index::from(left) + 1))]
    });
}
