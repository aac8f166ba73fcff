//! Floe's dialects for upstream's tools: `mlir-opt --load-dialect-plugin=target/release/libfloe_plugin.so`.
//!
//! The plugin has the dialects' syntax and their ODS checks. It has no Rust verifiers, folders or passes.

#![allow(unsafe_code)]

use std::ffi::{c_char, c_void};

const PLUGIN_API_VERSION: u32 = 1;

/// MLIR's `DialectPluginLibraryInfo`.
#[repr(C)]
pub struct PluginInfo {
    api_version: u32,
    name: *const c_char,
    version: *const c_char,
    register: unsafe extern "C" fn(registry: *mut c_void),
}

unsafe extern "C" {
    fn floeRegisterDialects(registry: *mut c_void);
}

/// What MLIR looks up in a plugin. It is here, and not in the C++, because Cargo exports only Rust's symbols.
// SAFETY: nothing else in the library has this name.
#[unsafe(no_mangle)]
pub extern "C" fn mlirGetDialectPluginInfo() -> PluginInfo {
    PluginInfo {
        api_version: PLUGIN_API_VERSION,
        name: c"Floe".as_ptr(),
        version: concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast(),
        register: floeRegisterDialects,
    }
}
