//! Carries kernels and their plans between penguin ops and plain data.

mod read;
mod write;

use std::ops::Index;

use floe_isa::{DType, ElementType};
use floe_mlir::{Context, Locations, Op, Type, Value};
use floe_penguin::{AnyOp, FastMathAttributes, ReshapeOp};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use crate::kernel::{BOOL, TensorId};

/// Numbers the tensors and the source locations that kernels mention.
pub struct Names<'c> {
    tensors: IndexSet<Value<'c>, FxBuildHasher>,
    pub locations: Locations<'c>,
    fast_math: FastMathAttributes<'c>,
}

impl<'c> Names<'c> {
    pub fn new(context: Context<'c>) -> Self {
        Self {
            tensors: IndexSet::default(),
            locations: Locations::new(context),
            fast_math: FastMathAttributes::new(context),
        }
    }

    pub fn tensors(&self) -> impl Iterator<Item = TensorId> + use<> {
        (0..self.tensors.len() as u32).map(TensorId)
    }

    /// A tensor has one number in all its shapes.
    pub fn tensor(&mut self, value: Value<'c>) -> TensorId {
        TensorId(self.tensors.insert_full(unreshaped(value)).0 as u32)
    }
}

impl<'c> Index<TensorId> for Names<'c> {
    type Output = Value<'c>;
    fn index(&self, id: TensorId) -> &Value<'c> {
        &self.tensors[id.0 as usize]
    }
}

pub fn unreshaped(mut tensor: Value<'_>) -> Value<'_> {
    while let Some(reshape) = ReshapeOp::defining(tensor) {
        tensor = reshape.source();
    }
    tensor
}

/// The ops of `function` in program order, those in its control flow included, but none from a scalar body.
pub fn tensor_ops(function: Op<'_>) -> Vec<Op<'_>> {
    fn collect<'c>(op: Op<'c>, ops: &mut Vec<Op<'c>>) {
        for inner in op.regions().flat_map(|region| region.blocks()).flat_map(|block| block.ops()) {
            ops.push(inner);
            if inner.dialect() == "scf" {
                collect(inner, ops);
            }
        }
    }
    let mut ops = Vec::new();
    collect(function, &mut ops);
    ops
}

/// Whether `op` has a scalar body, and so becomes a kernel or a scalar program.
pub fn computes(op: Op<'_>) -> bool {
    matches!(AnyOp::cast(op), Some(AnyOp::Nest(_) | AnyOp::Update(_) | AnyOp::Scan(_) | AnyOp::Sort(_)))
}

pub fn erase_unused(function: Op<'_>) {
    for op in tensor_ops(function).into_iter().rev() {
        if matches!(op.dialect(), "penguin" | "arith") && !op.has_uses() {
            op.erase();
        }
    }
}

/// The type in which the engines hold a scalar, if they can.
fn dtype_of(ty: Type<'_>) -> Option<DType> {
    if ty.is_index() { Some(DType::I32) } else { floe_instruction::element_of(ty)?.dtype() }
}

pub fn scalar_type(context: Context<'_>, dtype: DType) -> Type<'_> {
    floe_instruction::type_of(context, if dtype == BOOL { ElementType::Bool } else { ElementType::Native(dtype) })
}
