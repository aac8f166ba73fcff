//! How values pass through loops, branches, calls and barriers.

use floe_hlo::stablehlo::AnyOp;
use floe_mlir::{FuncOp, Op, Value};
use rustc_hash::FxHashMap;

use crate::calls::{CallOp, Functions};

/// The values that each value may be a copy of.
#[derive(Default)]
pub struct Sources<'c>(FxHashMap<Value<'c>, Vec<Value<'c>>>);

impl<'c> Sources<'c> {
    pub fn of(module: Op<'c>) -> Self {
        use AnyOp::*;
        let functions = Functions::of(module);
        let mut sources = Self::default();
        for op in module.walk().filter(|op| op.result_count() > 0) {
            let returned = |region: usize| op.region(region).block().terminator().operands();
            match AnyOp::cast(op) {
                Some(OptimizationBarrier(_)) => sources.add(op.results(), op.operands()),
                Some(Case(_) | If(_)) => {
                    (0..op.region_count()).for_each(|arm| sources.add(op.results(), returned(arm)))
                }
                Some(While(_)) => {
                    let arguments = |region: usize| op.region(region).block().arguments().collect::<Vec<_>>();
                    for state in [op.results().collect(), arguments(0), arguments(1)] {
                        sources.add(state.clone(), op.operands());
                        sources.add(state, returned(1));
                    }
                }
                _ => {
                    let callee = CallOp::cast(op).and_then(|_| functions.callee(op));
                    if let Some(body) = callee.and_then(FuncOp::body) {
                        sources.add(body.arguments(), op.operands());
                        sources.add(op.results(), body.terminator().operands());
                    }
                }
            }
        }
        sources
    }

    /// Notes that each of `copies` may be the one of `originals` at its position.
    pub fn add(&mut self, copies: impl IntoIterator<Item = Value<'c>>, originals: impl IntoIterator<Item = Value<'c>>) {
        for (copy, original) in copies.into_iter().zip(originals).filter(|(copy, original)| copy != original) {
            self.0.entry(copy).or_default().push(original);
        }
    }

    pub fn get(&self, value: Value<'c>) -> Vec<Value<'c>> {
        self.0.get(&value).cloned().unwrap_or_default()
    }
}
