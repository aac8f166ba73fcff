//! A dialect's Rust half, and the hooks through which its ops reach it.

use std::{
    ptr,
    sync::{Once, PoisonError, RwLock},
};

use mlir_sys::*;

use crate::{
    Attribute, Declaration, FuncOp, Op, Result, Value,
    declared::undeclared,
    glue::{Hooks, ffi, floeSetHooks, str_from_raw},
    guard::report_failure,
};

type Verifier = fn(Op<'_>) -> Result<()>;
type Folder = for<'c> fn(Op<'c>) -> Option<Value<'c>>;

/// The dialects that some context of this process may hold.
static INSTALLED: RwLock<Vec<&'static Dialect>> = RwLock::new(Vec::new());

#[derive(Clone, Copy)]
pub struct Dialect {
    pub(crate) name: &'static str,
    handle: extern "C" fn() -> MlirDialectHandle,
    verify: Verifier,
    fold: Folder,
    attributes: &'static [&'static dyn Declaration],
}

impl Dialect {
    /// # Safety
    /// `handle` must return the handle of the dialect called `name`.
    pub const unsafe fn new(name: &'static str, handle: extern "C" fn() -> MlirDialectHandle) -> Self {
        Self { name, handle, verify: |_| Ok(()), fold: |_| None, attributes: &[] }
    }

    /// Sets what checks the ops with the trait `VerifiedInRust`. It must not edit the IR.
    pub const fn verifier(self, verify: Verifier) -> Self {
        Self { verify, ..self }
    }

    /// Sets what finds an existing value equal to the result of an op with the trait `FoldedInRust`.
    pub const fn folder(self, fold: Folder) -> Self {
        Self { fold, ..self }
    }

    /// Sets the attributes that it declares by name. Its C++ must have `FLOE_VERIFY_DECLARED_ATTRIBUTES`.
    pub const fn attributes(self, attributes: &'static [&'static dyn Declaration]) -> Self {
        Self { attributes, ..self }
    }

    pub(crate) fn install(&'static self, registry: MlirDialectRegistry) {
        ffi!(mlirDialectHandleInsertDialect((self.handle)(), registry));
        let mut installed = INSTALLED.write().unwrap_or_else(PoisonError::into_inner);
        if installed.iter().all(|dialect| dialect.name != self.name) {
            installed.push(self);
        }
    }

    fn named(name: &str) -> &'static Self {
        let installed = INSTALLED.read().unwrap_or_else(PoisonError::into_inner);
        installed.iter().find(|dialect| dialect.name == name).expect("a dialect is installed before it is loaded")
    }
}

pub(crate) fn install_hooks() {
    static ONCE: Once = Once::new();
    // SAFETY: this runs before any context exists, so no thread is reading the hooks.
    ONCE.call_once(|| unsafe { floeSetHooks(Hooks { verify, fold }, verify_attribute) });
}

extern "C" fn verify(raw: MlirOperation) -> bool {
    // SAFETY: MLIR keeps the op alive during the call, and the view cannot escape it.
    let op = unsafe { Op::from_raw(raw) };
    let check = if FuncOp::cast(op).is_some() { verify_unprefixed } else { Dialect::named(op.dialect()).verify };
    report_failure(op.name(), op, || check(op)).is_some()
}

/// Verifies the declared attributes of a function that have no prefix, about which MLIR asks no dialect.
fn verify_unprefixed(function: Op<'_>) -> Result<()> {
    let installed = INSTALLED.read().unwrap_or_else(PoisonError::into_inner);
    for declaration in installed.iter().flat_map(|dialect| dialect.attributes) {
        if !declaration.name().contains('.')
            && let Some(value) = function.attribute(declaration.name())
        {
            declaration.verify(function, value, false)?;
        }
    }
    Ok(())
}

extern "C" fn verify_attribute(
    op: MlirOperation,
    name: MlirStringRef,
    value: MlirAttribute,
    is_on_argument: bool,
) -> bool {
    // SAFETY: MLIR keeps all three alive during the call, and the views cannot escape it.
    let (op, name, value) = unsafe { (Op::from_raw(op), str_from_raw(name), Attribute::from_raw(value)) };
    let check = || {
        let (prefix, _) = name.split_once('.').expect("MLIR found the dialect by the prefix");
        let declarations = Dialect::named(prefix).attributes;
        match declarations.iter().find(|declaration| declaration.name() == name) {
            Some(declaration) => declaration.verify(op, value, is_on_argument),
            None => Err(undeclared(prefix, name, declarations)),
        }
    };
    report_failure(name, op, check).is_some()
}

extern "C" fn fold(raw: MlirOperation) -> MlirValue {
    // SAFETY: MLIR keeps the op alive during the call, and the view cannot escape it.
    let op = unsafe { Op::from_raw(raw) };
    let folded = report_failure(op.name(), op, || Ok((Dialect::named(op.dialect()).fold)(op))).flatten();
    folded.map_or(MlirValue { ptr: ptr::null() }, Value::raw)
}
