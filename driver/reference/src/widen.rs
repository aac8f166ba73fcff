//! `penguin-widen-floats`: makes every float an `f64`, the entry function's arguments and results included.
//!
//! What the reference executor makes of the widened program stands for the exact result, which shows how much of an
//! error is only rounding. It runs on penguin because few ops there care about a float's width: constants, casts
//! between floats, and `arith.bitcast`, which still sees the narrow bits.
//!
//! A product with zero is zero, and a rounding that the program can observe stays. With `shake`, every rounding comes
//! back with a random error.

use floe_mlir::{
    Attribute, Block, Builder, Dense, FloatKind, FuncOp, Op, Options, Pass, PassOption, Region, Result, Type, Value,
};

use crate::{
    seen::Seen,
    shake::{Rounding, let_zero_absorb, unary},
    signature::element_type,
};

const SHAKE: PassOption<u64> = PassOption::new("shake", "0", "Round with random errors from this seed, unless it is 0");

pub static PASS: Pass =
    Pass::on_function("penguin-widen-floats", "Compute every float in f64", run).options(&[SHAKE.spec]);

fn run(function: Op<'_>, options: &Options) -> Result<()> {
    let ops: Vec<Op> = function.walk().collect();
    let bitcasts = ops.iter().filter(|op| op.name() == "arith.bitcast");
    let bitcasts: Vec<(Op, Type, Type)> = bitcasts.map(|&op| (op, op.operand(0).ty(), op.result(0).ty())).collect();
    let seen = Seen::in_function(function);
    let roundings: Vec<Rounding> = ops.iter().filter_map(|&op| Rounding::of(op, &seen)).collect();
    let seed = match options.get(&SHAKE)? {
        0 => None,
        seed => Some(seed),
    };

    for &op in &ops {
        let arguments = op.regions().flat_map(Region::blocks).flat_map(Block::arguments);
        arguments.chain(op.results()).for_each(|value| value.set_type(widened(value.ty())));
    }
    roundings.iter().for_each(|rounding| rounding.restore(seed));
    for &op in &ops {
        match op.name() {
            "arith.extf" | "arith.truncf" => op.replace_with([op.operand(0)]),
            "arith.mulf" => let_zero_absorb(op),
            "arith.constant" if op.result(0).ty().element().is_float() => op.set_attribute("value", constant(op)?),
            _ => {}
        }
    }
    for (op, from, to) in bitcasts {
        let b = Builder::before(op);
        let bits = b.op("arith.bitcast").operand(cast(b, "arith.truncf", op.operand(0), from)).result(to).value();
        op.replace_with([cast(b, "arith.extf", bits, widened(to))]);
    }
    let function = FuncOp::cast(function).expect("the pass runs on functions");
    let (inputs, results) = function.signature();
    let [inputs, results] = [inputs, results].map(|types| types.into_iter().map(widened).collect::<Vec<_>>());
    function.set_signature(&inputs, &results);
    Ok(())
}

fn widened(ty: Type<'_>) -> Type<'_> {
    let wide = Type::float(ty.context(), FloatKind::F64);
    match (ty.element().is_float(), ty.is_tensor()) {
        (true, true) => Type::tensor(&ty.shape(), wide),
        (true, false) if ty.is_float() => wide,
        _ => ty,
    }
}

fn cast<'c>(b: Builder<'c>, name: &str, value: Value<'c>, to: Type<'c>) -> Value<'c> {
    if value.ty() == to { value } else { unary(b, name, value, to) }
}

/// The value of a constant whose result has been widened.
fn constant(op: Op<'_>) -> Result<Attribute<'_>> {
    let (ty, narrow) = (op.result(0).ty(), op.attribute("value").expect("a constant has a value"));
    let scalar = |narrow: Attribute| narrow.as_float().map(|value| Attribute::float(ty.element(), value));
    let tensor = |dense: Dense| match dense.splat_value() {
        Some(value) => Some(Dense::splat(ty, scalar(value)?)),
        None => Some(Dense::new(ty, &floe_tensors::widen(element_type(dense.ty().element())?, &dense.bytes()))),
    };
    let wide = narrow.as_dense().map_or_else(|| scalar(narrow), |dense| tensor(dense).map(Dense::attribute));
    wide.ok_or_else(|| op.error("has a value that cannot be widened"))
}
