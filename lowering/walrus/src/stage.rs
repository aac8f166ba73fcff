//! A stage of a builder, and how one or several run as an MLIR pass.

use floe_isa::{DgeLevels, Target};
use floe_mlir::{Error, Interrupt, LocId, Locations, Op, Options, PassOption};
use floe_walrus::model::Module;
use rayon::prelude::*;

use crate::allocation::Strategy;
use crate::checker;
use crate::kernel_passes::share_kernels;
use crate::outline::Unrolling;
use crate::passes::unroll;
use crate::program::Program;

pub const MAX_INSTRUCTIONS: PassOption<u64> =
    PassOption::new("max-instructions", "20000000", "The most instructions that a function may unroll to");

/// What the stages are told.
#[derive(Clone, Copy)]
pub struct Settings {
    pub unrolling: Unrolling,
    pub strategy: Strategy,
    /// Whether the checker runs.
    pub verify: bool,
    pub dge: DgeLevels,
}

impl Settings {
    /// Those of a stage that runs alone on `module`.
    pub fn new(module: Op<'_>, options: &Options) -> floe_mlir::Result<Self> {
        let unrolling = Unrolling::full(options.get(&MAX_INSTRUCTIONS)?);
        Ok(Self { unrolling, strategy: Strategy::Coloring, verify: true, dge: floe_module::dge_levels_of(module)? })
    }
}

pub struct Stage {
    pub name: &'static str,
    pub kind: Kind,
    pub run: Run,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It may add, remove and change instructions.
    Rewrites,
    /// It decides whether, when and where they run, and how data reaches them, which the checker can judge.
    Arranges,
}

#[derive(Clone, Copy)]
pub enum Run {
    OnEach(fn(&mut Program, &Settings) -> Result<()>),
    /// A function comes after those that it calls.
    OnAll(fn(&mut [Program], &Settings) -> Result<()>),
}

impl Stage {
    pub fn apply(&self, programs: &mut [Program], settings: &Settings) -> Result<()> {
        match self.run {
            // Gathering first makes the error that of the first function, whichever thread met one first.
            Run::OnEach(run) => {
                let outcomes: Vec<_> = programs.par_iter_mut().map(|program| run(program, settings)).collect();
                outcomes.into_iter().collect()
            }
            Run::OnAll(run) => run(programs, settings),
        }
    }
}

/// Defines `STAGE`, and the `PASS` that runs it alone, or with the stages after `then` if the IR cannot show its
/// result.
macro_rules! stage {
    ($name:literal, $summary:literal, $kind:ident, $scope:ident($run:expr) $(, then $($next:path),+)?) => {
        pub static STAGE: $crate::stage::Stage = $crate::stage::Stage { name: $name, kind: $crate::stage::Kind::$kind, run: $crate::stage::Run::$scope($run) };
        pub static PASS: floe_mlir::Pass = floe_mlir::Pass::on_module($name, $summary, |module, options| {
            $crate::stage::run_on_module(module, &[&STAGE $($(, &$next)+)?], &$crate::stage::Settings::new(module, options)?)
        })
        .options(&[$crate::stage::MAX_INSTRUCTIONS.spec]);
    };
}
pub(crate) use stage;

/// Replaces the walrus functions of `op` by what `stages` make of them.
pub fn run_on_module(op: Op<'_>, stages: &[&Stage], settings: &Settings) -> floe_mlir::Result<()> {
    read_and_build(op, stages, settings).map(|(module, locations)| floe_walrus::write(op, &module, &locations))
}

pub fn read_and_build<'c>(
    op: Op<'c>,
    stages: &[&Stage],
    settings: &Settings,
) -> floe_mlir::Result<(Module, Locations<'c>)> {
    let (target, (module, locations)) = (floe_walrus::target_of(op)?, floe_walrus::read(op)?);
    let interrupt = &op.context().interrupt();
    let built = module.build_each_core(|module| {
        let programs =
            build(module, target, stages, settings, interrupt).map_err(|failure| failure.located(&locations))?;
        Ok(Module { functions: programs.into_iter().rev().map(Program::into_function).collect() })
    });
    built.map(|module| (module, locations))
}

/// The entry function comes last.
pub fn build(
    mut module: Module,
    target: &'static Target,
    stages: &[&Stage],
    settings: &Settings,
    interrupt: &Interrupt,
) -> Result<Vec<Program>> {
    if settings.unrolling.shares_kernels() {
        share_kernels::share(&mut module);
    }
    let mut programs = unroll::unroll(&module, target, settings.unrolling)?;
    drop(module);
    for stages in stages.chunk_by(|a, b| a.kind == b.kind) {
        let before = (settings.verify && stages[0].kind == Kind::Arranges).then(|| programs.clone());
        for stage in stages {
            interrupt.check().map_err(|error| Failure::new(LocId::UNKNOWN, error.to_string()))?;
            stage.apply(&mut programs, settings)?;
        }
        before.map_or(Ok(()), |before| checker::check(&before, &programs))?;
    }
    Ok(programs)
}

pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// An error whose places are those of the walrus model.
#[derive(Debug)]
pub struct Failure {
    location: LocId,
    pub message: String,
    notes: Vec<(LocId, String)>,
    help: Option<&'static str>,
    is_internal: bool,
}

impl Failure {
    pub fn new(location: LocId, message: impl Into<String>) -> Self {
        Self { location, message: message.into(), notes: Vec::new(), help: None, is_internal: false }
    }

    pub fn note(mut self, location: LocId, message: impl Into<String>) -> Self {
        self.notes.push((location, message.into()));
        self
    }

    pub fn help(self, help: &'static str) -> Self {
        Self { help: Some(help), ..self }
    }

    /// Marks the fault as Floe's, and not the program's.
    pub fn internal(self) -> Self {
        Self { is_internal: true, ..self }
    }

    pub fn located(self, locations: &Locations) -> Error {
        let error = Error::new(locations[self.location], self.message);
        let error = self.notes.into_iter().fold(error, |error, (at, note)| error.note_at(locations[at], note));
        let error = self.help.into_iter().fold(error, Error::help);
        if self.is_internal { error.internal() } else { error }
    }
}
