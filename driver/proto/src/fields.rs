//! Finds a field that could change a result, and that the importer would skip.
//!
//! XLA adds fields between releases, and protobuf decoders drop those that they do not know. So each message that helps
//! to say what a program computes has a list of its fields here, and any other is refused. Names, source lines,
//! shardings and hints to XLA's own passes are not looked into. Nor are the module's own fields, which describe no op.

use anyhow::{Context, Result, bail};
use floe_import::Fault;

use crate::messages::Module;

pub const UNKNOWN_HELP: &str = "export the model as StableHLO text, or with an older release of its framework";

struct Schema {
    /// XLA's name for the message.
    name: &'static str,
    /// Those that the importer reads, apart from the `nested`.
    read: &'static [usize],
    /// Those that change no result of an op that Floe compiles.
    harmless: &'static [usize],
    nested: &'static [(usize, &'static Schema)],
}

const fn plain(name: &'static str, read: &'static [usize]) -> Schema {
    Schema { name, read, harmless: &[], nested: &[] }
}

const fn list_of(name: &'static str, nested: &'static [(usize, &'static Schema)]) -> Schema {
    Schema { name, read: &[], harmless: &[], nested }
}

/// The fields of a module and of a computation that hold their parts.
const COMPUTATIONS: usize = 3;
const INSTRUCTIONS: usize = 2;

/// The harmless are its signature, whether it is fused, its thread and its settings for a back end.
static COMPUTATION: Schema =
    Schema { name: "HloComputationProto", read: &[1, INSTRUCTIONS, 5, 6], harmless: &[4, 7, 8, 9], nested: &[] };

#[rustfmt::skip]
static INSTRUCTION: Schema = Schema {
    name: "HloInstructionProto",
    read: &[
        1, 2, 7, 9, 13, 14, 18, 19, 20, 23, 24, 25, 26, 28, 31, 32, 34, 35, 36, 38, 40, 43, 50, 58, 60, 63, 65, 67, 69, 70,
        71, 72, 81, 85, 102,
    ],
    harmless: &[
        // Hints about fusion, order, layouts, memory and accuracy, and notes for people.
        11, 37, 54, 55, 56, 57, 61, 68, 73, 74, 76, 77, 79, 80, 82, 88, 89, 91,
        // An old name for a channel, which XLA no longer reads.
        45,
        // Those of opcodes that are refused by name, and whether a root is dynamic, which the operands tell.
        22, 27, 29, 47, 66, 90, 94, 95, 96, 100, 103,
    ],
    nested: &[
        (3, &SHAPE),
        (8, &LITERAL),
        (15, &list_of("Window", &[(1, &plain("WindowDimension", &[1, 2, 3, 4, 5, 6, 7]))])),
        (16, &plain("ConvolutionDimensionNumbers", &[3, 4, 6, 7, 8, 9, 10, 11, 12])),
        (17, &plain("SliceDimensions", &[1, 2, 3])),
        (21, &list_of("PaddingConfig", &[(1, &plain("PaddingConfigDimension", &[1, 2, 3]))])),
        (30, &plain("DotDimensionNumbers", &[1, 2, 3, 4])),
        (33, &plain("GatherDimensionNumbers", &[1, 2, 3, 4, 5, 6])),
        (48, &plain("ScatterDimensionNumbers", &[1, 2, 3, 4, 5, 6])),
        (49, &plain("ReplicaGroup", &[1])),
        (51, &Schema { harmless: &[2], ..plain("PrecisionConfig", &[1]) }),
        (52, &plain("SourceTarget", &[1, 2])),
        (59, &plain("TriangularSolveOptions", &[1, 2, 3, 4])),
        (62, &plain("CholeskyOptions", &[1])),
        (87, &Schema { nested: &[(2, &GRID)], ..plain("CollectiveDeviceListProto", &[1]) }),
        (92, &GRID),
        (93, &list_of("MeshAxesReplicaGroupListProto", &[
            (1, &plain("MeshProto", &[1, 2])),
            (2, &plain("AxisRefProto", &[1, 2])),
        ])),
        (99, &plain("Payload", &[1, 2])),
    ],
};

static GRID: Schema = plain("IotaReplicaGroupListProto", &[1, 2, 3, 4]);

static SHAPE: Schema = Schema { nested: &[(4, &SHAPE), (5, &LAYOUT)], ..plain("ShapeProto", &[2, 3, 6]) };

/// The harmless say how a device stores an array. A constant that was stored sparsely has too few elements.
static LAYOUT: Schema =
    Schema { harmless: &[4, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17], ..plain("LayoutProto", &[1, 6]) };

/// The harmless hold elements of types that are refused by name.
static LITERAL: Schema = Schema {
    name: "LiteralProto",
    read: &[2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 28, 29, 32, 33, 35, 36],
    harmless: &[26, 27, 30, 31, 37],
    nested: &[(1, &SHAPE), (10, &LITERAL)],
};

pub struct Unknown {
    message: &'static str,
    number: usize,
    /// The positions of the computation and of the instruction that hold it.
    instruction: Option<(usize, usize)>,
}

impl Unknown {
    pub fn to_fault(&self, module: &Module) -> Fault {
        let Self { message, number, instruction } = self;
        let instruction = instruction.map(|(outer, inner)| &module.computations[outer].instructions[inner]);
        let owner = instruction.map_or("a computation".into(), |found| format!("`{}`", found.opcode.escape_debug()));
        Fault {
            origin: instruction.map(|instruction| instruction.origin(&module.stack_frames)).unwrap_or_default(),
            message: format!(
                "{owner} has an unknown field that may change its meaning: number {number} of `{message}`"
            ),
            help: UNKNOWN_HELP,
        }
    }
}

/// `module` must be bytes that decode as a [`Module`], which bounds how deep its messages nest.
pub fn first_unknown(module: &[u8]) -> Result<Option<Unknown>> {
    for (outer, computation) in messages(module, COMPUTATIONS)?.into_iter().enumerate() {
        if let Some(unknown) = COMPUTATION.first_unknown(computation)? {
            return Ok(Some(unknown));
        }
        for (inner, instruction) in messages(computation, INSTRUCTIONS)?.into_iter().enumerate() {
            if let Some(unknown) = INSTRUCTION.first_unknown(instruction)? {
                return Ok(Some(Unknown { instruction: Some((outer, inner)), ..unknown }));
            }
        }
    }
    Ok(None)
}

impl Schema {
    fn first_unknown(&self, mut bytes: &[u8]) -> Result<Option<Unknown>> {
        while !bytes.is_empty() {
            let Field { number, contents } = Field::take(&mut bytes)?;
            let nested = self.nested.iter().find(|(known, _)| *known == number);
            let unknown = match (nested, contents) {
                (Some((_, schema)), Some(contents)) => schema.first_unknown(contents)?,
                // XLA writes empty messages for options that an op does not use.
                (_, Some([])) => None,
                _ if self.read.contains(&number) || self.harmless.contains(&number) => None,
                _ => Some(Unknown { message: self.name, number, instruction: None }),
            };
            if unknown.is_some() {
                return Ok(unknown);
            }
        }
        Ok(None)
    }
}

/// The messages in a repeated field.
fn messages(mut bytes: &[u8], number: usize) -> Result<Vec<&[u8]>> {
    let mut found = Vec::new();
    while !bytes.is_empty() {
        let field = Field::take(&mut bytes)?;
        if field.number == number {
            found.extend(field.contents);
        }
    }
    Ok(found)
}

struct Field<'a> {
    number: usize,
    /// Of a message, a string or a packed list.
    contents: Option<&'a [u8]>,
}

impl<'a> Field<'a> {
    fn take(bytes: &mut &'a [u8]) -> Result<Self> {
        let varint = |bytes: &mut &[u8]| prost::decode_length_delimiter(bytes);
        let key = varint(bytes)?;
        let (number, wire_type) = (key >> 3, key & 7);
        let length = match wire_type {
            0 => varint(bytes).map(|_| 0)?,
            1 => 8,
            2 => varint(bytes)?,
            5 => 4,
            _ => bail!("field {number} has the wire type {wire_type}"),
        };
        let contents = bytes.split_off(..length).context("a field is longer than its message")?;
        Ok(Self { number, contents: if wire_type == 2 { Some(contents) } else { None } })
    }
}
