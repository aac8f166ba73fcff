//! The reader of HLO text, and the verifiers on what the importer writes of it.

#![no_main]

// One of MLIR's libraries has a `main` too. The crate that is named first is linked last, so libFuzzer's wins.
extern crate floe_fuzz;

libfuzzer_sys::fuzz_target!(|text: &[u8]| {
    if floe_proto::is_text(text) {
        floe_fuzz::read_and_print_twice(text);
    }
});
