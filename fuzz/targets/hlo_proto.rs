//! The HLO importer, and the verifiers on what it writes.

#![no_main]

// One of MLIR's libraries has a `main` too. The crate that is named first is linked last, so libFuzzer's wins.
extern crate floe_fuzz;

libfuzzer_sys::fuzz_target!(|proto: &[u8]| {
    if floe_proto::is_proto(proto) {
        floe_fuzz::read_and_print_twice(proto);
    }
});
