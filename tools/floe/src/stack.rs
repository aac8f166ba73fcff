//! The stack that a compile needs.

use std::thread;

/// MLIR parses, prints and frees nested IR by recursion. Only the pages that are touched cost memory.
const STACK_BYTES: usize = 512 << 20;

/// Runs `work` on a thread whose stack is deep enough for any model within the limits, and waits for it.
pub fn on_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> thread::Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        worker.expect("a thread can be started").join()
    })
}
