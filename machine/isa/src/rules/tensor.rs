//! The rules for matmuls and transposes.

use anyhow::{Result, ensure};

use super::operands::{has_one_of, has_shape, has_type};
use crate::{DType, Engine, Matmul, Space, Target, Transpose, View};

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
        DType::F8E4M3 | DType::F8E5M2 => has_one_of("dst", dst, &[DType::BF16, DType::F16])?,
        dtype => has_one_of("dst", dst, &[dtype])?,
    }
    within_one_bank(dst, target)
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
