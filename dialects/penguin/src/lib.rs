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
mod collective;
mod fast_math;
mod index;
pub mod plan;
mod verify;
mod views;

use floe_mlir::{Attribute, Declared, Dialect, FuncOp, Op, Site, Value};

pub use build::{Build, Store};
pub use collective::Exchange;
pub use fast_math::{FastMath, FastMathAttributes};
pub use index::Index;
pub use ops::*;
pub use views::{Axis, axes};

mod ops {
    include!(concat!(env!("OUT_DIR"), "/penguin.rs"));
}

pub static DIALECT: Dialect = DECLARED.verifier(verify::verify).folder(fold).attributes(&[
    &plan::BLOCKS,
    &plan::LANES,
    &plan::ORDER,
    &plan::SHARD,
    &plan::DMA_TRANSPOSES,
    &plan::VECTOR_TRANSPOSES,
    &plan::DMA_SHARE,
    &plan::DMA_SUMS,
    &UNIQUE_RUN,
    &SLOW,
    &FALLBACK_REASON,
    &FALLBACK_REMEDY,
    &HOST_FUNCTION,
    &OUT,
    &PARALLEL,
    &fast_math::SOFTMAX_WEIGHT,
]);

/// Promises less than an update's `unique` does: cut into runs of this many, no two points of a run store to one element.
pub static UNIQUE_RUN: Declared<i64> = Declared::new("penguin.unique_run", Site::Ops(&[UpdateOp::NAME]), |_, value| {
    value.as_int().filter(|&points| points > 0).ok_or_else(|| "it must be a positive integer".to_owned())
});

/// Asks for an op to become a scalar program.
pub static SLOW: Declared<()> =
    Declared::flag("penguin.slow", Site::Ops(&[NestOp::NAME, UpdateOp::NAME, ScanOp::NAME, SortOp::NAME]));

/// Why an op is [`SLOW`], for people to read. It passes to the op's scalar program, and from there to the profile.
pub static FALLBACK_REASON: Declared<String> = Declared::new("penguin.fallback_reason", MAY_FALL_BACK, parse_text);

/// What the user can do about that reason. It travels with it.
pub static FALLBACK_REMEDY: Declared<String> = Declared::new("penguin.fallback_remedy", MAY_FALL_BACK, parse_text);

const MAY_FALL_BACK: Site = Site::Ops(&[NestOp::NAME, UpdateOp::NAME, ScanOp::NAME, SortOp::NAME, FuncOp::NAME]);

/// Says that a scalar program has no code of its own, and calls the host's function of this number.
pub static HOST_FUNCTION: Declared<u64> =
    Declared::new("penguin.host_function", Site::Ops(&[FuncOp::NAME]), |_, value| {
        value.as_int().and_then(|number| number.try_into().ok()).ok_or_else(|| "it must be 0 or more".to_owned())
    });

/// Marks each argument that a scalar program may write.
pub static OUT: Declared<()> = Declared::flag("penguin.out", Site::Argument);

/// Marks an outermost loop of a scalar program whose iterations are independent, provided that iteration `i` runs on
/// processor `i` modulo the number of processors.
pub static PARALLEL: Declared<()> = Declared::flag("penguin.parallel", Site::Ops(&["scf.for"]));

fn parse_text(_: Op<'_>, value: Attribute<'_>) -> Result<String, String> {
    Ok(value.as_str().ok_or("it must be a string")?.to_owned())
}

/// A chain of reshapes that comes back to a shape is the tensor that had it.
fn fold(op: Op<'_>) -> Option<Value<'_>> {
    let reshape = ReshapeOp::cast(op)?;
    std::iter::successors(Some(reshape.source()), |&tensor| Some(ReshapeOp::defining(tensor)?.source()))
        .find(|tensor| tensor.ty() == reshape.result().ty())
}
