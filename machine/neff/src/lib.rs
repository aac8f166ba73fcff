//! Reads a NEFF, the binary that AWS's compiler writes, as an [`Executable`]. `docs/neff.md` says what is read.
//!
//! A NEFF may come from a stranger. What it unpacks to is bounded, and each address is held against the variable that
//! it names. The hardware's own rules are for [`Executable::check`] to apply.

mod archive;
mod decode;
mod descriptors;
mod memory;
mod package;
mod streams;

use anyhow::{Context, Result, bail, ensure};
use floe_executable::Executable;
use floe_isa::target::{TRN1, TRN2};

use self::archive::Archive;
pub use self::archive::{Id, is_neff};
pub use self::decode::{Decoder, GENERATED_TRANSFER, REGISTER_LOAD, STATIC_TRANSFER, Slot, Sources};
use self::memory::Hbm;
use self::package::{Definition, Graphs};
use self::streams::{Refusals, Streams};

pub struct Neff {
    /// An instruction that could not be decoded is `opaque` in it.
    pub executable: Executable,
    refusals: Option<Refusals>,
    pub id: Id,
}

impl Neff {
    /// Refuses a file that unpacks to more than `most_bytes`.
    pub fn read(file: &[u8], most_bytes: u64) -> Result<Self> {
        let archive = Archive::unpack(file, most_bytes)?;
        let Graphs { target, graphs } = archive.json("kelf-0.json")?;
        let target = match target.as_str() {
            "sunda" => &TRN1,
            "cayman" => &TRN2,
            other => bail!("it is for the chip {other:?}, but Floe knows sunda (trn1) and cayman (trn2)"),
        };
        let (cores, most) = (graphs.len(), target.max_cores as usize);
        ensure!((1..=most).contains(&cores), "it is for {cores} cores, but {} has {most}", target.name);

        let (mut hbm, mut streams) = (Hbm::new(target, most_bytes), Streams::new(target));
        for graph in &graphs {
            let folder = archive.folder_of(&graph.definition);
            let definition: Definition = archive.json(&graph.definition)?;
            let variables =
                hbm.place(&definition, &folder).with_context(|| graph.definition.escape_debug().to_string())?;
            streams.add_core(&definition, &variables, &folder)?;
        }
        let (executable, refusals) = streams.finish(hbm.finish());
        Ok(Self { executable, refusals, id: archive.id })
    }

    /// Its program, unless a part of that could not be decoded.
    pub fn into_executable(self) -> Result<Executable> {
        self.check_decoded().map(|()| self.executable)
    }

    pub fn check_decoded(&self) -> Result<()> {
        match &self.refusals {
            None => Ok(()),
            Some(Refusals { first, others: 0 }) => bail!("{first}"),
            Some(Refusals { first, others }) => bail!("{first}, and {others} more instructions are refused too"),
        }
    }
}
