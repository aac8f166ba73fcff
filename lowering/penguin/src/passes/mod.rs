//! One pass a file.

mod block;
mod decompose;
mod expand_sorts;
mod fill_lanes;
mod fuse_elementwise;
mod fuse_rows;
mod hoist_chains;
mod layout;
mod link_kernels;
mod merge_nests;
mod pack_sums;
mod recompute;
mod reduce_in_parts;
mod save_statistics;
mod schedule_collectives;
mod select;
mod shard_reductions;
mod share_padding;
mod tile;
mod tritium;

use floe_mlir::Pass;

/// In the order in which they run.
pub static PASSES: &[&Pass] = &[
    &expand_sorts::PASS,
    &decompose::PASS,
    &fuse_elementwise::PASS,
    &pack_sums::PASS,
    &recompute::PASS,
    &fuse_rows::PASS,
    &tritium::PASS,
    &layout::PASS,
    &share_padding::PASS,
    &fill_lanes::PASS,
    &merge_nests::PASS,
    &save_statistics::PASS,
    &reduce_in_parts::PASS,
    &shard_reductions::PASS,
    &hoist_chains::PASS,
    &schedule_collectives::PASS,
    &block::PASS,
    &tile::PASS,
    &select::PASS,
    &link_kernels::PASS,
];
