//! Carries kernels and their plans between penguin ops and plain data.

mod read;
mod write;

use std::ops::Index;

use floe_isa::{DType, ElementType, Space};
use floe_mlir::{Context, LocId, Locations, Op, Result, Type, Value};
use floe_penguin::{AnyOp, CollectiveOp, FastMathAttributes, ReshapeOp};
use floe_walrus::model::Buffer;
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

pub use self::read::Reading;
use crate::kernel::{BOOL, TensorId};
use crate::reason::Fallback;

/// Numbers the tensors and the source locations that kernels mention.
pub struct ValueTable<'c> {
    tensors: IndexSet<Value<'c>, FxBuildHasher>,
    pub locations: Locations<'c>,
    fast_math: FastMathAttributes<'c>,
}

impl<'c> ValueTable<'c> {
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

    /// The number of a tensor that has been given one.
    pub fn find(&self, value: Value<'c>) -> Option<TensorId> {
        Some(TensorId(self.tensors.get_index_of(&unreshaped(value))? as u32))
    }

    /// Numbers a tensor. It has one number in all its shapes.
    pub fn tensor(&mut self, value: Value<'c>) -> TensorId {
        TensorId(self.tensors.insert_full(unreshaped(value)).0 as u32)
    }
}

impl<'c> Index<TensorId> for ValueTable<'c> {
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

/// The ops that give `tensor` another shape, each after the one that it reads.
pub fn reshapes(tensor: Value<'_>) -> Vec<Op<'_>> {
    let direct = tensor.users().filter(|&user| ReshapeOp::cast(user).is_some());
    direct.flat_map(|reshape| [reshape].into_iter().chain(reshapes(reshape.result(0)))).collect()
}

/// The ops that use `tensor` in any of its shapes.
pub fn users(tensor: Value<'_>) -> Vec<Op<'_>> {
    let shapes = [tensor].into_iter().chain(reshapes(tensor).into_iter().map(|reshape| reshape.result(0)));
    shapes.flat_map(Value::users).filter(|&user| ReshapeOp::cast(user).is_none()).collect()
}

/// `op`, or the op around it, that is in the block of `other`.
pub fn ancestor_beside<'c>(op: Op<'c>, other: Op<'c>) -> Option<Op<'c>> {
    std::iter::successors(Some(op), |op| op.parent()).find(|op| op.block() == other.block())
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
        if matches!(op.dialect(), "penguin" | "arith") && !op.has_uses() && CollectiveOp::cast(op).is_none() {
            op.erase();
        }
    }
}

/// The type in which the engines hold a scalar.
fn dtype_of(ty: Type<'_>) -> Result<DType, Fallback> {
    if ty.is_index() {
        return Ok(DType::I32);
    }
    floe_instruction::element_of(ty).and_then(ElementType::dtype).ok_or_else(|| Fallback::Type(ty.to_string()))
}

/// A buffer in HBM that can hold `tensor`.
pub fn buffer_for(tensor: Value<'_>, location: LocId) -> Result<Buffer> {
    let ty = tensor.ty();
    match floe_instruction::element_of(ty.element()) {
        Some(element) if ty.is_tensor() && ty.is_static() => {
            let shape: Vec<u64> = ty.shape().into_iter().map(|extent| extent as u64).collect();
            Ok(Buffer::new(Space::Hbm, element, &shape, location))
        }
        _ => Err(tensor.location().error(format!("no buffer can hold a value of type {ty}"))),
    }
}

pub fn scalar_type(context: Context<'_>, dtype: DType) -> Type<'_> {
    floe_instruction::type_of(context, if dtype == BOOL { ElementType::Bool } else { ElementType::Native(dtype) })
}
