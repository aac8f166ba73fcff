//! The call graph of a module.

use floe_hlo::stablehlo::CompositeOp;
use floe_mlir::{Attribute, FuncOp, Op, op_view};
use rustc_hash::{FxHashMap, FxHashSet};

op_view!(CallOp = "func.call");

impl<'c> CallOp<'c> {
    pub fn callee(self) -> &'c str {
        self.attribute("callee").and_then(Attribute::as_symbol).expect("a call has a callee")
    }

    pub fn all(function: FuncOp<'c>) -> impl Iterator<Item = Self> {
        function.walk().filter_map(Self::cast)
    }
}

/// The functions of a module by name.
pub struct Functions<'c>(FxHashMap<&'c str, FuncOp<'c>>);

impl<'c> Functions<'c> {
    pub fn of(module: Op<'c>) -> Self {
        Self(FuncOp::all(module).map(|function| (function.symbol(), function)).collect())
    }

    /// Each call in `caller`, with the function that it calls.
    pub fn calls_in(&self, caller: FuncOp<'c>) -> impl Iterator<Item = (CallOp<'c>, FuncOp<'c>)> {
        CallOp::all(caller).filter_map(|call| Some((call, *self.0.get(call.callee())?)))
    }

    /// The calls and composites that close a cycle, in a depth-first search from `roots`, each with its callee.
    pub fn recursive_calls(&self, roots: impl Iterator<Item = FuncOp<'c>>) -> Vec<(Op<'c>, FuncOp<'c>)> {
        let uses = |caller: FuncOp<'c>| caller.walk().filter_map(|op| Some((op, self.callee(op)?)));
        let (mut seen, mut recursive) = (FxHashSet::default(), Vec::new());
        for root in roots {
            let mut path = Vec::from_iter(seen.insert(root).then(|| (root, uses(root))));
            while let Some((_, calls)) = path.last_mut() {
                match calls.next() {
                    None => drop(path.pop()),
                    Some((_, callee)) if seen.insert(callee) => path.push((callee, uses(callee))),
                    Some((call, callee)) if path.iter().any(|&(open, _)| open == callee) => {
                        recursive.push((call, callee))
                    }
                    Some(_) => {}
                }
            }
        }
        recursive
    }

    /// The function that a call or a composite runs.
    pub fn callee(&self, op: Op<'c>) -> Option<FuncOp<'c>> {
        let name = CallOp::cast(op).map(CallOp::callee).or_else(|| Some(CompositeOp::cast(op)?.decomposition()))?;
        self.0.get(name).copied()
    }
}
