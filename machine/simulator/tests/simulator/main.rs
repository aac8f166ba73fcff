//! The simulator on hand-built programs. This is one binary, because each links LLVM.

mod activations;
mod builder;
mod control;
mod instructions;
mod profile;
mod timing;
mod transfers;
