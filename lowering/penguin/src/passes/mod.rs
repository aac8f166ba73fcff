//! One pass a file, in the order in which they run.

mod block;
mod fuse_elementwise;
mod fuse_rows;
mod select;
mod tile;
mod tritium;

use floe_mlir::Pass;

pub static PASSES: &[&Pass] =
    &[&fuse_elementwise::PASS, &fuse_rows::PASS, &tritium::PASS, &block::PASS, &tile::PASS, &select::PASS];
