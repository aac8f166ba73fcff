//! The calling convention: what a caller must know of the entry function that its types no longer say.

use floe_mlir::{Attribute, Declared, Op, Result, Site};
use strum::Display;

/// Says that the entry function's last input is not the user's, but the key of the run's random numbers: two 32-bit
/// words, which whatever runs the program supplies.
pub static RANDOM_KEY: Declared<()> = Declared::flag("floe.random_key", Site::MODULE);

type Positions = Declared<Vec<usize>>;

pub static COMPLEX_INPUTS: Positions = Declared::new("floe.complex_inputs", Site::MODULE, parse_positions);
pub static COMPLEX_OUTPUTS: Positions = Declared::new("floe.complex_outputs", Site::MODULE, parse_positions);
pub static E4M3FN_INPUTS: Positions = Declared::new("floe.e4m3fn_inputs", Site::MODULE, parse_positions);
pub static E4M3FN_OUTPUTS: Positions = Declared::new("floe.e4m3fn_outputs", Site::MODULE, parse_positions);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Input,
    Output,
}

/// A type that callers see, and that the HLO passes replace by another with the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CallerType {
    Complex,
    E4m3fn,
}

impl CallerType {
    /// The inputs or outputs of `module` that had this type.
    pub fn positions(self, module: Op<'_>, side: Side) -> Result<Vec<usize>> {
        Ok(self.attribute(side).read(module)?.unwrap_or_default())
    }

    pub fn record(self, module: Op<'_>, side: Side, positions: impl IntoIterator<Item = usize>) {
        let positions: Vec<i64> = positions.into_iter().map(|position| position as i64).collect();
        if !positions.is_empty() {
            self.attribute(side).set(module, Attribute::i64_array(module.context(), &positions));
        }
    }

    pub fn attribute(self, side: Side) -> &'static Positions {
        match (self, side) {
            (Self::Complex, Side::Input) => &COMPLEX_INPUTS,
            (Self::Complex, Side::Output) => &COMPLEX_OUTPUTS,
            (Self::E4m3fn, Side::Input) => &E4M3FN_INPUTS,
            (Self::E4m3fn, Side::Output) => &E4M3FN_OUTPUTS,
        }
    }
}

fn parse_positions(_: Op<'_>, value: Attribute<'_>) -> Result<Vec<usize>, String> {
    let positions = value.as_positions().filter(|positions| positions.is_sorted_by(|a, b| a < b));
    positions.ok_or_else(|| "it must list positions in rising order, as `array<i64: 0, 2>` does".to_owned())
}
