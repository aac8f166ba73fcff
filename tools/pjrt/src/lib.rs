//! The PJRT plugin: the C interface through which JAX compiles for Floe, and runs on its runtime.
//!
//! Every call does all of its work before it returns, so every event is ready. `abi` has the interface's types, and
//! `calls` its functions, which only pass on to the plain Rust of the other modules.

mod abi;
mod calls;
mod client;
mod compile;
mod error;
mod executable;
mod floats;
mod transfer;

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};

use floe_runtime::{Host, Program};

/// The program of one device, and how the whole program's tensors are cut over the devices.
pub struct Partitioned {
    /// An `HloModuleProtoWithConfig`.
    pub module: Vec<u8>,
    /// An `OpSharding` for each.
    pub arguments: Vec<Vec<u8>>,
    pub results: Vec<Vec<u8>>,
}

/// What the plugin needs of the process that has loaded it. Any thread may ask.
pub trait Frontend: Sync {
    /// Keeps these functions of the host for as long as the result lives.
    fn host(&self, functions: Vec<u64>) -> anyhow::Result<Box<dyn Host + Send>>;

    /// Runs XLA's partitioner on a program, with the compile options that it came with.
    fn partition(&self, artifact: &[u8], options: &[u8]) -> anyhow::Result<Partitioned>;

    /// The key for the next run that draws random numbers.
    fn random_key(&self) -> anyhow::Result<u64>;

    fn warn(&self, text: &str);

    /// A run has ended, after this much simulated time.
    fn ran(&self, program: &Arc<Program>, latency_ns: f64);
}

static FRONTEND: OnceLock<&'static dyn Frontend> = OnceLock::new();

/// What `GetPjrtApi` returns. A process has one frontend, which is the first that it gives.
pub fn api(frontend: &'static dyn Frontend) -> *const c_void {
    FRONTEND.get_or_init(|| frontend);
    calls::api()
}

fn frontend() -> &'static dyn Frontend {
    *FRONTEND.get().expect("no call can be reached but through `api`")
}
