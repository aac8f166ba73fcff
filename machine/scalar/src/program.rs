//! Validated bytecode, and its bytes.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::{Buffer, Code, Cost, Instruction, cost, validate};

/// Bytecode that has passed the validator. Deserializing one validates it too.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Code")]
pub struct Program(Code);

impl Program {
    pub fn new(code: Code) -> Result<Self> {
        validate::check(&code)?;
        Ok(Self(code))
    }

    pub fn code(&self) -> &Code {
        &self.0
    }

    /// The ranges that the program must be handed: those that it only reads, then those that it may write.
    pub fn buffers(&self) -> &[Buffer] {
        &self.0.buffers
    }

    /// The function of the host that it calls, if that is what it does.
    pub fn host_function(&self) -> Option<u64> {
        if let [Instruction::CallHost { function }] = self.0.instructions[..] { Some(function) } else { None }
    }

    /// What one run costs. This needs no data.
    pub fn cost(&self) -> Cost {
        cost::of(&self.0)
    }

    pub fn encode(&self) -> Vec<u8> {
        postcard::to_stdvec(&self.0).expect("every sequence in the code has a known length")
    }

    /// Reads what [`encode`](Self::encode) wrote. Any other bytes give an error, or another valid program.
    pub fn decode(bytes: &[u8]) -> Result<Self> {
        let (code, rest) = postcard::take_from_bytes(bytes).context("malformed scalar program")?;
        ensure!(rest.is_empty(), "{} stray bytes follow a scalar program", rest.len());
        Self::new(code)
    }
}

impl TryFrom<Code> for Program {
    type Error = anyhow::Error;

    fn try_from(code: Code) -> Result<Self> {
        Self::new(code)
    }
}
