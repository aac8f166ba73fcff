//! From an op to an instruction.

use anyhow::{Context, Result, anyhow};
use floe_isa::{FieldInfo, FieldKind, Immediate, Instruction, Opcode, Register, Value};
use floe_mlir::{Attribute, Op};

use crate::access::split;
use crate::glue::{self, Field, MAX_FIELDS};
use crate::{StoredAccess, SyncWords};

/// A view of all that an instruction op stores.
pub struct Fields<'c> {
    op: Op<'c>,
    fields: [Field<'c>; MAX_FIELDS],
    count: usize,
    pub sync: SyncWords,
}

impl<'c> Fields<'c> {
    /// The fields of `op`, if it has any.
    pub fn of(op: Op<'c>) -> Option<Self> {
        let mut view = Self { op, fields: [Field::new(None, &[]); MAX_FIELDS], count: 0, sync: SyncWords::default() };
        view.count = glue::read(op, &mut view.fields, &mut view.sync);
        (view.count > 0).then_some(view)
    }

    /// The instruction that an op of this name stands for.
    pub fn opcode(op: Op<'_>) -> Option<Opcode> {
        Opcode::from_mnemonic(op.name().split_once('.')?.1)
    }

    /// How many memory operands it has.
    pub fn access_count(&self) -> usize {
        self.fields[..self.count].iter().map(|field| split(field.words()).count()).sum()
    }

    /// The instruction, with `operand` applied to its memory operands in the order of their fields. The errors of
    /// `operand` start with a verb, and follow the field's name.
    pub fn instruction<A>(
        &self,
        mut operand: impl FnMut(StoredAccess<'static>) -> Result<A>,
    ) -> floe_mlir::Result<Instruction<A>> {
        let opcode = Self::opcode(self.op).ok_or_else(|| self.op.error("is not an instruction"))?;
        let mut stored = self.fields[..self.count].iter();
        let instruction = Instruction::from_fields(opcode, |info| {
            let field = *stored.next().expect("the op and the instruction come from one record");
            value(info, field, &mut operand).map_err(|error| anyhow!("operand `{}` {error}", info.name))
        });
        instruction.map_err(|error| self.op.error(error))
    }

    /// The operand of an op that has only one field.
    pub fn only_operand<A>(&self, operand: impl FnOnce(StoredAccess<'static>) -> Result<A>) -> floe_mlir::Result<A> {
        StoredAccess::decode(self.fields[0].words()).and_then(operand).map_err(|error| self.op.error(error))
    }
}

fn value<A>(
    info: &FieldInfo,
    field: Field<'_>,
    operand: &mut impl FnMut(StoredAccess<'static>) -> Result<A>,
) -> Result<Value<A>> {
    let mut operands = split(field.words()).map(|words| operand(StoredAccess::decode(words)?));
    if matches!(info.kind, FieldKind::Operands) {
        return Ok(Value::Operands(operands.collect::<Result<_>>()?));
    }
    match (operands.next(), field.attribute()) {
        (Some(only), _) => Ok(Value::Operand(only?)),
        (None, Some(attribute)) => constant(info.kind, attribute).with_context(|| format!("cannot be {attribute}")),
        (None, None) => Ok(Value::Absent),
    }
}

fn constant<A>(kind: FieldKind, attribute: Attribute<'_>) -> Option<Value<A>> {
    Some(match kind {
        FieldKind::Enum(cases) => Value::Case(cases.case(attribute.as_str()?)?),
        FieldKind::Flag => Value::Flag(true),
        FieldKind::Integer => Value::Integer(attribute.as_int()?),
        FieldKind::Integers => Value::Integers(attribute.as_ints()?),
        FieldKind::Register => Value::Register(Register(attribute.as_int()?.try_into().ok()?)),
        FieldKind::Column | FieldKind::Immediate => Value::Immediate(match attribute.as_float() {
            // Widening would change a signalling NaN.
            Some(float) if float.is_nan() => Immediate::Float(f32::from_bits(attribute.as_bits()? as u32)),
            Some(float) => Immediate::Float(float as f32),
            None => Immediate::Integer(attribute.as_int()?),
        }),
        FieldKind::Operand | FieldKind::Operands => return None,
    })
}
