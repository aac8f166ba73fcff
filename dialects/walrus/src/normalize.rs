//! Checks a whole module, and rewrites it as the back end sees it.
//!
//! Every pass of the back end does the same on its way in and out, so no pipeline needs this one. It lets the author
//! of a kernel see the errors that span functions, and the kernel with its loops counted from 0 in steps of 1.

use floe_mlir::{Op, Options, Pass, Result};

pub static PASS: Pass = Pass::on_module("walrus-normalize", "Check a walrus module and give it its normal form", run);

fn run(op: Op<'_>, _: &Options) -> Result<()> {
    let (module, locations) = crate::read(op)?;
    crate::write(op, &module, &locations);
    Ok(())
}
