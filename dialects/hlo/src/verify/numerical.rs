//! Verifies batch norm, linear algebra, Fourier transforms and random numbers.

use floe_mlir::{Op, Result, Type, Value, ensure};

use super::{distinct_dims, dynamic::extents, result_types, same_elements, scalar, shared_shape, types};
use crate::{
    complex_of, is_complex, part_of,
    stablehlo::{
        BatchNormGradOp, BatchNormInferenceOp, BatchNormTrainingOp, FftOp, RngBitGeneratorOp, RngOp, TriangularSolveOp,
    },
};

pub fn batch_norm_inference(op: BatchNormInferenceOp<'_>) -> Result<()> {
    per_feature(*op, op.feature_index(), &[op.scale(), op.offset(), op.mean(), op.variance()])?;
    result_types(*op, &[op.operand().ty()])
}

pub fn batch_norm_training(op: BatchNormTrainingOp<'_>) -> Result<()> {
    per_feature(*op, op.feature_index(), &[op.scale(), op.offset()])?;
    result_types(*op, &types(op.operands()))
}

pub fn batch_norm_grad(op: BatchNormGradOp<'_>) -> Result<()> {
    per_feature(*op, op.feature_index(), &[op.scale(), op.mean(), op.variance()])?;
    shared_shape(*op, "an operand and a gradient", &[op.operand(), op.grad_output()])?;
    result_types(*op, &types(op.operands().take(3)))
}

fn per_feature(op: Op<'_>, feature_index: i64, vectors: &[Value<'_>]) -> Result<()> {
    let operand = op.operand(0).ty();
    distinct_dims(op, "feature_index", &[feature_index as usize], operand)?;
    let features = operand.shape()[feature_index as usize];
    for ty in vectors.iter().map(|vector| vector.ty()) {
        ensure!(ty.shape() == [features], op, "needs one element for each of {features} features, but has {ty}");
    }
    Ok(())
}

pub fn square(op: Op<'_>, ty: Type<'_>) -> Result<()> {
    ensure!(
        matches!(ty.shape()[..], [.., rows, columns] if rows == columns),
        op,
        "needs square matrices, but has {ty}"
    );
    Ok(())
}

pub fn triangular_solve(op: TriangularSolveOp<'_>) -> Result<()> {
    let (a, b) = (op.a().ty(), op.b().ty());
    square(*op, a)?;
    let (mut expected, unknowns) = (a.shape(), a.rank() - if op.left_side() { 1 } else { 2 });
    expected[unknowns] = b.shape().get(unknowns).copied().unwrap_or(0);
    ensure!(b.shape() == expected, op, "cannot solve {a} against {b}");
    result_types(*op, &[b])
}

pub fn fft(op: FftOp<'_>) -> Result<()> {
    let (kind, lengths) = (op.kind(), op.fft_length());
    let (operand, result) = (op.operand().ty(), op.result().ty());
    let (signal, spectrum) = if kind.inverse { (result, operand) } else { (operand, result) };
    ensure!((1..=3).contains(&lengths.len()), op, "has {} lengths, but needs 1 to 3", lengths.len());
    ensure!(signal.shape().ends_with(&lengths), op, "has lengths {lengths:?}, which are not the last of {signal}");
    let needed = if kind.real { "floats" } else { "complex numbers" };
    ensure!(is_complex(signal) != kind.real, op, "needs a signal of {needed}, but has {signal}");

    let mut shape = signal.shape();
    if let Some(last) = shape.last_mut().filter(|last| kind.real && **last > 0) {
        *last = *last / 2 + 1;
    }
    let expected = Type::tensor(&shape, complex_of(part_of(signal).element()));
    ensure!(spectrum == expected, op, "has the spectrum {spectrum}, but that of {signal} is {expected}");
    Ok(())
}

pub fn rng(op: RngOp<'_>) -> Result<()> {
    for parameter in [op.a(), op.b()] {
        scalar(*op, "parameter", parameter)?;
        same_elements(*op, "parameters and result", parameter, op.result())?;
    }
    let ty = op.result().ty();
    ensure!(!op.is_normal() || ty.element().is_float(), op, "needs floats for a normal distribution, but has {ty}");
    extents(*op, op.shape(), ty.rank())
}

pub fn rng_bit_generator(op: RngBitGeneratorOp<'_>) -> Result<()> {
    let state = op.initial_state().ty();
    let fits = state.element().bit_width() == Some(64) && (state.shape() == [2] || state.shape() == [3]);
    ensure!(
        fits && (state.shape() == [2] || !op.is_threefry()),
        op,
        "needs a state of two 64-bit words, or for Philox three, but has {state}"
    );
    result_types(*op, &[state, op.output().ty()])
}
