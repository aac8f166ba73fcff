//! The rules that one op can be held to alone: the hardware's, and that it stays inside its buffers on every trip.

use std::ops::Range;

use anyhow::{Context, anyhow};
use floe_instruction::{Fields, StoredAccess};
use floe_isa::{Instruction, Operand, Pattern, Register, RegisterLoad, Space, Target, Unit, Value, View, rules};
use floe_mlir::{At, Op, Result, bail, ensure};
use floe_module::target_of;

use crate::model::Buffer;
use crate::operands::{Operands, Term, unreshaped};
use crate::ops::{AllocOp, AnyOp, ConstantOp, NonzeroOp, ReshapeOp, ScalarProgramOp};

pub fn verify(op: Op<'_>) -> Result<()> {
    match AnyOp::cast(op) {
        Some(AnyOp::Alloc(alloc)) => verify_alloc(alloc),
        Some(AnyOp::Constant(constant)) => verify_constant(constant),
        Some(AnyOp::Reshape(reshape)) => verify_reshape(reshape),
        Some(AnyOp::ScalarProgram(program)) => verify_scalar_program(program),
        Some(AnyOp::Nonzero(nonzero)) => verify_nonzero(nonzero),
        _ => verify_instruction(op),
    }
}

fn buffer_of(op: Op<'_>, value: floe_mlir::Value<'_>) -> Result<Buffer> {
    Buffer::of_type(value.ty()).map_err(|error| op.error(error))
}

/// Checks that `buffer` fits its memory, at `address` if it has one.
pub fn verify_place(op: Op<'_>, buffer: &Buffer, address: Option<i64>) -> Result<()> {
    if let Some(negative @ ..0) = address {
        bail!(op, "has the negative address {negative}");
    }
    let address = address.map(|address| address as u64);
    rules::check_buffer(buffer.space, address, buffer.bytes(), target_of(op)?).at(op.location())
}

fn verify_alloc(alloc: AllocOp<'_>) -> Result<()> {
    let buffer = buffer_of(*alloc, alloc.buffer())?;
    if buffer.space == Space::Hbm {
        ensure!(alloc.partition().is_none(), alloc, "names a partition, but HBM has none");
        let has_hint = alloc.frame().is_some() || alloc.movable() || alloc.reuse_distance().is_some();
        ensure!(!has_hint, alloc, "is in hbm, but `frame`, `movable` and `reuse_distance` are for buffers on the chip");
    } else {
        ensure!(!alloc.spill(), alloc, "is a spill slot in {}, but those are in hbm", buffer.space);
        let first = i128::from(alloc.partition().unwrap_or(0));
        let (end, available) = (first + i128::from(buffer.partitions()), target_of(*alloc)?.partitions);
        let fits = first >= 0 && end <= available.into();
        ensure!(fits, alloc, "takes partitions {first}..{end}, but there are {available}");
        ensure!(alloc.address().is_some() || !alloc.movable(), alloc, "has no address, which `movable` describes");
    }
    verify_place(*alloc, &buffer, alloc.address())
}

fn verify_constant(constant: ConstantOp<'_>) -> Result<()> {
    let buffer = buffer_of(*constant, constant.buffer())?;
    let Some(data) = constant.value().as_dense() else { bail!(constant, "needs its data written as `dense<...>`") };
    let needed = buffer.tensor_type(constant.context());
    ensure!(data.ty() == needed, constant, "has data of type {}, but its buffer holds {needed}", data.ty());
    verify_place(*constant, &buffer, constant.address())
}

fn verify_reshape(reshape: ReshapeOp<'_>) -> Result<()> {
    let (has, needs) = (buffer_of(*reshape, reshape.source())?.bytes(), buffer_of(*reshape, reshape.buffer())?.bytes());
    ensure!(needs <= has, reshape, "needs {needs} bytes, but its source has {has}");
    Ok(())
}

fn verify_scalar_program(program: ScalarProgramOp<'_>) -> Result<()> {
    let constant = program.outputs().into_iter().position(is_constant);
    constant.map_or(Ok(()), |position| Err(program.error(format!("has a constant as output {position}"))))
}

fn is_constant(buffer: floe_mlir::Value<'_>) -> bool {
    ConstantOp::defining(unreshaped(buffer)).is_some()
}

fn verify_nonzero(nonzero: NonzeroOp<'_>) -> Result<()> {
    // The model loads the word where it branches, so nothing may come in between to change it.
    let is_branch = |user: Op| matches!(user.name(), "scf.if" | "scf.condition") && nonzero.next() == Some(user);
    let used_at_once = nonzero.holds().users().all(is_branch);
    ensure!(used_at_once, nonzero, "must come directly before the `scf.if` or `scf.condition` that uses it");

    let fields = Fields::of(*nonzero).expect("the op has a field");
    let word = fields.only_operand(|access| Bounded::check(access, &mut Operands::new(*nonzero, &fields)))?;
    rules::check(&RegisterLoad::new(Register(0), word).into(), target_of(*nonzero)?).at(nonzero.location())
}

fn verify_instruction(op: Op<'_>) -> Result<()> {
    let fields = Fields::of(op).expect("every other op is an instruction");
    let mut operands = Operands::new(op, &fields);
    let instruction = fields.instruction(|access| Bounded::check(access, &mut operands))?;
    let target = target_of(op)?;
    rules::check(&instruction, target).at(op.location())?;

    let mut constant = None;
    instruction.for_each_operand(|field, operand| {
        if field.role.writes() && operand.space == Space::Hbm && is_constant(operand.buffer) {
            constant = Some(field.name);
        }
    });
    if let Some(name) = constant {
        bail!(op, "writes operand `{name}`, which is a constant");
    }
    verify_registers(op, &instruction, target)
}

fn verify_registers(op: Op<'_>, instruction: &Instruction<Bounded>, target: &Target) -> Result<()> {
    let (reserved, mut named) = (crate::condition_register(target), false);
    if instruction.info().unit == Unit::Sequencer {
        instruction.for_each_field(|_, value| named |= matches!(value, Value::Register(found) if found == reserved));
    }
    ensure!(!named, op, "uses {reserved}, which is kept for the conditions of branches");
    Ok(())
}

/// An operand that stays inside its buffer, as it is on the first trip of its loops.
struct Bounded<'c> {
    buffer: floe_mlir::Value<'c>,
    space: Space,
    partition: u8,
    /// A buffer with no address counts as being at 0, which is aligned as its real address will be.
    address: Option<u64>,
    pattern: Pattern,
}

impl Operand for Bounded<'_> {
    fn view(&self) -> View<'_> {
        View { partition: self.partition, address: self.address, ..View::unplaced(self.space, &self.pattern) }
    }
}

impl<'c> Bounded<'c> {
    fn check(access: StoredAccess, operands: &mut Operands<'c>) -> anyhow::Result<Self> {
        let (value, terms) = operands.next(&access.extra)?;
        let (buffer, pattern) = (Buffer::of_type(value.ty())?, access.pattern.into_owned());
        let spanned = if buffer.space == Space::Hbm { 1 } else { u64::from(pattern.partitions()) };
        let (first, has) = (u64::from(access.partition), buffer.partitions());
        anyhow::ensure!(
            first + spanned <= has,
            "takes partitions {first}..{}, but its buffer has {has}",
            first + spanned
        );

        let alloc = AllocOp::defining(value).filter(|_| buffer.space != Space::Hbm);
        let base = alloc.and_then(AllocOp::address).unwrap_or(0) as u64;
        let first_partition = alloc.and_then(AllocOp::partition).unwrap_or(0) as u8;
        let runs = terms.iter().all(|term| term.trips.count > 0);
        let start = runs.then(|| first_byte(access.offset, &terms, &pattern, &buffer)).transpose()?;
        let (partition, address) = (access.partition.saturating_add(first_partition), start.map(|start| base + start));
        Ok(Self { buffer: value, space: buffer.space, partition, address, pattern })
    }
}

/// Where the first element is on the first trip, provided that no trip leaves the buffer.
fn first_byte(constant: i64, terms: &[Term], pattern: &Pattern, buffer: &Buffer) -> anyhow::Result<u64> {
    let (first, offsets) = offsets(constant, terms).context("has an offset beyond 64 bits")?;
    let (width, span) = (i128::from(pattern.dtype.bytes()), pattern.byte_span(buffer.space));
    let low = i128::from(offsets.start) * width + i128::from(span.start);
    let high = i128::from(offsets.end - 1) * width + i128::from(span.end);
    if low >= 0 && high <= buffer.bytes().into() {
        return Ok((first as u64).saturating_mul(width as u64));
    }
    let over = if terms.is_empty() { "" } else { " over the trips of its loops" };
    let each = if buffer.space == Space::Hbm { "" } else { " on each partition" };
    Err(anyhow!("touches bytes {low}..{high}{over}, but its buffer has {}{each}", buffer.bytes()))
}

/// The offset on the first trip, and the range of all offsets.
fn offsets(constant: i64, terms: &[Term]) -> Option<(i64, Range<i64>)> {
    let (mut first, mut below, mut above) = (constant, 0i64, 1i64);
    for (position, term) in terms.iter().enumerate() {
        first = first.checked_add(term.multiple.checked_mul(term.trips.first)?)?;
        // An index may have several terms, which must move together.
        if terms[..position].iter().all(|earlier| earlier.index != term.index) {
            let mut multiples = terms.iter().filter(|other| other.index == term.index).map(|other| other.multiple);
            let per_trip = multiples.try_fold(0, i64::checked_add)?.checked_mul(term.trips.step)?;
            let travel = per_trip.checked_mul((term.trips.count - 1).try_into().ok()?)?;
            (below, above) = (below.checked_add(travel.min(0))?, above.checked_add(travel.max(0))?);
        }
    }
    Some((first, first.checked_add(below)?..first.checked_add(above)?))
}
