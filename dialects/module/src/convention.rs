//! The calling convention: what a caller must know of the entry function that its types no longer say.

use floe_isa::ElementType;
use floe_mlir::{Attribute, Declared, FuncOp, Op, Result, Site};
use strum::{Display, VariantArray};

/// Says that the entry function's last input is not the user's, but the key of the run's random numbers: two 32-bit
/// words, which whatever runs the program supplies.
pub static RANDOM_KEY: Declared<()> = Declared::flag("floe.random_key", Site::MODULE);

type Positions = Declared<Vec<usize>>;

const fn positions(name: &'static str) -> Positions {
    Declared::new(name, Site::MODULE, parse_positions)
}

/// The inputs whose memory the caller gives up, so that an output may take it.
pub static DONATED_INPUTS: Positions = positions("floe.donated_inputs");

/// For each [`CallerType`] in turn, its inputs and its outputs.
pub static CALLER_TYPES: [[Positions; 2]; 6] = [
    [positions("floe.complex_inputs"), positions("floe.complex_outputs")],
    [positions("floe.e4m3fn_inputs"), positions("floe.e4m3fn_outputs")],
    [positions("floe.i4_inputs"), positions("floe.i4_outputs")],
    [positions("floe.ui4_inputs"), positions("floe.ui4_outputs")],
    [positions("floe.i64_inputs"), positions("floe.i64_outputs")],
    [positions("floe.ui64_inputs"), positions("floe.ui64_outputs")],
];

/// Whether a framework has marked the argument of `entry` at `position` as donated.
pub fn is_marked_as_donated(entry: FuncOp<'_>, position: usize) -> bool {
    let is_donor = entry.argument_attribute(position, "jax.buffer_donor").and_then(Attribute::as_bool) == Some(true);
    is_donor || entry.argument_attribute(position, "tf.aliasing_output").is_some()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    Input,
    Output,
}

/// A type that callers see, and that the HLO passes replace by another with the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, VariantArray)]
pub enum CallerType {
    Complex,
    E4m3fn,
    I4,
    U4,
    I64,
    U64,
}

/// The type of an input or an output.
pub struct Seen<'a> {
    pub element: &'a mut ElementType,
    pub shape: &'a mut Vec<u64>,
    /// Whether the last dimension holds the parts of complex numbers.
    pub complex: &'a mut bool,
}

impl CallerType {
    /// Gives `tensors`, which are the inputs or the outputs of `module`, the types that a caller sees.
    pub fn restore_all(module: Op<'_>, side: Side, tensors: &mut [Seen]) -> Result<()> {
        for ty in Self::VARIANTS {
            let attribute = ty.attribute(side);
            for position in attribute.read(module)?.unwrap_or_default() {
                if tensors.get_mut(position).and_then(|tensor| ty.restore(tensor)).is_none() {
                    let found =
                        tensors.get(position).map_or("not there".into(), |it| format!("{}{:?}", it.element, it.shape));
                    return Err(module.error(format!("has `{attribute}`, but {side}{position} is {found}")));
                }
            }
        }
        Ok(())
    }

    /// `None` if `tensor` cannot hold this type.
    fn restore(self, tensor: &mut Seen) -> Option<()> {
        let (bytes, is_pairs) = (tensor.element.bytes(), tensor.shape.ends_with(&[2]));
        match self {
            Self::Complex if is_pairs => *tensor.complex = true,
            Self::E4m3fn if bytes == 1 => *tensor.element = ElementType::F8E4M3FN,
            Self::I4 if bytes == 1 => *tensor.element = ElementType::I4,
            Self::U4 if bytes == 1 => *tensor.element = ElementType::U4,
            Self::I64 | Self::U64 if bytes == 4 && is_pairs => {
                tensor.shape.pop();
                *tensor.element = if self == Self::I64 { ElementType::I64 } else { ElementType::U64 };
            }
            _ => return None,
        }
        Some(())
    }

    pub fn record(self, module: Op<'_>, side: Side, positions: impl IntoIterator<Item = usize>) {
        let positions: Vec<i64> = positions.into_iter().map(|position| position as i64).collect();
        if !positions.is_empty() {
            self.attribute(side).set(module, Attribute::i64_array(module.context(), &positions));
        }
    }

    fn attribute(self, side: Side) -> &'static Positions {
        &CALLER_TYPES[self as usize][side as usize]
    }
}

fn parse_positions(_: Op<'_>, value: Attribute<'_>) -> Result<Vec<usize>, String> {
    let positions = value.as_positions().filter(|positions| positions.is_sorted_by(|a, b| a < b));
    positions.ok_or_else(|| "it must list positions in rising order, as `array<i64: 0, 2>` does".to_owned())
}
