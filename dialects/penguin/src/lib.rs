//! The penguin dialect: loop nests over tensors. `ods/Penguin.td` says what each op means.
//!
//! [`Build`] adds a method for each op to [`Builder`](floe_mlir::Builder). A transpose is:
//!
//! ```
//! # use floe_mlir::{Builder, Type, Value};
//! # use floe_penguin::Build;
//! fn transpose<'c>(b: Builder<'c>, x: Value<'c>, transposed: Type<'c>) -> Value<'c> {
//!     b.nest(&[transposed], |b, axes| vec![b.load(x, &[axes[1].into(), axes[0].into()])]).result(0)
//! }
//! ```

mod build;
mod fast_math;
mod index;
mod verify;
mod views;

use floe_mlir::{Dialect, Op, Value};

pub use build::{Build, Store};
pub use fast_math::{FastMath, FastMathAttributes};
pub use index::Index;
pub use ops::*;
pub use views::{Axis, axes};

mod ops {
    include!(concat!(env!("OUT_DIR"), "/penguin.rs"));
}

pub static DIALECT: Dialect = DECLARED.verifier(verify::verify).folder(fold);

/// The unit attribute that asks for an op to become a scalar program.
pub const SLOW: &str = "penguin.slow";

/// The unit attribute on each argument that the callee of a `penguin.scalar_call` may write.
pub const OUT: &str = "penguin.out";

/// A chain of reshapes that comes back to a shape is the tensor that had it.
fn fold(op: Op<'_>) -> Option<Value<'_>> {
    let reshape = ReshapeOp::cast(op)?;
    std::iter::successors(Some(reshape.source()), |&tensor| Some(ReshapeOp::defining(tensor)?.source()))
        .find(|tensor| tensor.ty() == reshape.result().ty())
}
