//! The extension that tells the order of elements, which is always row-major.
//!
//! Without it the host converts the whole program to HLO to find out, which takes longer than a small compile.

use std::ffi::c_int;

use super::executable::Executable;
use crate::abi::{Address, Handle, List, Out, Owned, Release, Text, calls, release_nothing};
use crate::client::{Buffer, Client};
use crate::transfer::RowMajor;

calls! {
    0 => fn destroy(layout: Owned<RowMajor>) { layout.destroy() }
    1 => fn serialise(layout: Handle<RowMajor>, text: Out<Text>, owner: Out<Address>, release: Out<Release>) {
        text.set(layout.text.as_str().into());
        owner.set(Address::NULL);
        release.set(release_nothing)
    }
    2 => fn default(_client: Handle<Client>, _element: c_int, dims: List<i64>, layout: Out<Box<RowMajor>>) {
        layout.set(RowMajor::new(dims.len()))
    }
    3 => fn of_buffer(buffer: Handle<Buffer>, layout: Out<Box<RowMajor>>) { layout.set(RowMajor::new(buffer.dims.len())) }
    5 => fn of_results(executable: Handle<Executable>, count: Out<usize>, layouts: Out<Address>) {
        count.set(executable.result_layouts.len());
        layouts.set(Address::of(executable.result_layouts.as_ptr()))
    }
    6 => fn of_arguments(executable: Handle<Executable>, count: Out<usize>, layouts: Out<Address>) {
        count.set(executable.argument_layouts.len());
        layouts.set(Address::of(executable.argument_layouts.as_ptr()))
    }
}
