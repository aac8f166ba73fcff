//! The rules for instructions that apply ALU operators or activation functions.

use super::broken::{Result, bail, ensure};

use super::alternatives;
use super::operands::{has_one_of, has_type};
use crate::{
    Activation, ActivationFunction, AluOp, Column, DType, Engine, Immediate, Pool, RangeSelect, ReduceCmd,
    ScalarTensorTensor, SelectReduce, Space, Target, TensorCopyPredicated, TensorReduce, TensorScalar,
    TensorScalarCumulative, TensorScalarReduce, TensorTensor, TensorTensorScan, View,
};

pub fn activation(i: &Activation<View>, target: &Target) -> Result<()> {
    i.scale.iter().try_for_each(|scale| fp32_column("scale", scale))?;
    if let Some(bias) = i.bias.as_ref().and_then(Column::tile) {
        has_type("bias", bias, "another type", |dtype| dtype != DType::TF32)?;
    }
    if let (Some(bias), false) = (&i.bias, target.features.flexible_bias) {
        let is_allowed = bias.tile().is_some() || i.op == ActivationFunction::Copy;
        ensure!(is_allowed, "`bias` is a constant, but on {} it must be a tile", target.name);
        ensure!(i.op != ActivationFunction::Reciprocal, "`reciprocal` takes no `bias` on {}", target.name);
    }
    command_is(i.reduce_cmd, &[ReduceCmd::Idle, ReduceCmd::Reset, ReduceCmd::Reduce, ReduceCmd::ResetReduce])
}

pub fn tensor_tensor(i: &TensorTensor<View>) -> Result<()> {
    let op = i.op;
    let tiles = [("dst", &i.dst), ("data1", &i.data1), ("data2", &i.data2)];
    binary("op", op)?;
    if i.engine == Engine::Vector {
        on_vector("op", op)?;
        not_both_in_psum(tiles[1], tiles[2])?;
        shifts_words(op, &i.data1)?;
        return if op.is_bitwise() { hold_integers(&tiles) } else { Ok(()) };
    }
    ensure!(!op.is_bitwise(), "`{op}` runs on vector, not on gpsimd");
    if op == AluOp::Power {
        return Ok(());
    }
    tiles.iter().try_for_each(|(name, tile)| has_type(name, tile, "32-bit integers on gpsimd", DType::is_wide_integer))
}

pub fn tensor_scalar(i: &TensorScalar<View>, target: &Target) -> Result<()> {
    let (op0, op1) = (i.op0, i.op1);
    match op1 {
        Some(op1) => ensure!(op1.is_unary() || i.operand1.is_some(), "`op1` is `{op1}`, which needs `operand1`"),
        None => ensure!(i.operand1.is_none(), "it has `operand1` but no `op1`"),
    }
    match i.engine {
        Engine::GpSimd => ensure!((op0, op1) == (AluOp::Rsqrt, None), "on gpsimd it computes only `rsqrt`"),
        Engine::Scalar => {
            scalar_has_alu(target)?;
            let known = matches!((op0, op1), (AluOp::Multiply, None | Some(AluOp::Add)) | (AluOp::Add, None));
            ensure!(known, "on scalar it only multiplies, adds, or does both in that order");
        }
        _ => on_vector("op0", op0).and(op1.map_or(Ok(()), |op1| on_vector("op1", op1)))?,
    }
    if let Some(op1) = op1 {
        ensure!(op0.is_bitwise() == op1.is_bitwise(), "`{op0}` and `{op1}` must be both bitwise or both arithmetic");
    }
    [op0].into_iter().chain(op1).try_for_each(|op| shifts_words(op, &i.data))?;
    let column = if op0.is_bitwise() { integer_column } else { fp32_column };
    if op0.is_bitwise() {
        hold_integers(&[("dst", &i.dst), ("data", &i.data)])?;
    }
    if !op0.is_unary() {
        column("operand0", &i.operand0)?;
    }
    i.operand1.iter().try_for_each(|operand| column("operand1", operand))
}

pub fn scalar_tensor_tensor(i: &ScalarTensorTensor<View>) -> Result<()> {
    binary_arithmetic(i.op0, i.op1)?;
    fp32_column("operand0", &i.operand0)?;
    not_both_in_psum(("data", &i.data), ("operand1", &i.operand1))
}

pub fn tensor_tensor_scan(i: &TensorTensorScan<View>) -> Result<()> {
    binary_arithmetic(i.op0, i.op1)?;
    not_both_in_psum(("data0", &i.data0), ("data1", &i.data1))
}

pub fn tensor_reduce(TensorReduce { dst, op, data, negate }: &TensorReduce<View>) -> Result<()> {
    ensure!(op.reduces(), "`{op}` cannot reduce");
    if op.is_bitwise() {
        ensure!(!negate, "`negate` needs an arithmetic operator, not `{op}`");
        hold_integers(&[("dst", dst), ("data", data)])?;
    }
    reduces_trailing_dims(dst, data)
}

pub fn pool(Pool { dst, op, data, .. }: &Pool<View>) -> Result<()> {
    ensure!(matches!(op, AluOp::Add | AluOp::Maximum), "`op` is `{op}`, not add or maximum");
    reduces_trailing_dims(dst, data)
}

fn reduces_trailing_dims(dst: &View, data: &View) -> Result<()> {
    let kept = dst.free_elements();
    let mut leading = data.pattern.free_dims().iter().scan(1, |product, dim| {
        *product *= u64::from(dim.count);
        Some(*product)
    });
    ensure!(
        kept == 1 || leading.any(|product| product == kept),
        "reducing trailing dimensions of {} cannot leave the {kept} elements per partition of `dst`",
        data.pattern
    );
    Ok(())
}

pub fn tensor_scalar_reduce(i: &TensorScalarReduce<View>) -> Result<()> {
    arithmetic("op0", i.op0)?;
    fp32_column("operand0", &i.operand0)?;
    let op = i.reduce_op;
    ensure!(
        op.identity().is_some() && op != AluOp::Subtract,
        "`reduce_op` is `{op}`, not add, multiply, maximum or minimum"
    );
    accumulators_start(i.reduce_cmd, "reduce_init", i.reduce_init.as_ref())
}

pub fn tensor_scalar_cumulative(i: &TensorScalarCumulative<View>) -> Result<()> {
    arithmetic("op0", i.op0)?;
    ensure!(i.op1.identity().is_some(), "`op1` is `{}`, not add, subtract, multiply, maximum or minimum", i.op1);
    for (name, tile) in [("dst", &i.dst), ("src", &i.src)] {
        has_type(name, tile, "floats or narrower integers", |dtype| !dtype.is_wide_integer())?;
    }
    fp32_column("imm0", &i.imm0)?;
    accumulators_start(i.reduce_cmd, "imm1", i.imm1.as_ref())
}

pub fn tensor_copy_predicated(i: &TensorCopyPredicated<View>) -> Result<()> {
    has_type("predicate", &i.predicate, "unsigned integers", DType::is_unsigned)?;
    let Some(src) = i.src.tile() else { return Ok(()) };
    has_one_of("src", src, &[i.dst.dtype()])?;
    not_both_in_psum(("src", src), ("predicate", &i.predicate))
}

pub fn select_reduce(i: &SelectReduce<View>) -> Result<()> {
    has_one_of("predicate", &i.predicate, &[DType::I8, DType::U8, DType::I16, DType::U16])?;
    let allowed = |dtype: DType| dtype != DType::TF32 && !dtype.is_wide_integer();
    has_type("on_true", &i.on_true, "neither tf32 nor 32-bit integers", allowed)?;
    row_maximum(i.reduce_cmd, i.reduce_res.as_ref())?;
    not_both_in_psum(("on_true", &i.on_true), ("predicate", &i.predicate))
}

pub fn range_select(i: &RangeSelect<View>, target: &Target) -> Result<()> {
    ensure!(target.features.range_select, "{} does not have it", target.name);
    has_type("dst", &i.dst, "floats", DType::is_float)?;
    has_type("on_true_tile", &i.on_true_tile, "floats", DType::is_float)?;
    for (number, op, bound) in [(0, i.comp_op0, &i.bound0), (1, i.comp_op1, &i.bound1)] {
        ensure!(op.is_comparison(), "`comp_op{number}` is `{op}`, but must be a comparison");
        has_one_of(["bound0", "bound1"][number], bound, &[DType::F32])?;
    }
    let (start, end) = (i.range_start, i.range_start.saturating_add(i.dst.free_elements() as i64));
    ensure!(start >= 0 && end <= 1 << 24, "its indices are {start}..{end}, outside 0..{}", 1 << 24);
    row_maximum(i.reduce_cmd, i.reduce_res.as_ref())
}

fn row_maximum(command: ReduceCmd, result: Option<&View>) -> Result<()> {
    result.iter().try_for_each(|result| has_type("reduce_res", result, "floats", DType::is_float))?;
    ensure!(result.is_none() || command != ReduceCmd::Idle, "it has `reduce_res`, but `reduce_cmd` is idle");
    command_is(command, &[ReduceCmd::Idle, ReduceCmd::Reduce, ReduceCmd::ResetReduce])
}

pub fn scalar_has_alu(target: &Target) -> Result<()> {
    ensure!(target.features.scalar_alu, "it cannot run on scalar on {}; use `activation` there", target.name);
    Ok(())
}

pub fn hold_integers(tiles: &[(&str, &View)]) -> Result<()> {
    tiles.iter().try_for_each(|(name, tile)| has_type(name, tile, "integers for a bitwise operator", DType::is_integer))
}

/// Where a narrower type has its sign is not known to the ALU.
fn shifts_words(op: AluOp, data: &View) -> Result<()> {
    let dtype = data.dtype();
    ensure!(op != AluOp::ArithmeticRightShift || dtype.is_wide_integer(), "`{op}` takes 32-bit integers, not {dtype}");
    Ok(())
}

fn on_vector(name: &str, op: AluOp) -> Result<()> {
    ensure!(!matches!(op, AluOp::Power | AluOp::Rsqrt), "`{name}` is `{op}`, which runs on gpsimd, not on vector");
    Ok(())
}

fn binary(name: &str, op: AluOp) -> Result<()> {
    ensure!(!op.is_unary(), "`{name}` is `{op}`, but must be a binary operator");
    Ok(())
}

fn arithmetic(name: &str, op: AluOp) -> Result<()> {
    ensure!(!op.is_bitwise(), "`{name}` is `{op}`, but must be an arithmetic operator");
    on_vector(name, op)
}

fn binary_arithmetic(op0: AluOp, op1: AluOp) -> Result<()> {
    [("op0", op0), ("op1", op1)].into_iter().try_for_each(|(name, op)| binary(name, op).and(arithmetic(name, op)))
}

fn fp32_column(name: &str, column: &Column<View>) -> Result<()> {
    column.tile().map_or(Ok(()), |tile| has_one_of(name, tile, &[DType::F32]))
}

fn integer_column(name: &str, column: &Column<View>) -> Result<()> {
    match column {
        Column::Tile(tile) => hold_integers(&[(name, tile)]),
        Column::Constant(Immediate::Integer(_)) => Ok(()),
        Column::Constant(float) => bail!("`{name}` is {float}, but must be an integer for a bitwise operator"),
    }
}

fn not_both_in_psum((first_name, first): (&str, &View), (second_name, second): (&str, &View)) -> Result<()> {
    let both = first.space == Space::Psum && second.space == Space::Psum;
    ensure!(!both, "`{first_name}` and `{second_name}` are both in psum, but at most one may be");
    Ok(())
}

fn command_is(command: ReduceCmd, allowed: &[ReduceCmd]) -> Result<()> {
    ensure!(allowed.contains(&command), "`reduce_cmd` is {command}, but must be {}", alternatives(allowed));
    Ok(())
}

fn accumulators_start(command: ReduceCmd, name: &str, initial: Option<&Column<View>>) -> Result<()> {
    command_is(command, &[ReduceCmd::ResetReduce, ReduceCmd::Reduce, ReduceCmd::LoadReduce])?;
    ensure!(
        initial.is_some() == (command == ReduceCmd::LoadReduce),
        "`{name}` goes with load_reduce, and only with it"
    );
    initial.map_or(Ok(()), |initial| fp32_column(name, initial))
}
