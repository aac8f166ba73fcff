//! The extension that tells how a program's tensors are cut over its devices. It spares the host as `layouts` does.

use super::executable::Executable;
use crate::abi::{Address, Handle, Out, calls};

/// An `OpSharding` for each tensor, or with no addresses none at all, as in a program for one device.
#[repr(C)]
struct Shardings {
    count: usize,
    protos: Address,
    lengths: Address,
}

const NONE: Shardings = Shardings { count: 0, protos: Address::NULL, lengths: Address::NULL };

calls! {
    0 => fn of_arguments(_executable: Handle<Executable>, shardings: Out<Shardings>) { shardings.set(NONE) }
    1 => fn of_results(_executable: Handle<Executable>, shardings: Out<Shardings>) { shardings.set(NONE) }
}
