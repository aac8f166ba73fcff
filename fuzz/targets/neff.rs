//! The reader of NEFFs, and every command on what it reads. An input is the members of an archive, each after its name,
//! so that no checksum stands in the fuzzer's way.

#![no_main]

use floe_neff::Neff;
use flate2::{Compression, write::GzEncoder};

const SEPARATOR: &[u8] = b"\n----\n";
const MOST_BYTES: u64 = 1 << 20;

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    // The input is also taken for a payload as it stands.
    for payload in [archive(input), input.to_vec()] {
        let mut file = [2, 1024, payload.len() as u64].map(u64::to_le_bytes).concat();
        file.resize(1024, 0);
        file.extend(payload);
        if let Ok(neff) = Neff::read(&file, MOST_BYTES) {
            floe_fuzz::exercise(&neff.executable, input);
        }
    }
});

fn archive(input: &[u8]) -> Vec<u8> {
    let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    let mut start = 0;
    let mut parts = memchr::memmem::find_iter(input, SEPARATOR).map(|end| {
        let part = &input[start..end];
        start = end + SEPARATOR.len();
        part
    });
    while let Some((name, data)) = parts.next().zip(parts.next()) {
        let mut header = tar::Header::new_ustar();
        header.set_size(data.len() as u64);
        _ = builder.append_data(&mut header, &*String::from_utf8_lossy(name), data);
    }
    builder.into_inner().and_then(GzEncoder::finish).unwrap()
}
