//! Waits and registers.

use anyhow::{Context, Result, ensure};
use floe_executable::{Condition, Threshold, Update};
use floe_isa::{DType, Register, RegisterAlu, RegisterLoad, RegisterMove, RegisterOp, Wait};

use super::{Decoded, Decoder, Fields, condition, update};
use crate::descriptors::Side;
use crate::memory::Variables;

pub const WAIT: u8 = 0xa0;
pub const REGISTER_LOAD: u8 = 0xce;

const WORDS: &[(u8, DType)] = &[(8, DType::I32), (9, DType::U32)];

const OPERATORS: &[(u8, RegisterOp)] = &[
    (2, RegisterOp::LeftShift),
    (4, RegisterOp::Add),
    (5, RegisterOp::Subtract),
    (6, RegisterOp::Multiply),
    (10, RegisterOp::BitwiseAnd),
    (11, RegisterOp::BitwiseOr),
    (12, RegisterOp::BitwiseXor),
    (16, RegisterOp::LeftShift),
    (17, RegisterOp::RightShift),
];

/// A wait has a second place for its update, with a value of its own.
pub fn update_of_wait(fields: &Fields, first: Option<Update>) -> Result<Option<Update>> {
    let second = update(fields, 34, 40)?;
    ensure!(first.is_none() || second.is_none(), "it has two updates, and Floe knows only one");
    Ok(first.or(second))
}

impl Decoder {
    pub(super) fn nothing(&mut self, _: &Fields) -> Decoded {
        Ok(Wait::new().into())
    }

    pub(super) fn wait(&mut self, fields: &Fields) -> Decoded {
        Ok(match condition(fields, 32, 36)? {
            Some(Condition { semaphore, threshold: Threshold::Constant(count) }) => {
                Wait::new().semaphore(semaphore.into()).threshold(count.into()).into()
            }
            _ => Wait::new().into(),
        })
    }

    pub(super) fn register_move(&mut self, fields: &Fields) -> Decoded {
        fields.choice(12, "number of registers", &[(1, ())])?;
        fields.choice(13, "type", WORDS)?;
        let (dst, value) = (self.overwritten(fields.u8(24)), fields.u32(32));
        if !fields.flag(14, "source")? {
            return Ok(RegisterMove::new(dst).src(Register(fields.u8(16))).into());
        }
        self.constants.insert(dst.0, value);
        Ok(RegisterMove::new(dst).value(value.into()).into())
    }

    pub(super) fn register_alu(&mut self, fields: &Fields) -> Decoded {
        fields.choice(13, "type", WORDS)?;
        fields.choice(14, "source", &[(1, ())])?;
        let (dst, op) = (self.overwritten(fields.u8(20)), fields.choice(12, "operator", OPERATORS)?);
        Ok(RegisterAlu::new(dst, op, Register(fields.u8(16))).value(fields.u32(24).into()).into())
    }

    pub(crate) fn register_load(&mut self, fields: &Fields, variables: &Variables) -> Decoded {
        let (dtype, region) = (fields.choice(12, "type", WORDS)?, variables.numbered(fields.u32(16))?);
        ensure!(fields.bytes(14) == [1, 1], "Floe knows only a load of one word");
        let _steps = fields.bytes::<8>(24);
        let src = Side::new(&region, fields.u32(20).into(), dtype, dtype.bytes(), &[])?;
        Ok(RegisterLoad::new(self.overwritten(fields.u8(32)), src.operand().context("it has no place")?).into())
    }

    fn overwritten(&mut self, number: u8) -> Register {
        self.constants.remove(&number);
        Register(number)
    }
}
