//! `hlo-expose-barriers`: passes each float that enters an `optimization_barrier` through its bits and back.
//!
//! A barrier rounds, but no op of penguin stands for it. A bitcast does survive the lowering, and
//! `penguin-widen-floats` keeps the rounding before one. So this runs first, on a program that is to be widened.

use floe_mlir::{Builder, Op, Options, Pass, Result, Type};

use crate::shake::unary;

pub static PASS: Pass = Pass::on_function("hlo-expose-barriers", "Make a barrier's rounding visible as bitcasts", run);

fn run(function: Op<'_>, _: &Options) -> Result<()> {
    for barrier in function.walk().filter(|op| op.name() == "stablehlo.optimization_barrier").collect::<Vec<_>>() {
        let b = Builder::before(barrier);
        for position in 0..barrier.operand_count() {
            let value = barrier.operand(position);
            let ty = value.ty();
            if !ty.is_tensor() || !ty.element().is_float() {
                continue;
            }
            let Some(width @ (16 | 32)) = ty.element().bit_width() else { continue };
            let words = Type::tensor(&ty.shape(), Type::integer(b.context(), width));
            let bits = unary(b, "stablehlo.bitcast_convert", value, words);
            barrier.set_operand(position, unary(b, "stablehlo.bitcast_convert", bits, ty));
        }
    }
    Ok(())
}
