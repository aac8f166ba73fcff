//! The interface's table of functions. A place that no call fills holds one that fails as not implemented.

mod buffer;
mod client;
mod device;
mod executable;
mod status;

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::LazyLock;

use crate::abi::{Entry, Header};
use crate::error::{Code, Error};

const VERSION: [c_int; 2] = [0, 114];
/// How many functions that version has.
const PLACES: usize = 138;

#[repr(C)]
struct Api {
    header: Header,
    version: Version,
    functions: [Entry; PLACES],
}

#[repr(C)]
struct Version {
    header: Header,
    numbers: [c_int; 2],
}

pub fn api() -> *const c_void {
    static API: LazyLock<Api> = LazyLock::new(|| {
        let mut functions = [unimplemented as Entry; PLACES];
        for (place, function) in
            [status::CALLS, client::CALLS, device::CALLS, executable::CALLS, buffer::CALLS].concat()
        {
            functions[place] = function;
        }
        Api {
            header: Header::of::<Api>(),
            version: Version { header: Header::of::<Version>(), numbers: VERSION },
            functions,
        }
    });
    ptr::from_ref(&*API).cast()
}

extern "C" fn unimplemented(_: *mut Header) -> *mut Error {
    Box::into_raw(Error::new(Code::Unimplemented, "Floe's PJRT plugin does not implement this".into()).into())
}
