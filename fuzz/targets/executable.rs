//! The loader, and every command on what it loads. An input is a file's body, and gets a header that fits it.

#![no_main]

use floe_executable::{Executable, MAGIC, VERSION};

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let (length, checksum) = (body.len() as u64, crc32fast::hash(body));
    let file = |version: u32| {
        [&MAGIC[..], &version.to_le_bytes(), &length.to_le_bytes(), &checksum.to_le_bytes(), body].concat()
    };
    let Some(executable) = (1..=VERSION).find_map(|version| Executable::decode(&file(version)).ok()) else { return };
    floe_fuzz::exercise(&executable, body);
});
