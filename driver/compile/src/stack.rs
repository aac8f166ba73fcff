//! The stack that a compile needs.

use std::thread;

use floe_mlir::{Error, Result};

/// MLIR parses, prints and frees nested IR by recursion. Only the pages that are touched cost memory.
pub const STACK_MIB: usize = 512;

/// Runs `work` on a thread whose stack is deep enough for any model within the limits, and waits for it.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<thread::Result<T>> {
    thread::scope(|scope| match thread::Builder::new().stack_size(STACK_MIB << 20).spawn_scoped(scope, work) {
        Ok(worker) => Ok(worker.join()),
        Err(error) => Err(Error::unlocated(format!(
            "cannot start a thread with a stack of {STACK_MIB} MiB: {error}. \
             Raise this process's limit on memory (`ulimit -d`, `-v`) or on threads (`-u`)"
        ))),
    })
}
