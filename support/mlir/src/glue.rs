//! The functions in `cpp/`, and what every view needs to cross the C boundary.

use std::{
    ffi::{c_char, c_int, c_void},
    slice,
};

use mlir_sys::*;

#[repr(C)]
pub struct Hooks {
    pub verify: extern "C" fn(MlirOperation) -> bool,
    pub fold: extern "C" fn(MlirOperation) -> MlirValue,
}

pub type AttributeHook = extern "C" fn(MlirOperation, MlirStringRef, MlirAttribute, bool) -> bool;

#[repr(C)]
pub struct FloeOption {
    pub name: MlirStringRef,
    pub initial: MlirStringRef,
    pub help: MlirStringRef,
}

#[repr(C)]
pub struct FloePass {
    pub name: MlirStringRef,
    pub summary: MlirStringRef,
    pub anchor: MlirStringRef,
    pub options: *const FloeOption,
    pub option_count: usize,
    pub dialects: MlirDialectRegistry,
    pub pass: *const c_void,
    pub run: unsafe extern "C" fn(*const c_void, MlirOperation, *const MlirStringRef, *mut c_void) -> bool,
}

#[repr(C)]
pub struct FloeOptRequest {
    pub input: MlirStringRef,
    pub output: MlirStringRef,
    pub split_marker: MlirStringRef,
    pub reads_input: bool,
    pub expects_diagnostics: bool,
}

unsafe extern "C" {
    pub fn floeSetHooks(hooks: Hooks, verify_attribute: AttributeHook);
    pub fn floeExtendFunctions(registry: MlirDialectRegistry);
    pub fn floeOmitOpsFromDiagnostics(context: MlirContext);
    pub fn floeParseModule(context: MlirContext, source: MlirStringRef, name: MlirStringRef) -> MlirModule;
    pub fn floePrintBytecode(
        context: MlirContext,
        bytecode: MlirStringRef,
        name: MlirStringRef,
        write: MlirStringCallback,
        data: *mut c_void,
    ) -> bool;
    pub fn floeEmit(
        location: MlirLocation,
        severity: MlirDiagnosticSeverity,
        is_internal: bool,
        message: MlirStringRef,
        note_count: usize,
        note_locations: *const MlirLocation,
        notes: *const MlirStringRef,
    );
    pub fn floeIsInternal(diagnostic: MlirDiagnostic) -> bool;
    pub fn floePreviousOp(op: MlirOperation) -> MlirOperation;
    pub fn floeLastOp(block: MlirBlock) -> MlirOperation;
    pub fn floeIsPure(op: MlirOperation) -> bool;
    pub fn floeDropOperands(op: MlirOperation);
    pub fn floeProperties(op: MlirOperation) -> MlirAttribute;
    pub fn floeSetProperties(op: MlirOperation, properties: MlirAttribute) -> bool;
    pub fn floeRegisterPass(description: *const FloePass);
    pub fn floeRunNested(running: *mut c_void, passes: MlirStringRef) -> bool;
    pub fn floeRegisterPipeline(name: MlirStringRef, summary: MlirStringRef, passes: MlirStringRef);
    pub fn floeOptParseArguments(
        argc: c_int,
        argv: *mut *mut c_char,
        title: MlirStringRef,
        with: MlirDialectRegistry,
    ) -> FloeOptRequest;
    pub fn floeOptRun(
        with: MlirDialectRegistry,
        text: MlirStringRef,
        name: MlirStringRef,
        verify_input: bool,
        write: MlirStringCallback,
        data: *mut c_void,
    ) -> bool;
    pub fn floeLanguageServerMain(argc: c_int, argv: *mut *mut c_char, with: MlirDialectRegistry) -> bool;
}

/// Lends `text` to a C function.
pub fn string_ref(text: &(impl AsRef<[u8]> + ?Sized)) -> MlirStringRef {
    let bytes = text.as_ref();
    MlirStringRef { data: bytes.as_ptr().cast(), length: bytes.len() }
}

/// # Safety
/// `text` must stay valid for `'a`.
pub unsafe fn bytes_from_raw<'a>(text: MlirStringRef) -> &'a [u8] {
    // SAFETY: the caller vouches for the bytes. MLIR's empty string may be null, which a slice may not.
    if text.length == 0 { &[] } else { unsafe { slice::from_raw_parts(text.data.cast(), text.length) } }
}

/// Borrows a string from MLIR, as far as it is UTF-8.
///
/// # Safety
/// `text` must stay valid for `'a`.
pub unsafe fn str_from_raw<'a>(text: MlirStringRef) -> &'a str {
    // SAFETY: the caller vouches for the bytes.
    let bytes = unsafe { bytes_from_raw(text) };
    str::from_utf8(bytes).unwrap_or_else(|_| bytes.utf8_chunks().next().map_or("", |chunk| chunk.valid()))
}

/// Gathers what `print` passes to its callback.
pub fn collect_bytes(print: impl FnOnce(MlirStringCallback, *mut c_void)) -> Vec<u8> {
    unsafe extern "C" fn append(piece: MlirStringRef, bytes: *mut c_void) {
        // SAFETY: `bytes` is the vector below, and `piece` is valid during this call.
        unsafe { (*bytes.cast::<Vec<u8>>()).extend_from_slice(bytes_from_raw(piece)) }
    }
    let mut bytes = Vec::new();
    print(Some(append), (&raw mut bytes).cast());
    bytes
}

pub fn collect_text(print: impl FnOnce(MlirStringCallback, *mut c_void)) -> String {
    String::from_utf8(collect_bytes(print)).unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into())
}

/// Calls MLIR's C API from a method of a view. This is the safety argument for all such calls.
///
/// A view is never null, and its lifetime keeps what it points to allocated. Beyond that, a C function may demand a
/// kind of type or attribute, or an index in range. MLIR checks neither, so the calling method does, just before.
macro_rules! ffi {
    ($call:expr) => {{
        // SAFETY: the handles come from live views, and the caller has checked kinds and indices.
        unsafe { $call }
    }};
}

/// Declares a view: a non-null `Copy` handle that compares by identity. With `$print`, it displays as MLIR prints it.
macro_rules! handle {
    ($(#[$doc:meta])* $name:ident($raw:ty) $(, $print:ident)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        #[repr(transparent)]
        pub struct $name<'c>(pub(crate) $raw, std::marker::PhantomData<&'c ()>);

        impl $name<'_> {
            /// Views `raw`, unless it is null.
            ///
            /// # Safety
            /// What `raw` points to must outlive the view.
            pub unsafe fn try_from_raw(raw: $raw) -> Option<Self> {
                (!raw.ptr.is_null()).then_some(Self(raw, std::marker::PhantomData))
            }

            /// Views `raw`, and panics if it is null.
            ///
            /// # Safety
            /// What `raw` points to must outlive the view.
            #[track_caller]
            pub unsafe fn from_raw(raw: $raw) -> Self {
                assert!(!raw.ptr.is_null(), concat!("MLIR gave a null ", stringify!($name)));
                Self(raw, std::marker::PhantomData)
            }

            pub fn raw(self) -> $raw {
                self.0
            }
        }

        impl PartialEq for $name<'_> {
            fn eq(&self, other: &Self) -> bool {
                self.0.ptr == other.0.ptr
            }
        }

        impl Eq for $name<'_> {}

        impl std::hash::Hash for $name<'_> {
            fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
                self.0.ptr.hash(state);
            }
        }

        $(
            impl std::fmt::Display for $name<'_> {
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    f.pad(&$crate::glue::collect_text(|write, data| $crate::glue::ffi!($print(self.0, write, data))))
                }
            }

            impl std::fmt::Debug for $name<'_> {
                fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                    std::fmt::Display::fmt(self, f)
                }
            }
        )?
    };
}

pub(crate) use {ffi, handle};

/// Converts an index for the C API, which checks none.
#[track_caller]
pub fn checked_index(index: usize, count: usize, what: &str) -> isize {
    assert!(index < count, "there is no {what} {index} among {count}");
    index as isize
}
