//! A compile that stops early, and gives text.

use std::str::FromStr;

use floe_mlir::Result;
use floe_planes::Level;
use strum::VariantNames;

use super::Driver;
use crate::Model;

/// The text that a compile writes in place of an executable.
#[derive(Clone, Copy)]
pub enum Emit {
    Mlir(Level),
    Nki,
}

impl Emit {
    pub fn names() -> impl Iterator<Item = &'static str> {
        Level::VARIANTS.iter().copied().chain(["nki"])
    }

    /// Where lowering stops.
    pub fn level(self) -> Level {
        if let Self::Mlir(level) = self { level } else { Level::Walrus }
    }
}

impl FromStr for Emit {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let refusal = |_| format!("the level must be one of {}", Vec::from_iter(Self::names()).join(", "));
        if name == "nki" { Ok(Self::Nki) } else { name.parse().map(Self::Mlir).map_err(refusal) }
    }
}

impl Driver<'_> {
    /// As [`Self::compile`], but gives the text that `emit` names.
    pub fn emit(&self, model: &mut Model, emit: Emit) -> Result<String> {
        // The checks run on an executable. The nki mode's is of the BIR, so an earlier stop is spared it.
        if self.plan.verify.is_some() || self.plan.tensorizer.validates && emit.level() >= Level::Walrus {
            self.compile(&mut model.reread()?)?;
        }
        match emit {
            Emit::Mlir(level) => model.lower(self.plan, level).map(|()| model.to_text()),
            Emit::Nki => model.to_nki(self.plan),
        }
    }
}
