//! Writes an executable's records.

use floe_isa::{Engine, Immediate, Pattern, Value};
use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::tags;
use super::wire::{Item, Writer, zigzag};
use crate::{Condition, Executable, Operand, Source, Step, Tensor, Threshold};

/// Every distinct pattern, in the order of first use.
type PatternTable<'a> = IndexSet<&'a Pattern, FxBuildHasher>;

/// Appends the executable to `file`.
pub fn executable(executable: &Executable, file: Vec<u8>) -> Vec<u8> {
    use tags::executable::*;
    let mut patterns = PatternTable::default();
    for step in executable.steps() {
        step.instruction.for_each_operand(|_, operand| _ = patterns.insert(&operand.pattern));
    }

    let mut out = Writer(file);
    out.text(TARGET, &executable.target);
    out.unsigned(HBM_BYTES, executable.hbm_bytes);
    executable.inputs.iter().for_each(|input| out.record(INPUT, |out| tensor(out, input)));
    executable.outputs.iter().for_each(|output| out.record(OUTPUT, |out| tensor(out, output)));
    for constant in &executable.constants {
        out.record(CONSTANT, |out| {
            out.unsigned(tags::constant::ADDRESS, constant.address);
            out.item(tags::constant::DATA, Item::Bytes(&constant.data));
        });
    }
    executable.scalar_programs.iter().for_each(|program| out.item(SCALAR_PROGRAM, Item::Bytes(&program.encode())));
    executable.sources.iter().for_each(|each| out.record(SOURCE, |out| source(out, each)));
    patterns.iter().for_each(|each| out.record(PATTERN, |out| pattern(out, each)));
    for core in &executable.cores {
        out.record(CORE, |out| {
            for engine in Engine::ALL {
                core.stream(engine).iter().for_each(|each| out.record(engine as u64, |out| step(out, each, &patterns)));
            }
        });
    }
    if let Some(address) = executable.random_key {
        out.unsigned(RANDOM_KEY, address);
    }
    for (&program, reason) in &executable.fallback_reasons {
        out.record(FALLBACK_REASON, |out| {
            out.unsigned(tags::fallback_reason::PROGRAM, program);
            out.text(tags::fallback_reason::TEXT, &reason.text);
            reason.remedy.iter().for_each(|remedy| out.text(tags::fallback_reason::REMEDY, remedy));
        });
    }
    if let Some(work) = executable.least_work {
        out.tuple(LEAST_WORK, &work.to_array());
    }
    executable.model_names.iter().for_each(|name| out.text(MODEL_NAME, name));
    executable.unused_donations.iter().for_each(|&position| out.unsigned(UNUSED_DONATION, position));
    if executable.devices.is_several() {
        out.unsigned(DEVICES, executable.devices.get() as u64);
    }
    out.0
}

fn tensor(out: &mut Writer, tensor: &Tensor) {
    use tags::tensor::*;
    out.text(NAME, &tensor.name);
    out.text(ELEMENT, tensor.element.name());
    tensor.shape.iter().for_each(|&extent| out.unsigned(EXTENT, extent));
    out.unsigned(ADDRESS, tensor.address);
    if tensor.complex {
        out.unsigned(COMPLEX, true);
    }
}

fn source(out: &mut Writer, source: &Source) {
    use tags::source::*;
    out.text(OP, &source.op);
    out.text(FILE, &source.file);
    out.unsigned(LINE, source.line);
    out.unsigned(COLUMN, source.column);
}

fn pattern(out: &mut Writer, pattern: &Pattern) {
    use tags::pattern::*;
    out.unsigned(DTYPE, pattern.dtype as u64);
    pattern.dims.iter().for_each(|dim| out.tuple(DIM, &[dim.count.into(), zigzag(dim.stride)]));
}

fn step(out: &mut Writer, step: &Step, patterns: &PatternTable) {
    use tags::step::*;
    out.unsigned(OPCODE, step.instruction.opcode() as u64);
    if let Some(Condition { semaphore, threshold }) = step.wait {
        match threshold {
            Threshold::Constant(count) => out.tuple(WAIT, &[semaphore.into(), count.into()]),
            Threshold::Register(register) => out.tuple(WAIT, &[semaphore.into(), register.0.into(), 1]),
        }
    }
    if let Some(update) = step.update {
        out.tuple(UPDATE, &[update.semaphore.into(), update.value.into(), update.change as u64]);
    }
    if let Some(source) = step.source {
        out.unsigned(SOURCE, source);
    }
    if step.spill {
        out.unsigned(SPILL, true);
    }
    if let Some(queue) = step.declared_queue {
        out.unsigned(QUEUE, queue);
    }
    if step.chained {
        out.unsigned(CHAINED, true);
    }
    let mut tag = FIRST_FIELD;
    step.instruction.for_each_field(|info, value| {
        if !info.is_default(&value) {
            field(out, tag, value, patterns);
        }
        tag += 1;
    });
}

fn field(out: &mut Writer, tag: u64, value: Value<&Operand>, patterns: &PatternTable) {
    let mut operand = |operand: &Operand| {
        let pattern = patterns.get_index_of(&*operand.pattern).expect("the table holds every pattern") as u64;
        let [offset, base] = [operand.offset, operand.base].map(|register| register.map_or(0, |r| u64::from(r.0) + 1));
        out.tuple(tag, &[pattern, operand.space as u64, operand.address, operand.partition.into(), offset, base]);
    };
    match value {
        Value::Absent => {}
        Value::Operand(one) => operand(one),
        Value::Operands(many) => many.into_iter().for_each(operand),
        Value::Case(case) => out.unsigned(tag, case),
        Value::Flag(flag) => out.unsigned(tag, flag),
        Value::Register(register) => out.unsigned(tag, register.0),
        Value::Integer(integer) | Value::Immediate(Immediate::Integer(integer)) => out.item(tag, Item::Signed(integer)),
        Value::Integers(integers) => integers.into_iter().for_each(|integer| out.item(tag, Item::Signed(integer))),
        Value::Immediate(Immediate::Float(float)) => out.item(tag, Item::Float(float)),
    }
}
