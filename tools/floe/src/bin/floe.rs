//! Compiles models for NeuronCores, and simulates them.

use std::{env, ffi::OsString, process::ExitCode};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let launcher = env::current_exe().map_or("floe".into(), OsString::from);
    floe::floe_main(&[launcher], &env::args_os().skip(1).collect::<Vec<_>>()).into()
}
