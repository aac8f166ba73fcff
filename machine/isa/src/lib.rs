//! The instruction set, the targets, and their rules and costs.
