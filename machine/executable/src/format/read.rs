//! Reads an executable's records. Nothing is allocated on the word of a count, only for fields that are there.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail};
use floe_isa::{
    DType, DeviceCount, Dim, ElementType, Engine, FieldKind, Immediate, Instruction, Opcode, Pattern, Register, Space,
    Value, Work,
};
use floe_scalar::Program;

use super::tags;
use super::wire::{Item, Reader, narrow, unzigzag};
use crate::{
    Change, Condition, Constant, Core, Executable, FallbackReason, Operand, Source, Step, Tensor, Threshold, Update,
};

pub fn executable(body: &[u8]) -> Result<Executable> {
    use tags::executable::*;
    Reader::whole(body, |fields| {
        Ok(Executable {
            target: fields.required(TARGET)?.text()?.into(),
            hbm_bytes: fields.required(HBM_BYTES)?.unsigned()?,
            inputs: fields.repeated(INPUT, |item| item.record(tensor))?,
            outputs: fields.repeated(OUTPUT, |item| item.record(tensor))?,
            constants: fields.repeated(CONSTANT, |item| item.record(constant))?,
            scalar_programs: fields.repeated(SCALAR_PROGRAM, |item| Program::decode(item.bytes()?))?,
            sources: fields.repeated(SOURCE, |item| item.record(source))?,
            cores: {
                let patterns = fields.repeated(PATTERN, |item| item.record(pattern))?;
                fields.repeated(CORE, |item| item.record(|fields| core(fields, &patterns)))?
            },
            random_key: fields.optional(RANDOM_KEY)?.map(Item::unsigned).transpose()?,
            fallback_reasons: fields
                .repeated(FALLBACK_REASON, |item| item.record(fallback_reason))?
                .into_iter()
                .collect(),
            least_work: fields.optional(LEAST_WORK)?.map(Item::tuple).transpose()?.map(Work::from_array),
            model_names: fields.repeated(MODEL_NAME, |item| Ok(item.text()?.into()))?,
            unused_donations: fields.repeated(UNUSED_DONATION, |item| item.unsigned())?,
            devices: fields.optional(DEVICES)?.map_or(Ok(DeviceCount::ONE), devices)?,
        })
    })
}

fn devices(item: Item) -> Result<DeviceCount> {
    let count: u64 = item.unsigned()?;
    DeviceCount::new(count).map_err(|why| anyhow!("it is for {count} devices: {why}"))
}

fn fallback_reason(fields: &mut Reader) -> Result<(u32, FallbackReason)> {
    use tags::fallback_reason::*;
    let (program, text) = (fields.required(PROGRAM)?.unsigned()?, fields.required(TEXT)?.text()?.into());
    let remedy = fields.optional(REMEDY)?.map(Item::text).transpose()?.map(Into::into);
    Ok((program, FallbackReason { text, remedy }))
}

fn tensor(fields: &mut Reader) -> Result<Tensor> {
    use tags::tensor::*;
    let (name, element) = (fields.required(NAME)?.text()?, fields.required(ELEMENT)?.text()?);
    Ok(Tensor {
        name: name.into(),
        element: ElementType::from_name(element).with_context(|| format!("the element type {element:?} is unknown"))?,
        shape: fields.repeated(EXTENT, Item::unsigned)?,
        address: fields.required(ADDRESS)?.unsigned()?,
        complex: fields.optional(COMPLEX)?.map_or(Ok(false), flag)?,
    })
}

fn constant(fields: &mut Reader) -> Result<Constant> {
    use tags::constant::*;
    Ok(Constant { address: fields.required(ADDRESS)?.unsigned()?, data: fields.required(DATA)?.bytes()?.into() })
}

fn source(fields: &mut Reader) -> Result<Source> {
    use tags::source::*;
    Ok(Source {
        op: fields.required(OP)?.text()?.into(),
        file: fields.required(FILE)?.text()?.into(),
        line: fields.required(LINE)?.unsigned()?,
        column: fields.required(COLUMN)?.unsigned()?,
    })
}

fn pattern(fields: &mut Reader) -> Result<Arc<Pattern>> {
    use tags::pattern::*;
    let dtype = case(&DType::ALL, fields.required(DTYPE)?.unsigned()?, "element type")?;
    let dims = fields.repeated(DIM, |item| {
        let [count, stride] = item.tuple()?;
        Ok(Dim::new(unzigzag(stride), narrow(count)?))
    })?;
    Ok(Arc::new(Pattern { dtype, dims: dims.into() }))
}

fn core(fields: &mut Reader, patterns: &[Arc<Pattern>]) -> Result<Core> {
    let mut core = Core::default();
    for (engine, stream) in Engine::ALL.into_iter().zip(&mut core.streams) {
        *stream = fields.repeated(engine as u64, |item| item.record(|fields| step(fields, patterns)))?;
    }
    Ok(core)
}

fn step(fields: &mut Reader, patterns: &[Arc<Pattern>]) -> Result<Step> {
    use tags::step::*;
    let number = fields.required(OPCODE)?.unsigned()?;
    let opcode = Opcode::from_number(number).with_context(|| format!("the opcode {number} is unknown"))?;
    let mut next_tag = FIRST_FIELD;
    Ok(Step {
        wait: fields.optional(WAIT)?.map(condition).transpose()?,
        update: fields.optional(UPDATE)?.map(update).transpose()?,
        source: fields.optional(SOURCE)?.map(Item::unsigned).transpose()?,
        spill: fields.optional(SPILL)?.map_or(Ok(false), flag)?,
        declared_queue: fields.optional(QUEUE)?.map(Item::unsigned).transpose()?,
        chained: fields.optional(CHAINED)?.map_or(Ok(false), flag)?,
        instruction: Instruction::from_fields(opcode, |info| {
            next_tag += 1;
            field(fields, next_tag - 1, info.kind, patterns)
        })?,
    })
}

fn field(fields: &mut Reader, tag: u64, kind: FieldKind, patterns: &[Arc<Pattern>]) -> Result<Value<Operand>> {
    match kind {
        FieldKind::Operands => return fields.repeated(tag, |item| operand(item, patterns)).map(Value::Operands),
        FieldKind::Integers => return fields.repeated(tag, Item::signed).map(Value::Integers),
        _ => {}
    }
    let Some(item) = fields.optional(tag)? else { return Ok(Value::Absent) };
    Ok(match (kind, item) {
        (FieldKind::Enum(_), _) => Value::Case(item.unsigned()?),
        (FieldKind::Flag, _) => Value::Flag(flag(item)?),
        (FieldKind::Integer, _) => Value::Integer(item.signed()?),
        (FieldKind::Register, _) => Value::Register(Register(item.unsigned()?)),
        (_, Item::Signed(integer)) => Value::Immediate(Immediate::Integer(integer)),
        (_, Item::Float(float)) => Value::Immediate(Immediate::Float(float)),
        _ => Value::Operand(operand(item, patterns)?),
    })
}

fn operand(item: Item, patterns: &[Arc<Pattern>]) -> Result<Operand> {
    let [pattern, space, address, partition, offset, base] = item.tuple()?;
    let register = |number: u64| number.checked_sub(1).map(|number| narrow(number).map(Register)).transpose();
    Ok(Operand {
        space: case(&Space::ALL, space, "memory")?,
        partition: narrow(partition)?,
        address,
        offset: register(offset)?,
        base: register(base)?,
        pattern: case(patterns, pattern, "pattern")?,
    })
}

fn condition(item: Item) -> Result<Condition> {
    let [semaphore, threshold, in_register] = item.tuple()?;
    let threshold = match in_register {
        0 => Threshold::Constant(narrow(threshold)?),
        1 => Threshold::Register(Register(narrow(threshold)?)),
        kind => bail!("there is no kind of threshold numbered {kind}"),
    };
    Ok(Condition { semaphore: narrow(semaphore)?, threshold })
}

fn update(item: Item) -> Result<Update> {
    let [semaphore, value, change] = item.tuple()?;
    let change = case(&[Change::Add, Change::Subtract, Change::Set], change, "semaphore update")?;
    Ok(Update { semaphore: narrow(semaphore)?, change, value: narrow(value)? })
}

fn flag(item: Item) -> Result<bool> {
    case(&[false, true], item.unsigned()?, "state of a flag")
}

fn case<T: Clone>(cases: &[T], number: u64, what: &str) -> Result<T> {
    cases.get(narrow::<usize>(number)?).cloned().with_context(|| format!("there is no {what} numbered {number}"))
}
