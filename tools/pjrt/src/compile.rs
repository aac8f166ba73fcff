//! Compiles the programs that the host sends, and remembers them by their content.

use std::slice;
use std::sync::Arc;

use floe_compile::{Compiler, Convention, Driver, Progress};
use floe_executable::{Executable, Step};
use floe_io::report;
use floe_isa::DeviceCount;
use floe_mlir::{Verification, catch_panic};
use floe_planes::Flags;
use floe_runtime::Program;
use floe_source::Source;
use quick_cache::{Weighter, sync::Cache};

use crate::error::{Error, Result};
use crate::{Partitioned, frontend};

/// What messages call a program.
const NAME: &str = "<JAX's program>";

/// About how much of the host's memory the cache may keep alive.
const CACHE_BYTES: u64 = 1 << 30;

pub struct Compiled {
    pub program: Arc<Program>,
    pub convention: Convention,
    /// As the host sent it.
    pub artifact: Arc<[u8]>,
    pub partitioned: Option<Partitioned>,
}

/// All that a compile depends on. Locations are a part of it, since a profile and an error must name the caller's lines.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Request {
    pub artifact: Arc<[u8]>,
    pub devices: DeviceCount,
    /// The compile options, if the program must be partitioned by them.
    pub partitioning: Option<Vec<u8>>,
}

pub struct Compilations {
    flags: Flags,
    cache: Cache<Request, Arc<Compiled>, BySize>,
}

impl Compilations {
    pub fn new(flags: Flags) -> Self {
        Self { flags, cache: Cache::with_weighter(1 << 12, CACHE_BYTES, BySize) }
    }

    pub fn get(&self, request: Request) -> Result<Arc<Compiled>> {
        if let Some(known) = self.cache.get(&request) {
            return Ok(known);
        }
        let partitioning =
            request.partitioning.as_ref().map(|options| frontend().partition(&request.artifact, options));
        let partitioned = partitioning.transpose().map_err(|fault| Error::invalid(format!("{fault:#}")))?;
        let source = Source::new(NAME, request.artifact.to_vec());
        let own = partitioned.as_ref().map(|partitioned| Source::new(NAME, partitioned.module.clone()));
        let compile = || catch_panic("floe", || self.compile(&source, own.as_ref(), request.devices));
        let outcome =
            floe_compile::on_large_stack(compile).and_then(|thread| thread.expect("it catches its own panic"));
        let (convention, executable) = outcome.map_err(|error| Error::of_compiler(&error, Some(&source)))?;
        let program = Program::new(convention.name.clone(), executable.into())?;
        let compiled = Arc::new(Compiled { program, convention, artifact: request.artifact.clone(), partitioned });
        self.cache.insert(request, compiled.clone());
        Ok(compiled)
    }

    /// `own` is the program of one device, if `source` is not.
    fn compile(
        &self,
        source: &Source,
        own: Option<&Source>,
        devices: DeviceCount,
    ) -> floe_mlir::Result<(Convention, Executable)> {
        let compiler = Compiler::new(Verification::None).with_target(self.flags.target());
        let whole = compiler.read(source)?;
        let convention = whole.convention()?;
        let mut model = own.map_or(Ok(whole), |own| compiler.read(own))?;
        let mut plan = self.flags.resolve(model.inherited()?).map_err(floe_mlir::Error::unlocated)?.plan;
        if plan.devices.unwrap_or_default() != devices {
            plan.devices = Some(devices);
        }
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

impl Weighter<Request, Arc<Compiled>> for BySize {
    fn weight(&self, request: &Request, compiled: &Arc<Compiled>) -> u64 {
        /// For LLVM's context and the pages of code that a scalar program keeps once it has run.
        const SCALAR_PROGRAM_BYTES: usize = 1 << 18;
        let executable = compiled.program.executable();
        let code =
            executable.steps().count() * size_of::<Step>() + executable.scalar_programs.len() * SCALAR_PROGRAM_BYTES;
        let own = compiled.partitioned.as_ref().map_or(0, |partitioned| partitioned.module.len());
        (request.artifact.len() + own + code) as u64 + compiled.program.constant_bytes()
    }
}
