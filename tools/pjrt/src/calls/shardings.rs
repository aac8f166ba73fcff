//! The extension that tells how a program's tensors are cut over its devices. It spares the host as `layouts` does.

use super::executable::Executable;
use crate::abi::{Address, Handle, Out, calls};
use crate::executable::Protos;

/// An `OpSharding` for each tensor, or with no addresses none at all, as in a program for one device.
#[repr(C)]
struct Shardings {
    count: usize,
    protos: Address,
    lengths: Address,
}

impl From<&Protos> for Shardings {
    fn from(Protos { addresses, lengths }: &Protos) -> Self {
        match addresses.len() {
            0 => Self { count: 0, protos: Address::NULL, lengths: Address::NULL },
            count => Self { count, protos: Address::of(addresses.as_ptr()), lengths: Address::of(lengths.as_ptr()) },
        }
    }
}

calls! {
    0 => fn of_arguments(executable: Handle<Executable>, shardings: Out<Shardings>) {
        shardings.set((&executable.argument_shardings).into())
    }
    1 => fn of_results(executable: Handle<Executable>, shardings: Out<Shardings>) {
        shardings.set((&executable.result_shardings).into())
    }
}
