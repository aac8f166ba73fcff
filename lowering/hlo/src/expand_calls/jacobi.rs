//! The eigenvectors and eigenvalues of batches of Hermitian matrices, by Jacobi's rotations in parallel.
//!
//! A round pairs row `i` of the upper half with row `i` of the lower, and rotates all pairs at once, so that the element
//! that each pair shares vanishes. The rows then move on as the players of a round robin do (Brent and Luk, 1985). After a
//! sweep of one round less than there are rows, every two have met and all are back in place. Sweeps repeat until what is
//! off the diagonal is below the type's precision.

use floe_hlo::{
    Direction::{Eq, Ge, Gt, Le, Lt},
    Padding, part_of,
};
use floe_mlir::{Result, Type};

use crate::{
    known::mantissa_bits,
    tensor::{Combiner, Tensor, repeat, repeat_while},
};

/// Convergence is quadratic, and takes about ten.
const MOST_SWEEPS: i64 = 60;

#[derive(Clone, Copy)]
pub struct Eigh {
    /// Which triangle is read.
    pub lower: bool,
    /// Whether the eigenvalues must rise.
    pub sorted: bool,
}

impl Eigh {
    /// The eigenvectors as columns, and the eigenvalues. A matrix that is not finite gives NaNs.
    pub fn apply(self, given: Tensor<'_>) -> Result<Vec<Tensor<'_>>> {
        let (shape, row, column) = (given.shape(), given.rank() - 2, given.rank() - 1);
        if given.ty().element_count() == 0 {
            return Ok(vec![given, given.real().reshape(&shape[..column])]);
        }
        // A row of zeros makes the count even. No rotation mixes it with another.
        let (size, mut paddings) = (shape[row], vec![Padding::default(); given.rank()]);
        paddings[row..].fill(Padding { high: size % 2, ..Padding::default() });
        let a = self.hermitian(given).pad(&paddings, 0.0);
        let greatest = a.abs().reduce(Combiner::Max, &[row, column]);

        let [a, rows] = diagonalise(a, greatest)?.map(|x| x.slice(row, 0..size).slice(column, 0..size));
        // Each rotation has changed the lengths by a rounding.
        let lengths = square(rows).reduce_across(Combiner::Add, &[column]).unary("sqrt");
        let (mut rows, mut values) = (by_parts(rows, |part| part / lengths), diagonal(a.real()));
        if self.sorted {
            let positions = values.indices(row, values.signed(32));
            let sorted = Tensor::sort(&[values, positions], row, |pairs| pairs[0].compare(Lt, pairs[1]));
            (rows, values) = (rows.take(row, sorted[1], row), sorted[0]);
        }
        let (is_finite, batch) = (greatest.compare(Lt, f64::INFINITY), Vec::from_iter(0..row));
        let results = [rows.swap(row, column).conjugate(), values];
        Ok(results.map(|x| is_finite.broadcast(&x.shape(), &batch).select(x, f64::NAN)).to_vec())
    }

    fn hermitian(self, a: Tensor<'_>) -> Tensor<'_> {
        let [rows, columns] = places(a);
        let is_read = rows.compare(if self.lower { Ge } else { Le }, columns);
        let whole = is_read.select(a, a.swap(a.rank() - 2, a.rank() - 1).conjugate());
        rows.compare(Eq, columns).select(a.real().convert(a.element()), whole)
    }
}

/// `W a W^H`, which is diagonal, and `W`. `greatest` is the greatest magnitude in each matrix.
fn diagonalise<'c>(a: Tensor<'c>, greatest: Tensor<'c>) -> Result<[Tensor<'c>; 2]> {
    let (row, column) = (a.rank() - 2, a.rank() - 1);
    let precision = 0.5f64.powi(mantissa_bits(part_of(a.element())) as i32 + 1);
    let limit = (greatest * precision).spread(&a.shape(), &[row, column]);
    let is_unfinished = |a: Tensor<'c>| {
        let excess = (a.abs().compare(Gt, limit) & !on_diagonal(a)).select(limit.like(1.0), 0.0);
        excess.reduce(Combiner::Max, &Vec::from_iter(0..a.rank())).compare(Gt, 0.0)
    };
    let sweeps = Tensor::full(a.builder(), Type::tensor(&[], a.signed(32)), 0.0);
    let state = repeat_while(
        &[a, on_diagonal(a).select(a.like(1.0), 0.0), sweeps],
        |state| is_unfinished(state[0]) & state[2].compare(Lt, MOST_SWEEPS),
        |state| {
            let swept = repeat(a.size(row) - 1, 0, &state[..2], |_, pair| Ok(round(pair[0], pair[1])))?;
            Ok(vec![swept[0], swept[1], state[2] + 1])
        },
    )?;
    Ok([state[0], state[1]])
}

fn round<'c>(a: Tensor<'c>, w: Tensor<'c>) -> Vec<Tensor<'c>> {
    let (row, column) = (a.rank() - 2, a.rank() - 1);
    let [[upper, corner], [_, lower]] = halves(a, row).map(|half| halves(half, column));
    let (first, second, shared) = (diagonal(upper.real()), diagonal(lower.real()), diagonal(corner));

    // The lesser root of t^2 + 2 ratio t = 1 is the tangent of an angle of at most 45 degrees.
    let (size, is_zero) = (shared.abs(), shared.abs().compare(Eq, 0.0));
    let ratio = (second * 0.5 - first * 0.5) / size;
    let steepness = ratio.like(1.0) / (ratio.abs() + (ratio * ratio + 1.0).unary("sqrt"));
    let tangent = is_zero.select(size, ratio.compare(Lt, 0.0).select(-steepness, steepness));
    let cosine = tangent.like(1.0) / (tangent * tangent + 1.0).unary("sqrt");
    let sine = by_parts(shared, |part| is_zero.select(size, part / size * tangent * cosine));

    // What the rotation does to its own four elements is known better than it is computed.
    let [[upper, corner], [mirror, lower]] =
        rotate(a, row, cosine, sine).map(|half| rotate(half, column, cosine, sine.conjugate()));
    let with_diagonal = |block: Tensor<'c>, elements: Tensor<'c>| {
        on_diagonal(block).select(elements.convert(a.element()).spread(&block.shape(), &[column]), block)
    };
    let (shift, zeros) = (tangent * size, size.like(0.0));
    let blocks = [
        [with_diagonal(upper, first - shift), with_diagonal(corner, zeros)],
        [with_diagonal(mirror, zeros), with_diagonal(lower, second + shift)],
    ];
    vec![move_on(blocks.map(|pair| move_on(pair, column)), row), move_on(rotate(w, row, cosine, sine), row)]
}

/// The halves of `x` along `dim`, with each pair turned by its own angle.
fn rotate<'c>(x: Tensor<'c>, dim: usize, cosine: Tensor<'c>, sine: Tensor<'c>) -> [Tensor<'c>; 2] {
    let [first, second] = halves(x, dim);
    let across = if dim + 1 == x.rank() { dim - 1 } else { dim + 1 };
    let [cosine, sine] = [cosine, sine].map(|each| each.spread(&first.shape(), &[across]));
    let shortened = |half| by_parts(half, |part| part * cosine);
    [shortened(first) - sine * second, sine.conjugate() * first + shortened(second)]
}

/// Joins two halves. The first row stays, and the others go one place round the ring of the two.
fn move_on<'c>([first, second]: [Tensor<'c>; 2], dim: usize) -> Tensor<'c> {
    let count = first.size(dim);
    if count == 1 {
        return Tensor::concatenate(&[first, second], dim);
    }
    let runs = [(first, 0..1), (second, 0..1), (first, 1..count - 1), (second, 1..count), (first, count - 1..count)];
    let parts = runs.into_iter().filter(|(_, run)| !run.is_empty()).map(|(half, run)| half.slice(dim, run));
    Tensor::concatenate(&Vec::from_iter(parts), dim)
}

fn halves(x: Tensor<'_>, dim: usize) -> [Tensor<'_>; 2] {
    let half = x.size(dim) / 2;
    [x.slice(dim, 0..half), x.slice(dim, half..2 * half)]
}

/// The row and the column of each element.
fn places(a: Tensor<'_>) -> [Tensor<'_>; 2] {
    [a.rank() - 2, a.rank() - 1].map(|dim| a.indices(dim, a.counter(a.size(dim))))
}

fn on_diagonal(a: Tensor<'_>) -> Tensor<'_> {
    let [rows, columns] = places(a);
    rows.compare(Eq, columns)
}

fn diagonal(a: Tensor<'_>) -> Tensor<'_> {
    on_diagonal(a).select(a, 0.0).reduce(Combiner::Add, &[a.rank() - 1])
}

/// Applies a real function to a real tensor, or to each part of a complex one.
fn by_parts<'c>(x: Tensor<'c>, each: impl Fn(Tensor<'c>) -> Tensor<'c>) -> Tensor<'c> {
    if x.element().is_float() { each(x) } else { each(x.real()).complex(each(x.imag())) }
}

/// Of the magnitude.
fn square(x: Tensor<'_>) -> Tensor<'_> {
    (x * x.conjugate()).real()
}
