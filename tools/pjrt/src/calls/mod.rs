//! The interface's tables of functions. A place that no call fills holds one that fails as not implemented.

mod buffer;
mod client;
mod device;
mod executable;
mod layouts;
mod shardings;
mod status;

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use crate::abi::{Address, Entry, Header};
use crate::error::{Code, Error};

#[repr(C)]
struct Api {
    header: Header,
    version_header: Header,
    version: [c_int; 2],
    functions: [Entry; 138],
}

#[repr(C)]
struct Extension<const PLACES: usize> {
    size: usize,
    kind: c_int,
    next: Address,
    functions: [Entry; PLACES],
}

impl<const PLACES: usize> Extension<PLACES> {
    fn new(kind: c_int, calls: &[(usize, Entry)], next: Address) -> Self {
        Self { size: size_of::<Self>(), kind, next, functions: table(calls) }
    }
}

static SHARDINGS: LazyLock<Extension<2>> = LazyLock::new(|| Extension::new(19, shardings::CALLS, Address::NULL));
static LAYOUTS: LazyLock<Extension<7>> = LazyLock::new(|| Extension::new(4, layouts::CALLS, Address::of(&*SHARDINGS)));

static API: LazyLock<Api> = LazyLock::new(|| Api {
    header: Header::with_extensions::<Api>(Address::of(&*LAYOUTS)),
    version_header: Header::of::<(Header, [c_int; 2])>(),
    version: [0, 114],
    functions: table(&[status::CALLS, client::CALLS, device::CALLS, executable::CALLS, buffer::CALLS].concat()),
});

pub fn api() -> *const c_void {
    ptr::from_ref(&*API).cast()
}

fn table<const PLACES: usize>(calls: &[(usize, Entry)]) -> [Entry; PLACES] {
    let mut functions = [unimplemented as Entry; PLACES];
    calls.iter().for_each(|&(place, function)| functions[place] = function);
    functions
}

extern "C" fn unimplemented(_: *mut Header) -> *mut Error {
    Box::into_raw(Error::new(Code::Unimplemented, "Floe's PJRT plugin does not implement this".into()).into())
}
