//! Turns flags into a plan, and the plan into textual pipelines. It never sees IR.
//!
//! A compile is an ordered list of [`Stage`]s, each a named MLIR pipeline that the opt tools know too. It can start
//! and stop at any [`Level`].

mod level;
mod pipelines;
mod plan;

pub use level::Level;
pub use pipelines::Stage;
pub use plan::Plan;
