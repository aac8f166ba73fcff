//! The stages of the builders, which work on a list of steps. One pass a file.

pub mod allocate_hbm;
pub mod allocate_psum;
pub mod allocate_sbuf;
pub mod assign_dge;
pub mod check_in_place;
pub mod dead_code;
pub mod forward_loads;
pub mod interleave;
pub mod merge_transfers;
pub mod preschedule;
pub mod rotate;
pub mod schedule;
pub mod split_buffers;
pub mod unroll;
