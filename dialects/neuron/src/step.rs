//! Between an instruction op and a step. `cpp/StepSyntax.cpp` has the same layouts of words.

use std::borrow::Cow;

use anyhow::Context as _;
use floe_executable::{Change, Condition, Operand, Patterns, Step, Threshold, Update};
use floe_instruction::{Fields, Parts, StoredAccess, SyncWords, Writer};
use floe_isa::{Engine, Register, Space};
use floe_mlir::{Builder, Context, Op, Result, bail};
use smallvec::smallvec;

const FOR_CONSTANT: i64 = 1;
const FOR_REGISTER: i64 = 2;
/// Each is stored as its position plus 1.
const CHANGES: [Change; 3] = [Change::Add, Change::Subtract, Change::Set];

/// Builds instruction ops.
pub struct StepWriter<'c>(Writer<'c>);

impl<'c> StepWriter<'c> {
    pub fn new(context: Context<'c>) -> Self {
        Self(Writer::new(context, "neuron"))
    }

    /// The op takes its location from `builder`, and its engine from the stream that it is put in.
    pub fn write(&mut self, builder: Builder<'c>, step: &Step) {
        self.0.instruction(builder, &step.instruction, Parts { sync: sync_words(step), ..Parts::default() }, store);
    }
}

fn sync_words(step: &Step) -> SyncWords {
    let [kind, awaited, count] = step.wait.map_or([0; 3], |Condition { semaphore, threshold }| match threshold {
        Threshold::Constant(count) => [FOR_CONSTANT, semaphore.into(), count.into()],
        Threshold::Register(register) => [FOR_REGISTER, semaphore.into(), register.0.into()],
    });
    let [change, updated, amount] =
        step.update.map_or([0; 3], |update| [update.change as i64 + 1, update.semaphore.into(), update.value.into()]);
    [kind, awaited, count, change, updated, amount, step.spill.into()]
}

fn store(operand: &Operand) -> StoredAccess<'_> {
    let word = |register: Option<Register>| register.map_or(0, |register| i64::from(register.0) + 1);
    let motion = [word(operand.offset), word(operand.base)];
    let mut extra = smallvec![operand.space as i64];
    if motion != [0; 2] {
        extra.extend_from_slice(&motion);
    }
    let (partition, offset) = (operand.partition, operand.address as i64);
    StoredAccess { partition, offset, pattern: Cow::Borrowed(&operand.pattern), extra }
}

/// Reads instruction ops, sharing their patterns.
#[derive(Default)]
pub struct StepReader {
    patterns: Patterns,
}

impl StepReader {
    /// The step that `op` stands for in the stream of `engine`. It has no source.
    pub fn read(&mut self, op: Op<'_>, engine: Engine) -> Result<Step> {
        let Some(fields) = Fields::of(op).filter(|_| op.dialect() == "neuron") else {
            bail!(op, "is not an instruction, so it cannot be in a stream");
        };
        let mut instruction = fields.instruction(|stored| self.operand(stored))?;
        if let Some(chosen) = instruction.engine_mut() {
            *chosen = engine;
        }
        let [wait @ .., _, _, _, _] = fields.sync;
        let [_, _, _, update @ .., spill] = fields.sync;
        let located = |error| op.error(error);
        let (wait, update) = (condition(wait).map_err(located)?, self::update(update).map_err(located)?);
        Ok(Step { wait, update, spill: spill != 0, ..Step::new(instruction) })
    }

    fn operand(&mut self, stored: StoredAccess) -> anyhow::Result<Operand> {
        let word = |position| stored.extra.get(position).copied().unwrap_or(0);
        let register = |stored: i64| (stored != 0).then(|| narrow(stored - 1, "register").map(Register)).transpose();
        Ok(Operand {
            space: Space::ALL[word(0) as usize],
            partition: stored.partition,
            address: narrow(stored.offset, "address")?,
            offset: register(word(1))?,
            base: register(word(2))?,
            pattern: self.patterns.share(&stored.pattern),
        })
    }
}

fn condition([kind, semaphore, count]: [i64; 3]) -> anyhow::Result<Option<Condition>> {
    let threshold = match kind {
        FOR_CONSTANT => Threshold::Constant(narrow(count, "threshold")?),
        FOR_REGISTER => Threshold::Register(Register(narrow(count, "register")?)),
        _ => return Ok(None),
    };
    Ok(Some(Condition { semaphore: narrow(semaphore, "semaphore")?, threshold }))
}

fn update([change, semaphore, value]: [i64; 3]) -> anyhow::Result<Option<Update>> {
    let Some(&change) = CHANGES.get((change - 1) as usize) else { return Ok(None) };
    Ok(Some(Update { semaphore: narrow(semaphore, "semaphore")?, change, value: narrow(value, "update")? }))
}

fn narrow<T: TryFrom<i64>>(word: i64, what: &str) -> anyhow::Result<T> {
    let bits = 8 * size_of::<T>();
    T::try_from(word).ok().with_context(|| format!("has the {what} {word}, which is not an unsigned {bits}-bit number"))
}
