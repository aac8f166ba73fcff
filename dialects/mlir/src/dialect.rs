//! A dialect's Rust half, and the hooks through which its ops reach it.

use std::{
    ptr,
    sync::{Once, PoisonError, RwLock},
};

use mlir_sys::*;

use crate::{
    FuncOp, Op, Result, Value,
    glue::{Hooks, ffi, floeSetHooks},
    guard::report_failure,
};

type Verifier = fn(Op<'_>) -> Result<()>;
type Folder = for<'c> fn(Op<'c>) -> Option<Value<'c>>;

/// The dialects that some context of this process may hold.
static INSTALLED: RwLock<Vec<&'static Dialect>> = RwLock::new(Vec::new());

#[derive(Clone, Copy)]
pub struct Dialect {
    name: &'static str,
    handle: extern "C" fn() -> MlirDialectHandle,
    verify: Verifier,
    fold: Folder,
}

impl Dialect {
    /// # Safety
    /// `handle` must return the handle of the dialect called `name`.
    pub const unsafe fn new(name: &'static str, handle: extern "C" fn() -> MlirDialectHandle) -> Self {
        Self { name, handle, verify: |_| Ok(()), fold: |_| None }
    }

    /// Sets what checks the ops with the trait `VerifiedInRust`. It must not edit the IR.
    pub const fn verifier(self, verify: Verifier) -> Self {
        Self { verify, ..self }
    }

    /// Sets what finds an existing value equal to the result of an op with the trait `FoldedInRust`.
    pub const fn folder(self, fold: Folder) -> Self {
        Self { fold, ..self }
    }

    pub(crate) fn install(&'static self, registry: MlirDialectRegistry) {
        ffi!(mlirDialectHandleInsertDialect((self.handle)(), registry));
        let mut installed = INSTALLED.write().unwrap_or_else(PoisonError::into_inner);
        if installed.iter().all(|dialect| dialect.name != self.name) {
            installed.push(self);
        }
    }

    fn of(op: Op<'_>) -> &'static Self {
        let name = op.dialect();
        let installed = INSTALLED.read().unwrap_or_else(PoisonError::into_inner);
        installed.iter().find(|dialect| dialect.name == name).expect("a dialect is installed before it is loaded")
    }
}

pub(crate) fn install_hooks() {
    static ONCE: Once = Once::new();
    // SAFETY: this runs before any context exists, so no thread is reading the hooks.
    ONCE.call_once(|| unsafe { floeSetHooks(Hooks { verify, fold }) });
}

extern "C" fn verify(raw: MlirOperation) -> bool {
    // SAFETY: MLIR keeps the op alive during the call, and the view cannot escape it.
    let op = unsafe { Op::from_raw(raw) };
    let check = || FuncOp::cast(op).map_or_else(|| (Dialect::of(op).verify)(op), FuncOp::verify);
    report_failure(op.name(), op, check).is_some()
}

extern "C" fn fold(raw: MlirOperation) -> MlirValue {
    // SAFETY: MLIR keeps the op alive during the call, and the view cannot escape it.
    let op = unsafe { Op::from_raw(raw) };
    let folded = report_failure(op.name(), op, || Ok((Dialect::of(op).fold)(op))).flatten();
    folded.map_or(MlirValue { ptr: ptr::null() }, Value::raw)
}
