//! How a framework calls a model. An executable no longer tells, since it has only tensors.

use floe_mlir::{FuncOp, Result, Type, bail};
use floe_module::is_marked_as_donated;

use crate::Model;

pub struct Convention {
    /// The module's, such as `jit_step`.
    pub name: String,
    pub arguments: Vec<Slot>,
    pub results: Vec<Slot>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Slot {
    /// The executable's next input or output.
    Tensor,
    /// The same, and the caller gives it up.
    Donated,
    /// It only orders effects, and the executable lacks it.
    Token,
}

impl Model<'_> {
    /// The name that the framework gave the module.
    pub fn symbol(&self) -> Option<&str> {
        self.op().symbol_name()
    }

    /// That of a model as it was read, which has no tuple among its arguments and results.
    pub fn convention(&self) -> Result<Convention> {
        let entry = FuncOp::entry(self.op())?;
        let slot = |ty: Type, is_donated: bool| match ty.as_tuple() {
            Some(_) => bail!(entry, "takes or returns {ty}, but a buffer holds one tensor"),
            None if !ty.is_tensor() => Ok(Slot::Token),
            None => Ok(if is_donated { Slot::Donated } else { Slot::Tensor }),
        };
        let (arguments, results) = entry.signature();
        let arguments = (0..).zip(arguments).map(|(position, ty)| slot(ty, is_marked_as_donated(entry, position)));
        Ok(Convention {
            name: self.symbol().unwrap_or(entry.symbol()).to_owned(),
            arguments: arguments.collect::<Result<_>>()?,
            results: results.into_iter().map(|ty| slot(ty, false)).collect::<Result<_>>()?,
        })
    }
}
