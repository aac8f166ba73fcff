//! The outline of a file of MLIR bytecode: its sections, and the tables through which its ops refer to all else.

use anyhow::{Context, Result, bail, ensure};

use crate::{Refusal, cursor::Cursor};

pub const MAGIC: &[u8] = b"ML\xefR";

/// The versions of the container, by what each added.
pub(crate) mod since {
    pub const DIALECT_VERSIONS: u64 = 1;
    pub const REGION_SECTIONS: u64 = 2;
    pub const USE_ORDERS: u64 = 3;
    pub const OPTIONAL_LOCATIONS: u64 = 4;
    pub const PROPERTIES: u64 = 5;
    pub const NEWEST: u64 = 6;
}

mod section {
    pub const STRINGS: usize = 0;
    pub const DIALECTS: usize = 1;
    pub const ENTRIES: usize = 2;
    pub const ENTRY_SIZES: usize = 3;
    pub const OPS: usize = 4;
    pub const RESOURCES: usize = 5;
    pub const PROPERTIES: usize = 8;
}

pub struct Container<'f> {
    /// What wrote the file.
    pub producer: &'f [u8],
    pub dialects: Vec<&'f [u8]>,
    /// The size of the sections that hold attributes and resources, and so a model's weights.
    pub data_bytes: usize,
    pub(crate) file_bytes: usize,
    pub(crate) version: u64,
    pub(crate) strings: Vec<&'f [u8]>,
    /// The dialect of each kind of op, and its name there.
    pub(crate) op_names: Vec<[&'f [u8]; 2]>,
    pub(crate) attributes: Vec<Entry<'f>>,
    pub(crate) types: Vec<Entry<'f>>,
    pub(crate) properties: Vec<Cursor<'f>>,
    pub(crate) ops: Cursor<'f>,
}

/// An attribute or a type, not yet decoded.
#[derive(Clone, Copy)]
pub(crate) struct Entry<'f> {
    pub dialect: &'f [u8],
    /// Whether it is in its dialect's own encoding, and not text.
    pub is_encoded: bool,
    pub bytes: Cursor<'f>,
}

pub(crate) fn producer(file: &[u8]) -> Option<&[u8]> {
    header(&mut Cursor::new(file)).ok().map(|(_, producer)| producer)
}

fn header<'f>(file: &mut Cursor<'f>) -> Result<(u64, &'f [u8])> {
    ensure!(file.take(MAGIC.len())?.rest == MAGIC, "it does not start as bytecode does");
    Ok((file.number()?, file.null_terminated()?))
}

impl<'f> Container<'f> {
    pub fn open(bytes: &'f [u8]) -> Result<Self> {
        let mut file = Cursor::new(bytes);
        let (version, producer) = header(&mut file)?;
        if version > since::NEWEST {
            bail!(Refusal::Unknown(format!("version {version} of MLIR's bytecode")));
        }
        let mut sections = [None; section::PROPERTIES + 1];
        while !file.rest.is_empty() {
            let (kind, contents) = file.section()?;
            match sections.get_mut(usize::from(kind)) {
                Some(free @ None) => *free = Some(contents),
                _ => return Err(contents.error(format_args!("a section of kind {kind} is unknown or repeated"))),
            }
        }
        let section = |kind: usize| sections[kind].with_context(|| format!("it has no section of kind {kind}"));
        let size = |kind: usize| sections[kind].map_or(0, |contents| contents.rest.len());
        let mut container = Self {
            producer,
            dialects: Vec::new(),
            data_bytes: size(section::ENTRIES) + size(section::RESOURCES),
            file_bytes: bytes.len(),
            version,
            strings: strings(section(section::STRINGS)?)?,
            op_names: Vec::new(),
            attributes: Vec::new(),
            types: Vec::new(),
            properties: Vec::new(),
            ops: section(section::OPS)?,
        };
        container.read_dialects(section(section::DIALECTS)?)?;
        container.read_entries(section(section::ENTRY_SIZES)?, section(section::ENTRIES)?)?;
        if let Some(mut properties) = sections[section::PROPERTIES].filter(|contents| !contents.rest.is_empty()) {
            container.properties = properties.list(Cursor::blob)?;
        }
        Ok(container)
    }

    fn read_dialects(&mut self, mut section: Cursor<'f>) -> Result<()> {
        // A name gained a flag in some version: that the dialect's version follows, or that the op was registered.
        let name = |section: &mut Cursor, flagged_since: u64| -> Result<_> {
            let (index, flag) =
                if self.version < flagged_since { (section.index()?, false) } else { section.flagged()? };
            Ok((*section.entry(&self.strings, index)?, flag))
        };
        for _ in 0..section.count()? {
            let (dialect, has_version) = name(&mut section, since::DIALECT_VERSIONS)?;
            if has_version {
                section.section()?;
            }
            self.dialects.push(dialect);
        }
        if self.version >= since::OPTIONAL_LOCATIONS {
            let _op_count = section.number()?;
        }
        while !section.rest.is_empty() {
            let dialect = *section.pick(&self.dialects)?;
            self.op_names.extend(section.list(|section| Ok([dialect, name(section, since::PROPERTIES)?.0]))?);
        }
        Ok(())
    }

    /// The attributes come first, and each run of entries names its dialect.
    fn read_entries(&mut self, mut sizes: Cursor<'f>, mut contents: Cursor<'f>) -> Result<()> {
        let (attribute_count, type_count) = (sizes.count()?, sizes.count()?);
        while !sizes.rest.is_empty() {
            let dialect = *sizes.pick(&self.dialects)?;
            for (size, is_encoded) in sizes.list(Cursor::flagged)? {
                self.attributes.push(Entry { dialect, is_encoded, bytes: contents.take(size)? });
            }
        }
        if self.attributes.len() != attribute_count + type_count {
            return Err(sizes.error("its attributes and types are not as many as it says"));
        }
        self.types = self.attributes.split_off(attribute_count);
        Ok(())
    }
}

/// The sizes come first, backwards. Each string ends in a null.
fn strings(mut section: Cursor<'_>) -> Result<Vec<&[u8]>> {
    let sizes = section.list(Cursor::index)?;
    sizes.into_iter().rev().map(|size| Ok(&section.take(size)?.rest[..size.saturating_sub(1)])).collect()
}
