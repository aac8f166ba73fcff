//! Tells MLIR about dialects, passes and pipelines, and hands them to upstream's tools.

use std::{
    collections::BTreeSet,
    env,
    ffi::{CString, OsString, c_char, c_int},
    mem::ManuallyDrop,
    os::unix::ffi::OsStringExt,
    process::ExitCode,
    ptr,
    sync::{Mutex, Once, PoisonError},
};

use melior::dialect::DialectRegistry;
use mlir_sys::*;

use crate::{
    Dialect, Pass,
    dialect::install_hooks,
    glue::{ffi, floeExtendFunctions, floeLanguageServerMain, floeRegisterPipeline, string_ref},
};

const UPSTREAM_DIALECTS: [unsafe extern "C" fn() -> MlirDialectHandle; 6] = [
    mlirGetDialectHandle__affine__,
    mlirGetDialectHandle__arith__,
    mlirGetDialectHandle__func__,
    mlirGetDialectHandle__math__,
    mlirGetDialectHandle__memref__,
    mlirGetDialectHandle__scf__,
];

/// The names in MLIR's process-wide table of passes and pipelines. The lock guards additions to that table too.
static REGISTERED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());

/// What a context or a tool knows, beside upstream's basic dialects and general transformations.
#[derive(Clone, Copy)]
pub struct Registry<'a> {
    pub dialects: &'a [&'static Dialect],
    /// One list for each crate.
    pub passes: &'a [&'a [&'static Pass]],
}

impl Registry<'_> {
    /// Whether its contexts have the dialect, as their own or because another needs it.
    pub fn has_dialect(&self, name: &str) -> bool {
        let upstream = ["affine", "arith", "builtin", "cf", "func", "math", "memref", "quant", "scf", "ub"];
        upstream.contains(&name) || self.dialects.iter().any(|dialect| dialect.name == name)
    }

    /// Runs `mlir-lsp-server` on this process's arguments.
    pub fn language_server_main(&self) -> ExitCode {
        let dialects = self.install();
        let (argc, argv) = to_c_arguments(env::args_os().collect());
        if ffi!(floeLanguageServerMain(argc, argv, dialects.to_raw())) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }

    /// Registers the passes that are new to this process, and gives the dialects.
    pub(crate) fn install(&self) -> DialectRegistry {
        static UPSTREAM_PASSES: Once = Once::new();
        install_hooks();
        let mut registered = REGISTERED.lock().unwrap_or_else(PoisonError::into_inner);
        UPSTREAM_PASSES.call_once(|| ffi!(mlirRegisterTransformsPasses()));
        let mut needed_by_passes = None;
        for pass in self.passes.iter().copied().flatten().filter(|pass| registered.insert(pass.name())) {
            let dialects = needed_by_passes.get_or_insert_with(|| ManuallyDrop::new(self.dialect_registry()));
            // SAFETY: the registry is never dropped, and the lock is held.
            unsafe { pass.register(dialects.to_raw()) };
        }
        self.dialect_registry()
    }

    fn dialect_registry(&self) -> DialectRegistry {
        let registry = DialectRegistry::new();
        for handle in UPSTREAM_DIALECTS {
            ffi!(mlirDialectHandleInsertDialect(handle(), registry.to_raw()));
        }
        ffi!(floeExtendFunctions(registry.to_raw()));
        for dialect in self.dialects {
            dialect.install(registry.to_raw());
        }
        registry
    }
}

/// Lets `name` stand for `passes`, a comma-separated pipeline that runs on a module. The first definition stays.
pub fn register_pipeline(name: &'static str, summary: &'static str, passes: &str) {
    let mut registered = REGISTERED.lock().unwrap_or_else(PoisonError::into_inner);
    if registered.insert(name) {
        // SAFETY: the lock is held. MLIR keeps the two static strings, and copies `passes`.
        unsafe { floeRegisterPipeline(string_ref(name), string_ref(summary), string_ref(passes)) }
    }
}

pub(crate) fn to_c_arguments(arguments: Vec<OsString>) -> (c_int, *mut *mut c_char) {
    // LLVM keeps pointers into its arguments until the process ends, so they are never freed.
    let to_c = |bytes| CString::new(bytes).expect("an argument holds no null").into_raw();
    let argv =
        arguments.into_iter().map(OsStringExt::into_vec).map(to_c).chain([ptr::null_mut()]).collect::<Vec<_>>().leak();
    (argv.len() as c_int - 1, argv.as_mut_ptr())
}
