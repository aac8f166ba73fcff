//! The threads that work runs on.
//!
//! A fork keeps rayon's global pool but loses its threads, and the pool cannot be started again. So in a forked process
//! each job gets a pool of its own, and must ask for parallel work only from that pool's threads.

use std::{process, sync::OnceLock};

use floe_mlir::{Error, Result};
use rayon::ThreadPoolBuilder;

/// Whether this is not the process that first asked.
pub fn is_forked() -> bool {
    static FIRST: OnceLock<u32> = OnceLock::new();
    *FIRST.get_or_init(process::id) != process::id()
}

/// Runs `work` where its parallel parts find live threads.
pub fn with_pool<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    if is_forked() { in_new_pool(ThreadPoolBuilder::new(), work) } else { Ok(work()) }
}

/// As [`with_pool`], on a stack that is deep enough for a compile.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> T + Send) -> Result<T> {
    if is_forked() {
        in_new_pool(ThreadPoolBuilder::new().stack_size(floe_compile::STACK_MIB << 20), work)
    } else {
        Ok(floe_compile::on_large_stack(work)?.expect("each step reports its own panic"))
    }
}

fn in_new_pool<T: Send>(builder: ThreadPoolBuilder, work: impl FnOnce() -> T + Send) -> Result<T> {
    let pool = builder.build().map_err(|error| Error::unlocated(format!("cannot start threads: {error}")))?;
    Ok(pool.install(work))
}
