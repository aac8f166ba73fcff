//! The bytecode's validator and its JIT. A program that is accepted must change only its writable buffers.

#![no_main]

use floe_scalar::{Compiled, Program};

const MOST_TRIPS: u64 = 10_000;
const MOST_BUFFER_BYTES: u64 = 1 << 16;
/// The bytes around each buffer.
const MARGIN: usize = 256;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Ok(program) = Program::decode(bytes) else { return };
    assert_eq!(Program::decode(&program.encode()).unwrap(), program);
    _ = (program.to_string(), program.cost());
    if program.host_function().is_some() || program.buffers().iter().any(|buffer| buffer.bytes > MOST_BUFFER_BYTES) {
        return;
    }

    let (mut ranges, mut end) = (Vec::new(), MARGIN);
    for buffer in program.buffers() {
        ranges.push(end..end + buffer.bytes as usize);
        end += buffer.bytes as usize + MARGIN;
    }
    let before: Vec<u8> = bytes.iter().copied().cycle().take(end).collect();
    let mut memories = [before.clone().into()];
    let compiled = Compiled::with_optimiser(&program, bytes.len().is_multiple_of(4)).unwrap();
    let handed: Vec<_> = ranges.iter().map(|range| (0, range.clone())).collect();
    _ = compiled.run_within(&mut memories, &handed, &mut { MOST_TRIPS });
    let memory = memories[0].to_mut();

    for (_, range) in program.buffers().iter().zip(ranges).filter(|(buffer, _)| buffer.writable) {
        memory[range.clone()].copy_from_slice(&before[range]);
    }
    assert!(memory == before, "this writes outside its writable buffers:\n{program}");
});
