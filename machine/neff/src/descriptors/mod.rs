//! Makes transfers of descriptors.
//!
//! A descriptor may visit partitions in any order, but an operand has them as its first dimension. One that does not
//! fit is cut into pieces that do. They follow each other in one queue, so they move the same bytes in the same order.

mod side;

use anyhow::{Context, Result, bail, ensure};
use floe_executable::Operand;
use floe_isa::{DType, DmaCopy, DmaFma, DmaTranspose, Instruction, Space};

pub use self::side::{Axis, Side};
use crate::memory::Variables;
use crate::package::{Descriptor, Operation, element_type};

/// The most transfers that one descriptor may become.
const MOST_PIECES: u64 = 1 << 14;
const MOST_TERMS: usize = 16;

type Transfers = Vec<Instruction<Operand>>;

pub fn transfers(descriptor: &Descriptor, variables: &Variables) -> Result<Transfers> {
    let (Descriptor { op, to, to_dtype, to_off, to_sizes, to_steps, .. }, terms) = (descriptor, descriptor.terms()?);
    let most_terms = if matches!(op, Operation::Add | Operation::Fma) { MOST_TERMS } else { 1 };
    ensure!((1..=most_terms).contains(&terms.len()), "it has {} sources", terms.len());
    ensure!(*op == Operation::Fma || terms.iter().all(|term| term.scale.is_none()), "only an `fma` has a `scale`");
    ensure!(
        descriptor.transpose_op.is_some() == descriptor.transpose_shape.is_some(),
        "it has only one of `transpose_op` and `transpose_shape`"
    );
    let type_of = |name: &str| match (op, descriptor.transpose_element_size) {
        (Operation::Copy, Some(bytes)) => DType::unsigned(bytes).context("`transpose_element_size` is not 1, 2 or 4"),
        (Operation::Copy, None) => Ok(element_type(name)?.dtype().unwrap_or(DType::U32)),
        _ => element_type(name)?.dtype().with_context(|| format!("it cannot compute with {name}")),
    };
    let side = |name: &str, offset, dtype, sizes: &[u64], steps: &[i64]| {
        let (Some((&run, counts)), Some((1, steps))) = (sizes.split_first(), steps.split_first()) else {
            bail!("its first step is not 1");
        };
        ensure!(counts.len() == steps.len() && counts.len() <= 4, "it has {} sizes", sizes.len());
        let outer: Vec<_> = steps.iter().zip(counts).map(|(&step, &count)| Axis { step, count }).collect();
        Side::new(&variables.named(name)?, offset, dtype, run, &outer).with_context(|| format!("{name:?}"))
    };

    let dst = side(to, *to_off, type_of(to_dtype)?, to_sizes, to_steps)?;
    let mut sides = vec![dst];
    for term in &terms {
        let own = type_of(&term.from_dtype)?;
        let dtype = if *op == Operation::Copy { sides[0].dtype } else { own };
        sides.push(side(&term.from, term.from_off, dtype, &term.from_sizes, &term.from_steps)?);
    }
    match (op, descriptor.transpose_op.as_deref().zip(descriptor.transpose_shape)) {
        (Operation::Copy, Some(("WZXY", [.., rows, columns]))) => transposes(&sides[0], &sides[1], rows, columns),
        (_, Some((order, _))) => bail!("Floe does not know the `transpose_op` {order:?} here"),
        (Operation::Copy | Operation::Cast, None) => copies(&sides[0], &sides[1]),
        (Operation::Add | Operation::Fma, None) => {
            let scales: Vec<i64> = terms.iter().map(|term| term.scale.unwrap_or(1.0).to_bits().into()).collect();
            let sum = |mut operands: Vec<Operand>| DmaFma::new(operands.remove(0), operands, scales.clone()).into();
            Ok(pieces(sides, MOST_PIECES)?.into_iter().map(sum).collect())
        }
    }
}

pub fn copies(dst: &Side, src: &Side) -> Result<Transfers> {
    copies_within(dst, src, MOST_PIECES)
}

fn copies_within(dst: &Side, src: &Side, most: u64) -> Result<Transfers> {
    let copy = |operands: Vec<Operand>| DmaCopy::new(operands[0].clone(), operands[1].clone()).into();
    Ok(pieces(vec![dst.clone(), src.clone()], most)?.into_iter().map(copy).collect())
}

/// The source is a run of matrices of `rows` by `columns`.
fn transposes(dst: &Side, src: &Side, rows: u64, columns: u64) -> Result<Transfers> {
    let matrix = rows.saturating_mul(columns);
    ensure!(matrix > 0 && src.elements().is_multiple_of(matrix), "its source does not have the `transpose_shape`");
    let matrices = src.elements() / matrix;
    ensure!(matrices <= MOST_PIECES, "it would take more than {MOST_PIECES} transfers");
    let mut transfers = Transfers::new();
    for (dst, src) in dst.pieces(matrices)?.zip(src.pieces(matrices)?) {
        let by_columns = src.transposed(rows)?;
        match as_transpose(&dst, &src, rows, columns) {
            Some(transpose) => transfers.push(transpose.into()),
            None => transfers.extend(copies_within(&dst, &by_columns, MOST_PIECES / matrices)?),
        }
    }
    Ok(transfers)
}

/// If each column of `src` goes to a partition of its own.
fn as_transpose(dst: &Side, src: &Side, rows: u64, columns: u64) -> Option<DmaTranspose<Operand>> {
    let (dst, mut src) = (dst.operand()?, src.operand()?);
    if src.space == Space::Hbm && src.pattern.is_contiguous(Space::Hbm) {
        let shape = [rows.try_into().ok()?, columns.try_into().ok()?];
        src.pattern = floe_isa::Pattern::row_major(src.pattern.dtype, &shape).into();
    }
    let counts = src.pattern.dims.iter().map(|dim| u64::from(dim.count));
    let fits = dst.space == Space::Sbuf && u64::from(dst.pattern.partitions()) == columns;
    (fits && counts.eq([rows, columns]) && src.pattern.dtype.bytes() > 1).then(|| DmaTranspose::new(dst, src))
}

/// Cuts all of `sides` alike, into no more than `most` pieces in which each is an operand.
fn pieces(sides: Vec<Side>, most: u64) -> Result<Vec<Vec<Operand>>> {
    let (written, read) = (sides[0].elements(), sides.iter().map(Side::elements).find(|&n| n != sides[0].elements()));
    ensure!(read.is_none(), "it writes {written} elements, but reads {}", read.unwrap_or_default());
    let Some(misfit) = sides.iter().find(|side| side.operand().is_none()) else {
        return Ok(vec![sides.iter().filter_map(Side::operand).collect()]);
    };
    let count = misfit.outermost();
    ensure!(count <= most, "it would take more than {MOST_PIECES} transfers");
    let mut cut = sides.iter().map(|side| side.pieces(count)).collect::<Result<Vec<_>>>()?;
    let mut all = Vec::new();
    for _ in 0..count {
        all.extend(pieces(cut.iter_mut().filter_map(Iterator::next).collect(), most / count)?);
    }
    Ok(all)
}
