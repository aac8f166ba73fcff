//! The rules for matmuls and transposes.

use super::broken::{Result, ensure};

use super::may_start_on;
use super::operands::{fits_word, has_one_of, has_shape, has_type};
use crate::{DType, Engine, LoadWeights, Matmul, MatmulLoaded, Part, Space, StreamTranspose, Target, Transpose, View};

/// The side of the largest square that Vector transposes.
const VECTOR_TRANSPOSE_SIDE: u64 = 32;

pub fn matmul(Matmul { dst, stationary, moving, double_row, .. }: &Matmul<View>, target: &Target) -> Result<()> {
    if *double_row {
        ensure!(target.features.double_row, "{} has no `double_row`", target.name);
        holds_two_rows("stationary", stationary).and(holds_two_rows("moving", moving))?;
    }
    let rows = if *double_row { 2 } else { 1 };
    let (k, m, n) = (stationary.partitions(), stationary.free_elements() / rows, moving.free_elements() / rows);
    let limits = &target.matmul;
    ensure!(moving.partitions() == k, "`stationary` spans {k} partitions, but `moving` {}", moving.partitions());
    ensure!(m <= limits.stationary.into(), "`stationary` has {m} elements per partition, over {}", limits.stationary);
    ensure!(n <= limits.moving.into(), "`moving` has {n} elements per partition, over {}", limits.moving);
    has_shape("dst", dst, m, n)?;
    has_one_of("dst", dst, &[DType::F32])?;
    has_type("stationary", stationary, "floats", DType::is_float)?;
    has_type("moving", moving, "floats", DType::is_float)?;
    let (left, right) = (stationary.dtype(), moving.dtype());
    ensure!(
        (left.bytes() == 4) == (right.bytes() == 4),
        "it pairs {left} with {right}, but f32 and tf32 pair only with each other"
    );
    within_one_bank(dst, target)
}

fn holds_two_rows(name: &str, input: &View) -> Result<()> {
    let n = input.free_elements();
    ensure!(n.is_multiple_of(2), "`{name}` has {n} elements per partition, but `double_row` needs two equal halves");
    has_one_of(name, input, &[DType::F8E4M3, DType::F8E5M2])
}

pub fn transpose(Transpose { dst, data, engine }: &Transpose<View>, target: &Target) -> Result<()> {
    let (p, n) = (data.partitions(), data.free_elements());
    let side = if *engine == Engine::Vector { VECTOR_TRANSPOSE_SIDE } else { target.matmul.stationary.into() };
    ensure!(p <= side && n <= side, "`data` is {p} x {n}, but {engine} transposes at most {side} x {side}");
    has_shape("dst", dst, n, p)?;
    if *engine == Engine::Vector {
        return has_one_of("dst", dst, &[data.dtype()]);
    }
    has_type("data", data, "floats", DType::is_float)?;
    match data.dtype() {
        _ if !target.features.exact_transpose => has_one_of("dst", dst, &[DType::F32])?,
        DType::F8E4M3 | DType::F8E5M2 if matches!(dst.dtype(), DType::BF16 | DType::F16) => {}
        dtype => has_one_of("dst", dst, &[dtype])?,
    }
    within_one_bank(dst, target)
}

pub fn load_weights(i: &LoadWeights<View>, target: &Target) -> Result<()> {
    is_input_of_array("stationary", &i.stationary, i.part)?;
    lies_in_array("row", i.row, i.stationary.partitions(), target.matmul.contraction)?;
    lies_in_array("column", i.column, i.stationary.free_elements(), target.matmul.stationary)
}

pub fn matmul_loaded(i: &MatmulLoaded<View>, target: &Target) -> Result<()> {
    let MatmulLoaded { dst, moving, .. } = i;
    let (n, most) = (moving.free_elements(), target.matmul.moving);
    ensure!(n <= most.into(), "`moving` has {n} elements per partition, over {most}");
    has_shape("dst", dst, dst.partitions(), n)?;
    is_input_of_array("moving", moving, i.part)?;
    lies_in_array("row", i.row, moving.partitions(), target.matmul.contraction)?;
    lies_in_array("column", i.column, dst.partitions(), target.matmul.stationary)?;
    if i.is_transpose {
        ensure!(target.features.exact_transpose, "{} has no `is_transpose`", target.name);
    } else {
        has_one_of("dst", dst, &[if moving.dtype() == DType::U8 { DType::U32 } else { DType::F32 }])?;
    }
    within_one_bank(dst, target)
}

fn is_input_of_array(name: &str, input: &View, part: Part) -> Result<()> {
    ensure!(part == Part::Whole || input.dtype() == DType::F32, "only f32 has a {part} part, not {}", input.dtype());
    has_type(name, input, "floats or u8", |dtype| dtype.is_float() || dtype == DType::U8)
}

fn lies_in_array(name: &str, first: i64, count: u64, side: u32) -> Result<()> {
    let fits = u64::try_from(first)
        .is_ok_and(|first| may_start_on(first, count) && first.saturating_add(count) <= side.into());
    ensure!(fits, "`{name}` is {first}, where {count} of the array's {side} cannot start");
    Ok(())
}

pub fn stream_transpose(StreamTranspose { dst, data, kept_lanes }: &StreamTranspose<View>) -> Result<()> {
    let (p, n, side) = (data.partitions(), data.free_elements(), VECTOR_TRANSPOSE_SIDE);
    ensure!(p.is_multiple_of(side) && n.is_multiple_of(side), "`data` is {p} x {n}, not blocks of {side} x {side}");
    ensure!(dst.free_elements() <= n, "`dst` has {} elements per partition, over {n}", dst.free_elements());
    fits_word("kept_lanes", *kept_lanes).and(has_one_of("dst", dst, &[data.dtype()]))
}

fn within_one_bank(dst: &View, target: &Target) -> Result<()> {
    let (span, bank) = (dst.pattern.byte_span(Space::Psum), target.psum.bank_bytes as i64);
    let first_element = dst.address.map_or(-span.start, |address| address as i64);
    let (start, end) = (first_element + span.start, first_element + span.end);
    ensure!(
        start / bank == (end - 1) / bank,
        "`dst` touches bytes {start}..{end}, but must stay in one bank of {bank}"
    );
    Ok(())
}
