//! The calling convention: what a caller must know of the entry function that its types no longer say.

use floe_isa::{ElementType, SmallFloat};
use floe_mlir::{Attribute, Declared, FuncOp, Op, Result, Site};
use strum::{Display, VariantArray};

/// Says that the entry function's last input is not the user's, but the key of the run's random numbers: two 32-bit
/// words, which whatever runs the program supplies.
pub static RANDOM_KEY: Declared<()> = Declared::flag("floe.random_key", Site::MODULE);

/// Says that the entry function's last output is not the user's. It follows from every call of the host, and so keeps them.
pub static HOST_TOKEN: Declared<()> = Declared::flag("floe.host_token", Site::MODULE);

/// For the inputs and the outputs: the bytes that a caller sees as each of the small floats.
pub static SMALL_FLOATS: [Declared<Vec<(SmallFloat, usize)>>; 2] = [
    Declared::new("floe.small_float_inputs", Site::MODULE, parse_small_floats),
    Declared::new("floe.small_float_outputs", Site::MODULE, parse_small_floats),
];

type Positions = Declared<Vec<usize>>;

const fn positions(name: &'static str) -> Positions {
    Declared::new(name, Site::MODULE, parse_positions)
}

/// The inputs whose memory the caller gives up, so that an output may take it.
pub static DONATED_INPUTS: Positions = positions("floe.donated_inputs");

/// The inputs that the caller promises to be the same on every device.
pub static REPLICATED_INPUTS: Positions = positions("floe.replicated_inputs");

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
        let attribute = &SMALL_FLOATS[side as usize];
        for (format, position) in attribute.read(module)?.unwrap_or_default() {
            let Some(tensor) = tensors.get_mut(position).filter(|tensor| tensor.element.bytes() == 1) else {
                return Err(module.error(format!("has `{attribute}`, but {side}{position} is not a tensor of bytes")));
            };
            *tensor.element = ElementType::Small(format);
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

/// `formats` has an entry for each input, or for each output.
pub fn record_small_floats(module: Op<'_>, side: Side, formats: &[Option<SmallFloat>]) {
    let context = module.context();
    let mut entries = Vec::new();
    for format in SmallFloat::ALL.into_iter().filter(|&format| formats.contains(&Some(format))) {
        let positions: Vec<i64> = (0..).zip(formats).filter(|it| *it.1 == Some(format)).map(|it| it.0).collect();
        entries.push((format.name(), Attribute::i64_array(context, &positions)));
    }
    if !entries.is_empty() {
        SMALL_FLOATS[side as usize].set(module, Attribute::dictionary(context, &entries));
    }
}

fn parse_small_floats(op: Op<'_>, value: Attribute<'_>) -> Result<Vec<(SmallFloat, usize)>, String> {
    let mut listed = Vec::new();
    for (name, positions) in value.as_dictionary().ok_or("it must be a dictionary, as `{f8e3m4 = array<i64: 0>}` is")? {
        let Some(ElementType::Small(format)) = ElementType::from_name(name) else {
            return Err(format!("`{name}` is not one of the small floats"));
        };
        listed.extend(parse_positions(op, positions)?.into_iter().map(|position| (format, position)));
    }
    Ok(listed)
}

fn parse_positions(_: Op<'_>, value: Attribute<'_>) -> Result<Vec<usize>, String> {
    let positions = value.as_positions().filter(|positions| positions.is_sorted_by(|a, b| a < b));
    positions.ok_or_else(|| "it must list positions in rising order, as `array<i64: 0, 2>` does".to_owned())
}
