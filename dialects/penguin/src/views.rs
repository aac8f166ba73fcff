//! What the generated views of the ops lack: axes, and indices as linear forms.

use floe_mlir::{Attribute, Op, Value};

use crate::{AnyOp, Index, LoadOp, NestOp, ScalarCallOp, StoreOp, UpdateOp};

/// An argument of a body, which counts from zero to below its extent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis<'c> {
    pub value: Value<'c>,
    pub extent: i64,
}

impl<'c> Axis<'c> {
    /// The axis that `value` is, if it is one.
    pub fn of(value: Value<'c>) -> Option<Self> {
        let (block, _) = value.as_argument()?;
        axes(block.parent()).into_iter().find(|axis| axis.value == value)
    }
}

/// The axes of a nest, a reduce or an update. Any other op has none.
pub fn axes(op: Op<'_>) -> Vec<Axis<'_>> {
    let extents = match AnyOp::cast(op) {
        Some(AnyOp::Nest(nest)) => nest.extents(),
        Some(AnyOp::Reduce(reduce)) => reduce.extents(),
        Some(AnyOp::Update(update)) => update.extents(),
        _ => return Vec::new(),
    };
    op.body_block().arguments().zip(extents).map(|(value, extent)| Axis { value, extent }).collect()
}

impl NestOp<'_> {
    pub fn extents(self) -> Vec<i64> {
        self.results().first().map_or_else(Vec::new, |result| result.ty().shape())
    }
}

impl<'c> LoadOp<'c> {
    /// One index for each dimension of the tensor.
    pub fn indices(self) -> Vec<Index<'c>> {
        Index::from_rows(&self.variables(), &self.coefficients())
    }

    /// Makes this load read another element, of any tensor with the same type of elements.
    pub fn redirect(self, tensor: Value<'c>, indices: &[Index<'c>]) {
        let (variables, coefficients) = Index::to_rows(indices);
        self.set_operands(&[vec![tensor], variables].concat());
        self.set_attribute("coefficients", Attribute::i64_array(self.context(), &coefficients));
    }
}

impl<'c> StoreOp<'c> {
    /// One index for each dimension of the update's tensor.
    pub fn indices(self) -> Vec<Index<'c>> {
        Index::from_rows(&self.variables(), &self.coefficients())
    }
}

impl<'c> UpdateOp<'c> {
    pub fn store(self) -> StoreOp<'c> {
        StoreOp::cast(self.body_block().terminator()).expect("an update's body ends in a store")
    }
}

impl<'c> ScalarCallOp<'c> {
    pub fn ins(self) -> Vec<Value<'c>> {
        self.operands().take(self.operand_count() - self.result_count()).collect()
    }

    /// What each result holds before the callee writes it.
    pub fn outs(self) -> Vec<Value<'c>> {
        self.operands().skip(self.operand_count() - self.result_count()).collect()
    }
}
