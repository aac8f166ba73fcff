//! Recognises an HLO proto, and finds the module in it. Protobuf has no magic number, and names no types.

use anyhow::{Result, anyhow};
use prost::Message;

use crate::messages::{Config, Envelope, Module};

/// The tags of a module's fields 1 to 3: its name, its entry's name and a computation.
const OPENING_TAGS: [u8; 3] = [0x0a, 0x12, 0x1a];

/// An `HloSnapshot` holds an `HloProto`, which holds the module.
const MOST_ENVELOPES: usize = 2;

/// Whether the bytes start as an HLO proto does. They may still be cut or damaged.
pub fn is_proto(bytes: &[u8]) -> bool {
    // The first tag is also a newline, but no text holds the other two.
    let has_later_tag = bytes.iter().take(4096).any(|byte| OPENING_TAGS[1..].contains(byte));
    bytes.first().is_some_and(|first| OPENING_TAGS.contains(first)) && has_later_tag
}

pub struct File {
    pub module: Module,
    pub module_bytes: Vec<u8>,
    /// The settings that were saved beside the module, if any were.
    pub config: Config,
}

pub fn decode(bytes: &[u8]) -> Result<File> {
    let mut bytes = bytes.to_vec();
    let mut config = Config::default();
    for _ in 0..MOST_ENVELOPES {
        match Envelope::decode(&bytes[..]) {
            Ok(Envelope { contents, beside }) if is_proto(&contents) => {
                bytes = contents;
                // A snapshot has an argument in this place, which is no `Config`.
                config = Config::decode(&beside[..]).unwrap_or_default();
            }
            _ => break,
        }
    }
    let module = Module::decode(&bytes[..]).map_err(|error| {
        let reason = error.to_string();
        anyhow!("{}", reason.rsplit(": ").next().unwrap_or(&reason))
    })?;
    Ok(File { module, module_bytes: bytes, config })
}
