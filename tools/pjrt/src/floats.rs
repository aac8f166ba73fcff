//! Gives a call the processor's default handling of floats, whatever the host's thread has chosen.
//!
//! XLA's threads flush subnormal numbers to zero. That would change the constants that a compile folds, and every thread
//! that is started from one inherits it, the simulator's pool among them.

#![allow(unsafe_code)]

use std::ffi::c_int;
use std::ptr;

/// Room for C's `fenv_t` on any machine that Linux runs on.
#[repr(C, align(16))]
struct Environment([u8; 64]);

unsafe extern "C" {
    fn fegetenv(environment: *mut Environment) -> c_int;
    fn fesetenv(environment: *const Environment) -> c_int;
}

/// Puts the host's choice back when it is dropped.
pub struct DefaultFloats(Environment);

impl DefaultFloats {
    pub fn enter() -> Self {
        let mut theirs = Environment([0; 64]);
        // SAFETY: there is room for the first to write. For the second, the address -1 is `FE_DFL_ENV` in glibc and in musl.
        unsafe {
            fegetenv(&raw mut theirs);
            fesetenv(ptr::without_provenance(usize::MAX));
        }
        Self(theirs)
    }
}

impl Drop for DefaultFloats {
    fn drop(&mut self) {
        // SAFETY: `fegetenv` has filled it.
        unsafe { fesetenv(&raw const self.0) };
    }
}
