//! The parts of a program, as an executable holds them.

use floe_executable::Tensor;
use floe_instruction::element_of;
use floe_isa::Engine;
use floe_mlir::{Attribute, Dense, Error, Op, Result, Type, bail};

use crate::ops::{AnyOp, ProgramOp, StreamOp};

/// The program of a module at the neuron level.
pub fn program_of(module: Op<'_>) -> Result<ProgramOp<'_>> {
    let mut programs = module.body_block().ops().filter_map(ProgramOp::cast);
    match (programs.next(), programs.next()) {
        (Some(only), None) => Ok(only),
        (Some(first), Some(second)) => {
            Err(second.error("is the second in its module").note_at(first.location(), "the first is here"))
        }
        (None, _) => Err(Error::new(module.location(), format!("the module has no `{}`", ProgramOp::NAME))),
    }
}

/// An op directly in a program. Tensors have no names yet, since those follow from their order.
pub enum Part<'c> {
    Input(Tensor),
    Output(Tensor),
    Constant(Tensor, Dense<'c>),
    Stream(StreamOp<'c>),
}

impl<'c> Part<'c> {
    pub fn of(op: Op<'c>) -> Result<Self> {
        Ok(match AnyOp::cast(op) {
            Some(AnyOp::Input(input)) => Self::Input(tensor(op, input.tensor(), input.address())?),
            Some(AnyOp::Output(output)) => Self::Output(tensor(op, output.tensor(), output.address())?),
            Some(AnyOp::Constant(constant)) => {
                let Some(data) = constant.value().as_dense() else { bail!(op, "needs its data as `dense<...>`") };
                Self::Constant(tensor(op, data.ty(), constant.address())?, data)
            }
            Some(AnyOp::Stream(stream)) => Self::Stream(stream),
            _ => bail!(op, "cannot be part of a program, which holds inputs, outputs, constants and streams"),
        })
    }
}

fn tensor(op: Op<'_>, ty: Type<'_>, address: i64) -> Result<Tensor> {
    let Some(element) = element_of(ty.element()).filter(|_| ty.is_tensor() && ty.is_static()) else {
        bail!(op, "needs a static tensor of integers or floats, not {ty}");
    };
    let shape = ty.shape().into_iter().map(|extent| extent as u64).collect();
    Ok(Tensor { name: String::new(), element, shape, complex: false, address: address as u64 })
}

impl<'c> ProgramOp<'c> {
    /// The functions that `scalar_program` instructions name by position.
    pub fn scalar_program_names(self) -> Vec<&'c str> {
        let symbols = self.scalar_programs().and_then(Attribute::as_array).unwrap_or_default();
        symbols.into_iter().filter_map(Attribute::as_symbol).collect()
    }
}

impl StreamOp<'_> {
    /// The core and the engine that run it.
    pub fn sequencer(self) -> (usize, Engine) {
        (self.core().unwrap_or(0) as usize, Engine::from_name(self.engine()).expect("ODS checks the engine's name"))
    }
}
