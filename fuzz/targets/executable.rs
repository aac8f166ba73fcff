//! The loader, and every command on what it loads. An input is a file's body, and gets a header that fits it.

#![no_main]

use floe_executable::{Executable, MAGIC, VERSION};
use floe_profile::Profile;
use floe_simulator::Simulator;

const MOST_INSTRUCTIONS: u64 = 500;
/// A run may rightly take as much memory as the program has HBM, which the fuzzer would take for a fault.
const MOST_HBM_BYTES: u64 = 1 << 22;

libfuzzer_sys::fuzz_target!(|body: &[u8]| {
    let (length, checksum) = (body.len() as u64, crc32fast::hash(body));
    let file = |version: u32| {
        [&MAGIC[..], &version.to_le_bytes(), &length.to_le_bytes(), &checksum.to_le_bytes(), body].concat()
    };
    let Some(executable) = (1..=VERSION).find_map(|version| Executable::decode(&file(version)).ok()) else { return };
    assert_eq!(Executable::decode(&executable.encode()).unwrap(), executable);
    executable.to_string();

    let Ok(simulator) = Simulator::new(&executable) else { return };
    let simulator = simulator.with_instruction_limit(MOST_INSTRUCTIONS);
    _ = simulator.verify();
    _ = simulator.timeline().map(|timeline| Profile::of(&timeline).to_string());
    if executable.hbm_bytes <= MOST_HBM_BYTES {
        // The file itself is the data, so that the fuzzer also steers the addresses and branches that depend on it.
        let data = |bytes| body.iter().copied().cycle().take(bytes as usize).collect();
        let inputs: Vec<Vec<u8>> = executable.inputs.iter().map(|input| data(input.bytes())).collect();
        _ = simulator.run(&inputs.iter().map(Vec::as_slice).collect::<Vec<_>>());
    }
});
