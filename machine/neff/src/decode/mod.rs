//! Decodes one engine's instructions, in order. Transfers need the rest of the NEFF, and are for `streams` to decode.

mod elementwise;
mod reductions;
mod sequencer;
mod slot;
mod tensor;

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use floe_executable::{Change, Condition, Operand, Source, Step, Threshold, Update};
use floe_isa::{Column, Engine, Immediate, Instruction, Opaque};

pub use self::sequencer::REGISTER_LOAD;
pub use self::slot::{Fields, SBUF_PITCH, Slot, dtype};

type Decoded = Result<Instruction<Operand>>;
type Decode = fn(&mut Decoder, &Fields) -> Decoded;

pub const STATIC_TRANSFER: u8 = 0xc1;
pub const INDIRECT_TRANSFER: u8 = 0xc4;
pub const LABEL: u8 = 0xcc;
pub const GENERATED_TRANSFER: u8 = 0xd4;
pub const EXTENSION: u8 = 0xda;

/// Each opcode, what a profile calls its instructions, and how they are decoded.
const OPCODES: &[(u8, &str, Option<Decode>)] = &[
    (0x01, "load weights", Some(Decoder::load_weights)),
    (0x02, "matmul", Some(Decoder::matmul)),
    (0x21, "activate", Some(Decoder::activate)),
    (0x23, "load table", Some(Decoder::load_table)),
    (0x24, "read accumulator", Some(Decoder::read_accumulator)),
    (0x41, "tensor-tensor", Some(Decoder::tensor_tensor)),
    (0x42, "reduce", Some(Decoder::reduce)),
    (0x43, "tensor-scalar", Some(Decoder::tensor_scalar)),
    (0x45, "pool", Some(Decoder::pool)),
    (0x46, "copy", Some(Decoder::copy)),
    (0x47, "cast", Some(Decoder::copy)),
    (0x48, "reciprocal", Some(Decoder::reciprocal)),
    (0x49, "memset", Some(Decoder::memset)),
    (0x51, "bitwise tensor-tensor", Some(Decoder::tensor_tensor)),
    (0x53, "bitwise tensor-scalar", Some(Decoder::tensor_scalar)),
    (0x63, "batch-norm sums", Some(Decoder::bn_gradients)),
    (0x64, "load batch-norm parameters", Some(Decoder::load_bn_parameters)),
    (0x65, "batch-norm gradient", Some(Decoder::bn_backprop)),
    (0x69, "load mask", Some(Decoder::load_mask)),
    (0x6a, "shuffle", Some(Decoder::shuffle)),
    (0x6b, "transpose", Some(Decoder::transpose)),
    (0x6c, "max8", Some(Decoder::max8)),
    (0x6d, "load match values", Some(Decoder::load_match_values)),
    (0x6f, "match and replace", Some(Decoder::match_replace)),
    (0x72, "predicated copy", Some(Decoder::predicated_copy)),
    (0x74, "address arithmetic", Some(Decoder::address_alu)),
    (0x7c, "reduce across partitions", Some(Decoder::partition_reduce)),
    (0x7e, "iota", Some(Decoder::iota)),
    (0x92, "affine select", Some(Decoder::affine_select)),
    (0xa0, "wait", Some(Decoder::wait)),
    (0xa4, "no-op", Some(Decoder::nothing)),
    (0xa7, "register move", Some(Decoder::register_move)),
    (0xa8, "register arithmetic", Some(Decoder::register_alu)),
    (0xb1, "ordering mode", Some(Decoder::nothing)),
    (0xd6, "range check", Some(Decoder::range_check)),
    (STATIC_TRANSFER, "static transfer", None),
    (INDIRECT_TRANSFER, "indirect transfer", None),
    (LABEL, "label", None),
    (sequencer::REGISTER_LOAD, "register load", None),
    (GENERATED_TRANSFER, "DGE transfer", None),
    (EXTENSION, "extension", None),
];

/// If `opcode` loads a tile into its engine, the opcode that uses that. The two are decoded as one read, by the second.
pub fn user_of(opcode: u8) -> Option<u8> {
    match opcode {
        0x64 => Some(0x65),
        0x6d => Some(0x6f),
        _ => None,
    }
}

/// What one instruction leaves in its engine for later ones is known here, since no branch is decoded.
pub struct Decoder {
    engine: Engine,
    mask: Option<[u8; 32]>,
    match_values: Option<Operand>,
    bn_parameters: Option<BnParameters>,
    /// The registers that hold constants.
    constants: HashMap<u8, u32>,
}

struct BnParameters {
    coefficients: Operand,
    mean: Column<Operand>,
    count: Immediate,
}

impl Decoder {
    pub fn new(engine: Engine) -> Self {
        Self { engine, mask: None, match_values: None, bn_parameters: None, constants: HashMap::new() }
    }

    /// What a profile calls the instructions of an opcode.
    pub fn kind(opcode: u8) -> Option<&'static str> {
        OPCODES.iter().find(|(number, ..)| *number == opcode).map(|&(_, kind, _)| kind)
    }

    /// Any instruction that names no variable.
    pub fn decode(&mut self, slot: &Slot) -> Result<Step> {
        let decode = OPCODES.iter().find(|(opcode, ..)| *opcode == slot[0]).and_then(|&(.., decode)| decode);
        let decode = decode.with_context(|| format!("Floe does not know the opcode {:#04x} here", slot[0]))?;
        self.decode_with(slot, decode)
    }

    pub(crate) fn decode_with(
        &mut self,
        slot: &Slot,
        decode: impl FnOnce(&mut Self, &Fields) -> Decoded,
    ) -> Result<Step> {
        let fields = Fields::new(slot);
        let (wait, update) = events(&fields)?;
        let update = if slot[0] == sequencer::WAIT { sequencer::update_of_wait(&fields, update)? } else { update };
        let instruction = decode(self, &fields)?;
        fields.check_all_read()?;
        Ok(Step { wait, update, ..Step::new(self.on_own_engine(instruction)?) })
    }

    /// Stands for `slot`, and has its wait if that can be decoded.
    pub fn opaque(&self, slot: &Slot) -> Step {
        let mut words: Vec<_> = slot.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word).into()).collect();
        words.truncate(words.iter().rposition(|&word| word != 0).map_or(0, |last| last + 1));
        let (wait, update) = events(&Fields::new(slot)).unwrap_or_default();
        Step { wait, update, ..Step::new(Opaque::new(words).engine(self.engine)) }
    }

    pub(crate) fn on_own_engine(&self, mut instruction: Instruction<Operand>) -> Decoded {
        if let Some(engine) = instruction.engine_mut() {
            *engine = self.engine;
        }
        ensure!(instruction.info().engines.contains(&self.engine), "{} does not run it", self.engine);
        Ok(instruction)
    }
}

/// The wait and the update that every instruction has room for. They share one value.
pub fn events(fields: &Fields) -> Result<(Option<Condition>, Option<Update>)> {
    let (_opcode, words) = (fields.u8(0), fields.u8(1));
    ensure!(words == 16, "its length is {words} words, not 16");
    Ok((condition(fields, 4, 8)?, update(fields, 6, 8)?))
}

/// A mode and a semaphore, and a value elsewhere.
fn condition(fields: &Fields, at: usize, value_at: usize) -> Result<Option<Condition>> {
    let waits = fields.choice(at, "wait mode", &[(0, false), (5, true)])?;
    let (semaphore, threshold) = (fields.u8(at + 1).into(), Threshold::Constant(fields.u32(value_at)));
    Ok(waits.then_some(Condition { semaphore, threshold }))
}

fn update(fields: &Fields, at: usize, value_at: usize) -> Result<Option<Update>> {
    let (semaphore, value) = (fields.u8(at + 1).into(), fields.u32(value_at));
    let (change, value) = match fields.u8(at) {
        0 => return Ok(None),
        0x13 => (Change::Add, 1),
        0x14 => (Change::Subtract, 1),
        0x15 => (Change::Add, value),
        0x17 => (Change::Subtract, value),
        0x19 => (Change::Set, value),
        mode => bail!("its update mode, at byte {at}, is {mode:#04x}, which Floe does not know"),
    };
    Ok(Some(Update { semaphore, change, value }))
}

/// These files name no source, so each kind of instruction on each engine stands for one.
#[derive(Default)]
pub struct Sources(pub Vec<Source>);

impl Sources {
    pub fn of(&mut self, engine: Engine, opcode: u8) -> u32 {
        let kind = Decoder::kind(opcode).unwrap_or("unknown");
        let is_it =
            |source: &Source| source.op.strip_prefix(engine.name()).and_then(|it| it.strip_prefix(' ')) == Some(kind);
        let position = self.0.iter().position(is_it).unwrap_or_else(|| {
            self.0.push(Source { op: format!("{engine} {kind}"), ..Source::default() });
            self.0.len() - 1
        });
        position as u32
    }
}
