//! Compiles the programs that the host sends, and remembers them by their content.

use std::slice;
use std::sync::Arc;

use floe_compile::{Compiler, Convention, Driver, Progress};
use floe_executable::{Executable, Step};
use floe_io::report;
use floe_mlir::{Verification, catch_panic};
use floe_planes::Flags;
use floe_runtime::Program;
use floe_source::Source;
use quick_cache::{Weighter, sync::Cache};

use crate::error::{Error, Result};
use crate::frontend;

/// About how much of the host's memory the cache may keep alive.
const CACHE_BYTES: u64 = 1 << 30;

pub struct Compiled {
    pub program: Arc<Program>,
    pub convention: Convention,
    /// As the host sent it.
    pub artifact: Arc<[u8]>,
}

pub struct Compilations {
    flags: Flags,
    /// Locations are a part of the key, since a profile and an error must name the caller's own lines.
    cache: Cache<Arc<[u8]>, Arc<Compiled>, BySize>,
}

impl Compilations {
    pub fn new(flags: Flags) -> Self {
        Self { flags, cache: Cache::with_weighter(1 << 12, CACHE_BYTES, BySize) }
    }

    pub fn get(&self, artifact: &[u8]) -> Result<Arc<Compiled>> {
        if let Some(known) = self.cache.get(artifact) {
            return Ok(known);
        }
        let source = Source::new("<JAX's program>", artifact.to_vec());
        let outcome = floe_compile::on_large_stack(|| catch_panic("floe", || self.compile(&source)));
        let outcome = outcome.and_then(|thread| thread.expect("it catches its own panic"));
        let (convention, executable) = outcome.map_err(|error| Error::of_compiler(&error, Some(&source)))?;
        let program = Program::new(convention.name.clone(), executable.into())?;
        let compiled = Arc::new(Compiled { program, convention, artifact: artifact.into() });
        self.cache.insert(compiled.artifact.clone(), compiled.clone());
        Ok(compiled)
    }

    fn compile(&self, source: &Source) -> floe_mlir::Result<(Convention, Executable)> {
        let compiler = Compiler::new(Verification::None).with_target(self.flags.target());
        let mut model = compiler.read(source)?;
        let convention = model.convention()?;
        let plan = self.flags.resolve(model.inherited()?).map_err(floe_mlir::Error::unlocated)?.plan;
        let driver = Driver { plan: &plan, inputs: &[], progress: &Warnings };
        let executable = Driver { plan: &driver.tuned_plan(&model)?, ..driver }.compile(&mut model)?;
        for warning in compiler.take_warnings() {
            frontend().warn(report::render_all("warning", slice::from_ref(&warning), Some(source)).trim_end());
        }
        Ok((convention, executable))
    }
}

/// Passes on only the warnings, since a script compiles hundreds of programs that it never names.
struct Warnings;

impl Progress for Warnings {
    fn step(&self, _: &str) {}

    fn finding(&self, _: &str) {}

    fn warning(&self, text: &str) {
        frontend().warn(text);
    }
}

#[derive(Clone)]
struct BySize;

impl Weighter<Arc<[u8]>, Arc<Compiled>> for BySize {
    fn weight(&self, artifact: &Arc<[u8]>, compiled: &Arc<Compiled>) -> u64 {
        /// For LLVM's context and the pages of code that a scalar program keeps once it has run.
        const SCALAR_PROGRAM_BYTES: usize = 1 << 18;
        let executable = compiled.program.executable();
        let code =
            executable.steps().count() * size_of::<Step>() + executable.scalar_programs.len() * SCALAR_PROGRAM_BYTES;
        (artifact.len() + code) as u64 + compiled.program.constant_bytes()
    }
}
