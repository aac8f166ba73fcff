//! Turns flags into a plan, and the plan into textual pipelines. It never sees IR.
//!
//! [`Flags`] is a command line's settings in the order given. Resolving them gives a [`Plan`], which is all that the
//! compiler sees, and an account of how it came about, which is for people. Each of the four opt-level planes has its
//! own type, and none converts into another:
//!
//! 1. [`UserLevel`], the `-O` token. It is not in the plan, so nothing can depend on it.
//! 2. [`Mode`], which chooses penguin's stages.
//! 3. [`OptLevel`], an attribute of each function, which skips some of them.
//! 4. [`BackendLevel`], which chooses walrus's builder.
//!
//! A compile is an ordered list of [`Stage`]s, each a named MLIR pipeline that the opt tools know too. It can start
//! and stop at any [`Level`].

mod explain;
mod flags;
mod pipelines;
mod plan;
mod resolve;
mod stage;

pub use explain::Explanation;
pub use flags::{Flags, respell, take_walrus_flags, walrus_flags_help};
pub use floe_isa::{DgeLevel, DgeLevels};
pub use floe_module::OptLevel;
pub use floe_options::{Allocator, BackendLevel, CastScope, CastType, Inherited};
pub use plan::*;
pub use resolve::{Remark, RemarkKind, Resolution, UserLevel};
pub use stage::{Level, Stage};
