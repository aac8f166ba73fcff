//! The passes from loop nests to walrus.
//!
//! None of them works on ops: they decide on kernels, which are plain data. There is one cost model: emit the code, and
//! add up what the target says that it takes. The planner and the fusion passes both search with it.
//!
//! Each module imports only those above it here.
//!
//! | Module | Is |
//! |---|---|
//! | `heuristics`, `reason` | The tuned constants, and the reasons for a refusal |
//! | `kernel` | A nest as a graph of scalars, and the rewrites on that |
//! | `legalize` | A kernel in the engines' operators |
//! | `plan` | How a kernel is laid on the machine, and the estimated time of its code |
//! | `emit` | From a kernel and a plan to instructions |
//! | `planner` | The search for a kernel's quickest plan |
//! | `ir`, `remarks` | Kernels and plans to and from ops, and decisions as messages at those ops |
//! | `fusion` | The kernels of a function, and which to merge |
//! | `select` | A walrus function for each kernel |
//! | `bufferize` | A buffer for each tensor, and the calls between them |
//! | `overlap` | An order of a block's ops that hides its collectives behind other work |
//! | `passes` | One pass a file |

mod bufferize;
mod emit;
mod fusion;
mod heuristics;
mod ir;
mod kernel;
mod legalize;
mod overlap;
mod passes;
mod plan;
mod planner;
mod reason;
mod remarks;
mod select;

pub use passes::PASSES;

/// Runs one level of a recursion over a graph, which is as deep as the user's longest chain of operators.
fn deep<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, work)
}
