//! The passes from loop nests to walrus.
//!
//! None of them works on ops. `ir` reads each nest into a `kernel`, plain data on which `fusion` substitutes
//! producers into consumers. `legalize` rewrites a kernel in the engines' operators, and `emit` turns that and a
//! `plan` into instructions. There is one cost model: emit the code, and add up what the target says that it takes.
//! The planner and the fusion passes both search with it.

mod emit;
mod fusion;
mod ir;
mod kernel;
mod legalize;
mod passes;
mod plan;

pub use passes::PASSES;

/// Runs one level of a recursion over a graph, which is as deep as the user's longest chain of operators.
fn deep<T>(work: impl FnOnce() -> T) -> T {
    stacker::maybe_grow(256 << 10, 4 << 20, work)
}
