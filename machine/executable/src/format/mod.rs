//! The `.floe` file: a fixed header, then one record. `docs/machine.md` lays it out.
//!
//! Every field carries its tag and its length, and one that holds its default is left out. So a release that adds a
//! field still reads the files of earlier ones, and an earlier release refuses a field that it does not know.

mod read;
mod wire;
mod write;

use anyhow::{Context, Result, bail, ensure};
use floe_isa::Opcode;

use crate::{Executable, Step};

/// How a file begins. The bytes around the name expose a transfer that took it for text.
pub const MAGIC: [u8; 8] = *b"\x89FLOE\r\n\x1a";
/// The newest version that this release reads. A file is written in the oldest that can hold it.
pub const VERSION: u32 = 6;
/// The magic, the version, the length of the body, and its CRC-32.
const HEADER_BYTES: usize = 24;

/// The tags of each record's fields, which come in ascending order. A tag never changes its meaning.
mod tags {
    pub mod executable {
        pub const TARGET: u64 = 0;
        pub const HBM_BYTES: u64 = 1;
        pub const INPUT: u64 = 2;
        pub const OUTPUT: u64 = 3;
        pub const CONSTANT: u64 = 4;
        pub const SCALAR_PROGRAM: u64 = 5;
        pub const SOURCE: u64 = 6;
        pub const PATTERN: u64 = 7;
        /// Its steps are tagged with their engine.
        pub const CORE: u64 = 8;
        /// From version 2.
        pub const RANDOM_KEY: u64 = 9;
        /// From version 3, as is the next.
        pub const FALLBACK_REASON: u64 = 10;
        /// The tuple of the FLOPs in 8, 16 and 32 bits, and the bytes.
        pub const LEAST_WORK: u64 = 11;
        /// From version 4.
        pub const MODEL_NAME: u64 = 12;
        /// From version 5.
        pub const UNUSED_DONATION: u64 = 13;
        /// From version 6.
        pub const DEVICES: u64 = 14;
    }

    pub mod fallback_reason {
        pub const PROGRAM: u64 = 0;
        pub const TEXT: u64 = 1;
        /// From version 5.
        pub const REMEDY: u64 = 2;
    }

    pub mod tensor {
        pub const NAME: u64 = 0;
        pub const ELEMENT: u64 = 1;
        pub const EXTENT: u64 = 2;
        pub const ADDRESS: u64 = 3;
        pub const COMPLEX: u64 = 4;
    }

    pub mod constant {
        pub const ADDRESS: u64 = 0;
        pub const DATA: u64 = 1;
    }

    pub mod source {
        pub const OP: u64 = 0;
        pub const FILE: u64 = 1;
        pub const LINE: u64 = 2;
        pub const COLUMN: u64 = 3;
    }

    pub mod pattern {
        pub const DTYPE: u64 = 0;
        /// The tuple of the count and the zigzagged stride.
        pub const DIM: u64 = 1;
    }

    pub mod step {
        pub const OPCODE: u64 = 0;
        /// The tuple of the semaphore, the threshold, and 1 if that is a register.
        pub const WAIT: u64 = 1;
        /// The tuple of the semaphore, the value and the change.
        pub const UPDATE: u64 = 2;
        pub const SOURCE: u64 = 3;
        pub const SPILL: u64 = 4;
        /// From version 3, as is the next.
        pub const QUEUE: u64 = 5;
        pub const CHAINED: u64 = 6;
        /// The instruction's fields follow, tagged by their position from here. A list repeats its tag. An operand is
        /// the tuple of its pattern's position, its space, its address, its partition, and 1 more than each of its
        /// offset and base registers.
        pub const FIRST_FIELD: u64 = 8;
    }
}

impl Executable {
    pub fn encode(&self) -> Vec<u8> {
        let mut file = write::executable(self, vec![0; HEADER_BYTES]);
        let (header, body) = file.split_at_mut(HEADER_BYTES);
        let (length, checksum) = (body.len() as u64, crc32fast::hash(body));
        let version = self.oldest_version();
        header.copy_from_slice(
            &[&MAGIC[..], &version.to_le_bytes(), &length.to_le_bytes(), &checksum.to_le_bytes()].concat(),
        );
        file
    }

    /// The oldest version of the format that can hold it.
    fn oldest_version(&self) -> u32 {
        let explains = !self.fallback_reasons.is_empty() || self.least_work.is_some();
        let advises = !self.unused_donations.is_empty() || self.fallback_reasons.values().any(|it| it.remedy.is_some());
        let knows_devices =
            |step: &Step| step.instruction.is_collective() || step.instruction.opcode() == Opcode::RankId;
        if self.devices.is_several() || self.steps().any(knows_devices) {
            6
        } else if advises {
            5
        } else if !self.model_names.is_empty() {
            4
        } else if explains || self.steps().any(|step| step.declared_queue.is_some() || step.chained) {
            3
        } else if self.random_key.is_some() {
            2
        } else {
            1
        }
    }

    /// Reads a file, in memory proportional to its size. Whether its program is legal is for [`Self::check`] to say.
    pub fn decode(file: &[u8]) -> Result<Self> {
        ensure!(!file.is_empty(), "the file is empty, not a Floe executable");
        ensure!(MAGIC.starts_with(&file[..file.len().min(MAGIC.len())]), "the file is not a Floe executable");
        let Some((header, body)) = file.split_at_checked(HEADER_BYTES) else {
            bail!(
                "the executable is cut short: it has {} bytes, and its header alone takes {HEADER_BYTES}",
                file.len()
            );
        };
        let number = |bytes: &[u8]| bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte));
        let (version, length, checksum) = (number(&header[8..12]), number(&header[12..20]), number(&header[20..]));
        ensure!(
            (1..=VERSION.into()).contains(&version),
            "the executable has format version {version}, but this release of Floe reads up to version {VERSION}"
        );
        let (found, expected) = (file.len() as u64, length.saturating_add(HEADER_BYTES as u64));
        ensure!(found >= expected, "the executable is cut short: it has {found} bytes of {expected}");
        ensure!(found == expected, "the executable has been altered: it has {found} bytes, not {expected}");
        let actual = u64::from(crc32fast::hash(body));
        ensure!(
            actual == checksum,
            "the executable has been altered: its checksum is {actual:08x}, not {checksum:08x}"
        );
        let executable = read::executable(body).context("the executable is malformed")?;
        // The checksum leaves out the version, which must therefore follow from the body.
        let oldest = u64::from(executable.oldest_version());
        ensure!(version == oldest, "the executable has been altered: its format version is {version}, not {oldest}");
        Ok(executable)
    }
}
