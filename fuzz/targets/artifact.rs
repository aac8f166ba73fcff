//! The importer of portable artifacts and of the files of `jax.export`, and the verifiers on what it writes.

#![no_main]

// One of MLIR's libraries has a `main` too. The crate that is named first is linked last, so libFuzzer's wins.
extern crate floe_fuzz;

libfuzzer_sys::fuzz_target!(|file: &[u8]| {
    if floe_vhlo::is_artifact(file) || floe_vhlo::is_export(file) {
        floe_fuzz::read_and_print_twice(file);
    }
});
