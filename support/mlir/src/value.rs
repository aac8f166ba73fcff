//! SSA values and their uses.

use std::fmt;

use mlir_sys::*;

use crate::{
    Attribute, Block, Context, Location, Op, Type,
    glue::{ffi, handle},
};

handle!(Value(MlirValue));

impl fmt::Debug for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((op, index)) = self.as_result() {
            write!(f, "result {index} of `{}`", op.name())?;
        } else if let Some((block, index)) = self.as_argument() {
            write!(f, "argument {index} in `{}`", block.parent().name())?;
        }
        write!(f, " : {}", self.ty())
    }
}

/// Operand `index` of `user`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Use<'c> {
    pub user: Op<'c>,
    pub index: usize,
}

impl<'c> Value<'c> {
    pub fn ty(self) -> Type<'c> {
        ffi!(Type::from_raw(mlirValueGetType(self.0)))
    }

    pub fn set_type(self, ty: Type<'c>) {
        ffi!(mlirValueSetType(self.0, ty.0));
    }

    pub fn context(self) -> Context<'c> {
        self.ty().context()
    }

    pub fn location(self) -> Location<'c> {
        ffi!(Location::from_raw(mlirValueGetLocation(self.0)))
    }

    /// The op and the number of the result, unless this is a block's argument.
    pub fn as_result(self) -> Option<(Op<'c>, usize)> {
        let read = || ffi!((Op::from_raw(mlirOpResultGetOwner(self.0)), mlirOpResultGetResultNumber(self.0) as usize));
        ffi!(mlirValueIsAOpResult(self.0)).then(read)
    }

    /// The block and the number of the argument, unless this is an op's result.
    pub fn as_argument(self) -> Option<(Block<'c>, usize)> {
        ffi!(mlirValueIsABlockArgument(self.0).then(|| {
            (Block::from_raw(mlirBlockArgumentGetOwner(self.0)), mlirBlockArgumentGetArgNumber(self.0) as usize)
        }))
    }

    pub fn defining_op(self) -> Option<Op<'c>> {
        self.as_result().map(|(op, _)| op)
    }

    /// Whether this value is defined in one of the regions of `op`, at any depth.
    pub fn is_defined_inside(self, op: Op<'c>) -> bool {
        let block = self.as_argument().map(|(block, _)| block).or_else(|| self.defining_op()?.block());
        block.is_some_and(|block| op.contains(block.parent()))
    }

    /// The value of the `arith.constant` that defines this, if one does.
    pub fn as_constant(self) -> Option<Attribute<'c>> {
        self.defining_op().filter(|op| op.name() == "arith.constant")?.attribute("value")
    }

    pub fn has_uses(self) -> bool {
        !ffi!(mlirOpOperandIsNull(mlirValueGetFirstUse(self.0)))
    }

    /// The uses now. Their order follows the history of edits, so no output may depend on it.
    pub fn uses(self) -> Vec<Use<'c>> {
        let mut uses = Vec::new();
        let mut operand = ffi!(mlirValueGetFirstUse(self.0));
        while !ffi!(mlirOpOperandIsNull(operand)) {
            let user = ffi!(Op::from_raw(mlirOpOperandGetOwner(operand)));
            uses.push(Use { user, index: ffi!(mlirOpOperandGetOperandNumber(operand)) as usize });
            operand = ffi!(mlirOpOperandGetNextUse(operand));
        }
        uses
    }

    /// The op of each use. An op that uses this value twice comes twice.
    pub fn users(self) -> impl Iterator<Item = Op<'c>> + Clone {
        self.uses().into_iter().map(|found| found.user)
    }

    pub fn replace_all_uses_with(self, replacement: Self) {
        // MLIR loops forever on replacing a value with itself.
        if self != replacement {
            ffi!(mlirValueReplaceAllUsesOfWith(self.0, replacement.0));
        }
    }
}
