//! A whole program: parsing it, running pipelines on it and printing it.

use melior::pass::PassManager;
use mlir_sys::*;

use crate::{
    Context, Error, Op, OwnedContext, Result,
    glue::{collect_bytes, collect_text, ffi, floeParseModule, string_ref},
};

/// A `builtin.module` that Rust owns.
pub struct Module<'c> {
    module: melior::ir::Module<'c>,
    context: &'c OwnedContext,
}

/// Whether a pipeline verifies the IR after each of its passes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verification {
    AfterEachPass,
    None,
}

impl<'c> Module<'c> {
    /// Parses and verifies text or bytecode. Ops without a location get one in the file `name`.
    pub fn parse(context: &'c OwnedContext, source: &(impl AsRef<[u8]> + ?Sized), name: &str) -> Result<Self> {
        let module = Self::parse_unverified(context, source, name)?;
        module.verify()?;
        Ok(module)
    }

    /// As [`Self::parse`], so that attributes which the verifiers read can be set on the module before [`Self::verify`].
    pub fn parse_unverified(
        context: &'c OwnedContext,
        source: &(impl AsRef<[u8]> + ?Sized),
        name: &str,
    ) -> Result<Self> {
        let raw = ffi!(floeParseModule(context.context().raw(), string_ref(source), string_ref(name)));
        // SAFETY: the parser hands over ownership of the module.
        let module = unsafe { melior::ir::Module::from_option_raw(raw) }.ok_or_else(|| context.take_error())?;
        Ok(Self { module, context })
    }

    pub fn op(&self) -> Op<'_> {
        ffi!(Op::from_raw(mlirModuleGetOperation(self.module.to_raw())))
    }

    pub fn verify(&self) -> Result<()> {
        if ffi!(mlirOperationVerify(self.op().raw())) { Ok(()) } else { Err(self.context.take_error()) }
    }

    /// Runs a textual pipeline, such as `builtin.module(cse)`, verifying after each pass.
    pub fn run(&mut self, pipeline: &str) -> Result<()> {
        self.run_with(pipeline, Verification::AfterEachPass)
    }

    pub fn run_with(&mut self, pipeline: &str, verification: Verification) -> Result<()> {
        let manager = PassManager::new(self.context.melior());
        manager.enable_verifier(verification == Verification::AfterEachPass);
        let passes = manager.as_operation_pass_manager().to_raw();
        let complaint = collect_text(|write, data| {
            ffi!(mlirParsePassPipeline(passes, string_ref(pipeline), write, data));
        });
        if !complaint.is_empty() {
            return Err(Error::unlocated(format!("cannot parse the pipeline: {complaint}")));
        }
        manager.run(&mut self.module).map_err(|_| self.context.take_error())
    }

    /// The module's text, with locations. The module must be valid.
    pub fn to_text(&self) -> String {
        // SAFETY: the flags are live from their creation to their destruction, and so is the op.
        collect_text(|write, data| unsafe {
            let flags = mlirOpPrintingFlagsCreate();
            mlirOpPrintingFlagsEnableDebugInfo(flags, true, false);
            mlirOperationPrintWithFlags(self.op().raw(), flags, write, data);
            mlirOpPrintingFlagsDestroy(flags);
        })
    }

    pub fn to_bytecode(&self) -> Vec<u8> {
        collect_bytes(|write, data| ffi!(mlirOperationWriteBytecode(self.op().raw(), write, data)))
    }
}

/// A module that a pass parses beside its own, to copy ops from. Its faults are reported as the pass's.
pub struct SideModule<'c>(melior::ir::Module<'c>);

impl<'c> SideModule<'c> {
    /// It is not verified yet. `None` if a fault has been reported.
    pub fn parse(context: Context<'c>, text: &str, name: &str) -> Option<Self> {
        let raw = ffi!(floeParseModule(context.raw(), string_ref(text), string_ref(name)));
        // SAFETY: the parser hands over ownership of the module.
        unsafe { melior::ir::Module::from_option_raw(raw) }.map(Self)
    }

    pub fn op(&self) -> Op<'_> {
        ffi!(Op::from_raw(mlirModuleGetOperation(self.0.to_raw())))
    }

    /// If it is not, a fault has been reported.
    pub fn is_valid(&self) -> bool {
        ffi!(mlirOperationVerify(self.op().raw()))
    }
}
