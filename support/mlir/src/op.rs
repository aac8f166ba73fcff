//! Reading an op and its surroundings. `edit.rs` has the methods that change them.

use std::{ffi::c_void, fmt::Display, iter};

use mlir_sys::*;

use crate::{
    Attribute, Block, Context, Error, Location, Region, Value,
    glue::{checked_index, ffi, floeIsPure, floePreviousOp, floeProperties, handle, str_from_raw, string_ref},
};

handle!(Op(MlirOperation), print_generic);

/// Custom syntax needs a valid op, so MLIR verifies first: a verifier that printed its op so would never end.
unsafe fn print_generic(op: MlirOperation, write: MlirStringCallback, data: *mut c_void) {
    // SAFETY: the caller passes a live op, and the flags are live from their creation to their destruction.
    unsafe {
        let flags = mlirOpPrintingFlagsCreate();
        mlirOpPrintingFlagsPrintGenericOpForm(flags);
        mlirOpPrintingFlagsUseLocalScope(flags);
        mlirOperationPrintWithFlags(op, flags, write, data);
        mlirOpPrintingFlagsDestroy(flags);
    }
}

impl<'c> Op<'c> {
    /// The full name, such as `arith.addf`.
    pub fn name(self) -> &'c str {
        ffi!(str_from_raw(mlirIdentifierStr(mlirOperationGetName(self.0))))
    }

    pub fn dialect(self) -> &'c str {
        self.name().split_once('.').map_or("", |(dialect, _)| dialect)
    }

    pub fn context(self) -> Context<'c> {
        ffi!(Context::from_raw(mlirOperationGetContext(self.0)))
    }

    pub fn location(self) -> Location<'c> {
        ffi!(Location::from_raw(mlirOperationGetLocation(self.0)))
    }

    /// An error at this op. The message follows the op's name, so it starts with a verb.
    pub fn error(self, message: impl Display) -> Error {
        Error::new(self.location(), format!("`{}` {message}", self.name()))
    }

    /// Whether neither this op nor any inside it reads or writes memory.
    pub fn is_pure(self) -> bool {
        ffi!(floeIsPure(self.0))
    }

    pub fn operand_count(self) -> usize {
        ffi!(mlirOperationGetNumOperands(self.0)) as usize
    }

    #[track_caller]
    pub fn operand(self, index: usize) -> Value<'c> {
        let raw = ffi!(mlirOperationGetOperand(self.0, checked_index(index, self.operand_count(), "operand")));
        ffi!(Value::try_from_raw(raw)).expect("an erased op has no operands")
    }

    pub fn operands(self) -> impl DoubleEndedIterator<Item = Value<'c>> + ExactSizeIterator + Clone {
        (0..self.operand_count()).map(move |index| self.operand(index))
    }

    pub fn result_count(self) -> usize {
        ffi!(mlirOperationGetNumResults(self.0)) as usize
    }

    #[track_caller]
    pub fn result(self, index: usize) -> Value<'c> {
        ffi!(Value::from_raw(mlirOperationGetResult(self.0, checked_index(index, self.result_count(), "result"))))
    }

    pub fn results(self) -> impl DoubleEndedIterator<Item = Value<'c>> + ExactSizeIterator + Clone {
        (0..self.result_count()).map(move |index| self.result(index))
    }

    /// Whether any result is used.
    pub fn has_uses(self) -> bool {
        self.results().any(Value::has_uses)
    }

    pub fn region_count(self) -> usize {
        ffi!(mlirOperationGetNumRegions(self.0)) as usize
    }

    #[track_caller]
    pub fn region(self, index: usize) -> Region<'c> {
        ffi!(Region::from_raw(mlirOperationGetRegion(self.0, checked_index(index, self.region_count(), "region"))))
    }

    pub fn regions(self) -> impl DoubleEndedIterator<Item = Region<'c>> + ExactSizeIterator + Clone {
        (0..self.region_count()).map(move |index| self.region(index))
    }

    /// The first block of the first region, which must exist.
    #[track_caller]
    pub fn body_block(self) -> Block<'c> {
        self.region(0).block()
    }

    /// An inherent or discardable attribute. Native properties are not attributes: see [`Self::properties`].
    pub fn attribute(self, name: &str) -> Option<Attribute<'c>> {
        ffi!(Attribute::try_from_raw(mlirOperationGetAttributeByName(self.0, string_ref(name))))
    }

    /// All attributes, inherent and discardable, sorted by name.
    pub fn attributes(self) -> Vec<(&'c str, Attribute<'c>)> {
        let named = |index| ffi!(Attribute::from_named(mlirOperationGetAttribute(self.0, index)));
        (0..ffi!(mlirOperationGetNumAttributes(self.0))).map(named).collect()
    }

    /// The attributes that ODS does not declare for this op, sorted by name.
    pub fn discardable_attributes(self) -> Vec<(&'c str, Attribute<'c>)> {
        let named = |index| ffi!(Attribute::from_named(mlirOperationGetDiscardableAttribute(self.0, index)));
        (0..ffi!(mlirOperationGetNumDiscardableAttributes(self.0))).map(named).collect()
    }

    /// Inherent attributes and native properties, as one dictionary. The context keeps it forever.
    pub fn properties(self) -> Option<Attribute<'c>> {
        ffi!(Attribute::try_from_raw(floeProperties(self.0)))
    }

    /// The block that holds this op. The outermost module and an erased op have none.
    pub fn block(self) -> Option<Block<'c>> {
        ffi!(Block::try_from_raw(mlirOperationGetBlock(self.0)))
    }

    pub fn parent(self) -> Option<Self> {
        ffi!(Self::try_from_raw(mlirOperationGetParentOperation(self.0)))
    }

    /// This op, its parent, and so on outwards.
    pub fn ancestors(self) -> impl Iterator<Item = Self> + Clone {
        iter::successors(Some(self), |op| op.parent())
    }

    /// Whether `other` is this op or is nested in it.
    pub fn contains(self, other: Self) -> bool {
        other.ancestors().any(|ancestor| ancestor == self)
    }

    /// The nearest module that is, or holds, this op.
    pub fn module(self) -> Self {
        self.ancestors().find(|op| op.name() == "builtin.module").expect("the op is in a module")
    }

    pub fn next(self) -> Option<Self> {
        self.block()?;
        ffi!(Self::try_from_raw(mlirOperationGetNextInBlock(self.0)))
    }

    pub fn previous(self) -> Option<Self> {
        ffi!(Self::try_from_raw(floePreviousOp(self.0)))
    }

    /// Whether this op comes before `other`, which must be in the same block.
    pub fn is_before(self, other: Self) -> bool {
        assert!(self.block().is_some() && self.block() == other.block(), "only ops of one block are ordered");
        ffi!(mlirOperationIsBeforeInBlock(self.0, other.0))
    }

    /// This op and all ops nested in it, each before its contents. Collect them before editing.
    pub fn walk(self) -> impl Iterator<Item = Self> {
        let mut pending = vec![self];
        iter::from_fn(move || {
            let op = pending.pop()?;
            if op != self {
                pending.extend(op.next());
            }
            let nested = pending.len();
            pending.extend(op.regions().flat_map(Region::blocks).filter_map(Block::first_op));
            pending[nested..].reverse();
            Some(op)
        })
    }

    /// The name of the symbol that this op defines.
    pub fn symbol_name(self) -> Option<&'c str> {
        self.attribute("sym_name")?.as_str()
    }

    /// The op that defines `name` in the nearest module. Takes time linear in the module's symbols.
    pub fn lookup_symbol(self, name: &str) -> Option<Self> {
        self.module().body_block().ops().find(|op| op.symbol_name() == Some(name))
    }
}
