//! `hlo-apply-algorithms`: rounds the operands of a `dot_general` to the 16 bits that its `algorithm` asks for.
//!
//! JAX's attention asks so for the products of its gradient, whose operands are `f32`. Tensor would take four times as
//! long over those. It runs before `hlo-least-work`, which counts a product by the types of its operands.

use floe_hlo::stablehlo::DotGeneralOp;
use floe_mlir::{Op, Options, Pass, Result, Type};

use crate::tensor::Tensor;

pub static PASS: Pass =
    Pass::on_module("hlo-apply-algorithms", "Round the operands of a product as its algorithm says", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let has_bits = |ty: Type, bits| ty.is_float() && ty.bit_width() == Some(bits);
    for product in Vec::from_iter(module.walk().filter_map(DotGeneralOp::cast)) {
        let Some(types) = product.rounded_types().filter(|types| types.iter().all(|&ty| has_bits(ty, 16))) else {
            continue;
        };
        for (operand, (position, ty)) in Tensor::operands(*product).into_iter().zip(types.into_iter().enumerate()) {
            if has_bits(operand.element(), 32) {
                product.set_operand(position, operand.convert(ty).value);
            }
        }
    }
    Ok(())
}
