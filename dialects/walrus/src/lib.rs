//! The walrus dialect: tile instructions on HBM, SBUF and PSUM buffers, inside loops.

pub mod model;
