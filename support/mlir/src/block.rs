//! Regions and blocks.

use std::{fmt, iter};

use mlir_sys::*;

use crate::{
    Location, Op, Type, Value,
    glue::{checked_index, ffi, floeLastOp, handle},
};

handle!(Region(MlirRegion));
handle!(Block(MlirBlock));

impl fmt::Debug for Block<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.ops()).finish()
    }
}

impl<'c> Region<'c> {
    pub fn first_block(self) -> Option<Block<'c>> {
        ffi!(Block::try_from_raw(mlirRegionGetFirstBlock(self.0)))
    }

    /// The first block, which must exist.
    #[track_caller]
    pub fn block(self) -> Block<'c> {
        self.first_block().expect("the region has a block")
    }

    pub fn blocks(self) -> impl Iterator<Item = Block<'c>> + Clone {
        iter::successors(self.first_block(), |block| ffi!(Block::try_from_raw(mlirBlockGetNextInRegion(block.0))))
    }

    /// Appends an empty block with arguments of these types.
    pub fn add_block(self, arguments: &[Type<'c>], location: Location<'c>) -> Block<'c> {
        let locations = vec![location.0; arguments.len()];
        let block = ffi!(mlirBlockCreate(arguments.len() as isize, arguments.as_ptr().cast(), locations.as_ptr()));
        ffi!(mlirRegionAppendOwnedBlock(self.0, block));
        ffi!(Block::from_raw(block))
    }

    /// Moves the blocks of `source` into this region, which must have none.
    #[track_caller]
    pub fn take_body(self, source: Self) {
        assert!(self.first_block().is_none(), "the region has a body already");
        ffi!(mlirRegionTakeBody(self.0, source.0));
    }
}

impl<'c> Block<'c> {
    pub fn parent(self) -> Op<'c> {
        ffi!(Op::from_raw(mlirBlockGetParentOperation(self.0)))
    }

    pub fn region(self) -> Region<'c> {
        ffi!(Region::from_raw(mlirBlockGetParentRegion(self.0)))
    }

    pub fn argument_count(self) -> usize {
        ffi!(mlirBlockGetNumArguments(self.0)) as usize
    }

    #[track_caller]
    pub fn argument(self, index: usize) -> Value<'c> {
        ffi!(Value::from_raw(mlirBlockGetArgument(self.0, checked_index(index, self.argument_count(), "argument"))))
    }

    pub fn arguments(self) -> impl DoubleEndedIterator<Item = Value<'c>> + ExactSizeIterator + Clone {
        (0..self.argument_count()).map(move |index| self.argument(index))
    }

    pub fn add_argument(self, ty: Type<'c>, location: Location<'c>) -> Value<'c> {
        ffi!(Value::from_raw(mlirBlockAddArgument(self.0, ty.0, location.0)))
    }

    pub fn first_op(self) -> Option<Op<'c>> {
        ffi!(Op::try_from_raw(mlirBlockGetFirstOperation(self.0)))
    }

    pub fn last_op(self) -> Option<Op<'c>> {
        ffi!(Op::try_from_raw(floeLastOp(self.0)))
    }

    /// The last op, which must be a terminator.
    #[track_caller]
    pub fn terminator(self) -> Op<'c> {
        let terminator = self.last_op().and_then(|_| ffi!(Op::try_from_raw(mlirBlockGetTerminator(self.0))));
        terminator.expect("the block has a terminator")
    }

    /// The ops, in order. The one just yielded may be erased or moved.
    pub fn ops(self) -> impl Iterator<Item = Op<'c>> + Clone {
        iter::successors(self.first_op(), |op| op.next())
    }

    /// The ops, last first. The one just yielded may be erased or moved.
    pub fn ops_reversed(self) -> impl Iterator<Item = Op<'c>> + Clone {
        iter::successors(self.last_op(), |op| op.previous())
    }
}
