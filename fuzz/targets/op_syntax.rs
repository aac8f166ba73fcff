//! The text of all four dialects: parsers, verifiers and printers.

#![no_main]

// One of MLIR's libraries has a `main` too. The crate that is named first is linked last, so libFuzzer's wins.
extern crate floe_fuzz;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    // Bytecode becomes text in another process, and HLO has its own targets.
    if !text.starts_with(b"ML\xefR") && !floe_proto::is_proto(text) && !floe_proto::is_text(text) {
        floe_fuzz::read_and_print_twice(text);
    }
});

libfuzzer_sys::fuzz_mutator!(|data: &mut [u8], size: usize, max_size: usize, seed: u32| {
    let random = &mut fastrand::Rng::with_seed(seed.into());
    let text = str::from_utf8(&data[..size]).ok().filter(|_| random.u8(..4) > 0);
    match text.and_then(|text| floe_fuzz::replace_token(text, random)).filter(|text| text.len() <= max_size) {
        Some(text) => {
            data[..text.len()].copy_from_slice(text.as_bytes());
            text.len()
        }
        None => libfuzzer_sys::fuzzer_mutate(data, size, max_size),
    }
});
