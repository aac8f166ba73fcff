//! All that the commands do with an executable.

use floe_executable::Executable;
use floe_profile::Profile;
use floe_simulator::Simulator;

const MOST_INSTRUCTIONS: u64 = 500;
/// A run may rightly take as much memory as the program has HBM, which the fuzzer would take for a fault.
const MOST_HBM_BYTES: u64 = 1 << 22;

/// The inputs are made of `data`, so that the fuzzer also steers the addresses and branches that depend on them.
pub fn exercise(executable: &Executable, data: &[u8]) {
    assert_eq!(&Executable::decode(&executable.encode()).unwrap(), executable);
    executable.to_string();

    let Ok(simulator) = Simulator::new(executable) else { return };
    let simulator = simulator.with_instruction_limit(MOST_INSTRUCTIONS);
    _ = simulator.verify();
    _ = simulator.timeline().map(|timeline| Profile::of(&timeline).to_string());
    if executable.hbm_bytes <= MOST_HBM_BYTES {
        let input = |bytes| data.iter().copied().cycle().take(bytes as usize).collect();
        let inputs: Vec<Vec<u8>> = executable.inputs.iter().map(|tensor| input(tensor.bytes())).collect();
        _ = simulator.run(&inputs.iter().map(Vec::as_slice).collect::<Vec<_>>());
    }
}
