//! The simulator and its profile, on hand-built programs. This is one binary, because each links LLVM.

mod activations;
mod builder;
mod checks;
mod control;
mod forged;
mod instructions;
mod profile;
mod timing;
mod transfers;
mod trn2;
