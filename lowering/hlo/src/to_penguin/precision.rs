//! Gives `fastmath` flags to the scalars of the ops that may stray from their correctly rounded result.
//!
//! This is decided here, because the whole program is in sight and nothing has been fused or copied yet.

use floe_mlir::{Op, Value};
use floe_penguin::{FastMath, FastMathAttributes, NestOp, ReduceOp};

use super::divisors::is_never_subnormal;
use crate::known::{Demands, is_division};

pub struct Precision<'c> {
    demands: Demands<'c>,
    attributes: FastMathAttributes<'c>,
}

impl<'c> Precision<'c> {
    pub fn of(module: Op<'c>) -> Self {
        Self { demands: Demands::of(module), attributes: FastMathAttributes::new(module.context()) }
    }

    /// Flags the scalars of `nest`, which computes the HLO value `result`.
    pub fn flag(&self, result: Value<'c>, nest: NestOp<'c>) {
        let demand = self.demands.on(result);
        let is_narrow = result.ty().element().bit_width() < Some(32);
        let contract = demand.is_none_or(|demand| !is_narrow && !demand.stands_alone);
        let afn = demand.is_none_or(|demand| !demand.exact_quotient);
        let division = result.defining_op().filter(|&op| is_division(op));
        let arcp = afn && division.is_some_and(|division| is_never_subnormal(division.operand(1)));

        let body = nest.body_block();
        for op in body.ops() {
            // The steps inside one HLO op are no values of the program.
            let is_step = op.results().all(|value| body.terminator().operands().all(|yielded| yielded != value));
            // Rounding to fp8 is quantisation, which a program means to happen.
            let is_quantised = op.results().any(|value| value.ty().bit_width() == Some(8));
            let flags = FastMath {
                contract: (contract || is_step) && !is_quantised,
                afn: (afn || is_step) && op.name() == "arith.divf",
                arcp,
                ..FastMath::NONE
            };
            self.attributes.write(op, flags);
            if let Some(reduce) = ReduceOp::cast(op) {
                reduce.body_block().ops().for_each(|term| self.attributes.write(term, FastMath::CONTRACT));
            }
        }
    }
}
