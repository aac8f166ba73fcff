//! Every dialect, pass and pipeline of Floe. All the tools share this one list.

use floe_mlir::{Dialect, Pass, Registry};

#[rustfmt::skip]
static DIALECTS: &[&Dialect] = &[
];

#[rustfmt::skip]
static PASSES: &[&[&Pass]] = &[
];

pub fn registry() -> Registry<'static> {
    Registry { dialects: DIALECTS, passes: PASSES }
}
