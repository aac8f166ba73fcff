//! Changing, moving and erasing ops.
//!
//! Views are `Copy`, so one may outlive the erasure of its op. An erased op is therefore only unlinked, and is freed
//! when the pass returns and its views are gone. Outside a pass it is never freed.

use std::cell::RefCell;

use mlir_sys::*;

use crate::{
    Attribute, Block, Location, Op, Region, Result, Value,
    glue::{checked_index, ffi, floeDropOperands, floeSetProperties, string_ref},
};

thread_local! {
    static ERASED: RefCell<Vec<MlirOperation>> = const { RefCell::new(Vec::new()) };
}

impl<'c> Op<'c> {
    pub fn set_location(self, location: Location<'c>) {
        ffi!(mlirOperationSetLocation(self.0, location.0));
    }

    #[track_caller]
    pub fn set_operand(self, index: usize, value: Value<'c>) {
        ffi!(mlirOperationSetOperand(self.0, checked_index(index, self.operand_count(), "operand"), value.0));
    }

    pub fn set_operands(self, values: &[Value<'c>]) {
        ffi!(mlirOperationSetOperands(self.0, values.len() as isize, values.as_ptr().cast()));
    }

    #[track_caller]
    pub fn set_attribute(self, name: &str, value: Attribute<'c>) {
        ffi!(mlirOperationSetAttributeByName(self.0, string_ref(name), value.0));
        // MLIR silently drops an inherent attribute of the wrong kind.
        assert!(self.attribute(name) == Some(value), "`{name}` of `{}` cannot be {value}", self.name());
    }

    pub fn remove_attribute(self, name: &str) {
        ffi!(mlirOperationRemoveAttributeByName(self.0, string_ref(name)));
    }

    /// Sets inherent attributes and native properties from a dictionary like that of [`Self::properties`].
    #[track_caller]
    pub fn set_properties(self, properties: Attribute<'c>) {
        assert!(ffi!(floeSetProperties(self.0, properties.0)), "`{}` cannot take {properties}", self.name());
    }

    /// Erases this op and all that it holds. Its results must be unused.
    #[track_caller]
    pub fn erase(self) {
        assert!(!self.has_uses(), "cannot erase `{}`, whose result is in use", self.name());
        self.unlink();
        ffi!(floeDropOperands(self.0));
        ERASED.with_borrow_mut(|erased| erased.push(self.0));
    }

    /// Makes the users of each result use the corresponding value, and erases this op.
    #[track_caller]
    pub fn replace_with(self, values: impl IntoIterator<Item = Value<'c>>) {
        let values: Vec<Value> = values.into_iter().collect();
        assert_eq!(values.len(), self.result_count(), "`{}` needs one replacement for each result", self.name());
        self.results().zip(values).for_each(|(result, value)| result.replace_all_uses_with(value));
        self.erase();
    }

    #[track_caller]
    pub(crate) fn unlink(self) {
        assert!(self.block().is_some(), "`{}` is in no block: was it erased already?", self.name());
        ffi!(mlirOperationRemoveFromParent(self.0));
    }

    /// Whether a value defined by this op or inside it is used.
    fn defines_used_value(self) -> bool {
        let arguments = |op: Self| op.regions().flat_map(Region::blocks).flat_map(Block::arguments);
        self.walk().any(|op| op.has_uses() || arguments(op).any(Value::has_uses))
    }
}

impl<'c> Block<'c> {
    /// Erases every op of this block, last first. Nothing outside the block may use their results.
    pub fn clear(self) {
        while let Some(op) = self.last_op() {
            op.erase();
        }
    }
}

/// Runs a pass, and then frees the ops that it erased. No view may escape from `pass`.
pub(crate) fn free_erased_after(pass: impl FnOnce() -> Result<()>) -> Result<()> {
    let erased_before = ERASED.with_borrow(Vec::len);
    let outcome = pass();
    for raw in ERASED.with_borrow_mut(|erased| erased.split_off(erased_before)) {
        // SAFETY: the op was unlinked once, so this list is its only owner.
        let op = unsafe { Op::from_raw(raw) };
        if op.defines_used_value() {
            let error = op.error("was erased, but a value that it defines is in use (an internal error)");
            return outcome.and(Err(error.internal()));
        }
        // SAFETY: nothing in the IR points to the op, and the pass's views are gone.
        unsafe { mlirOperationDestroy(raw) }
    }
    outcome
}
