//! A stage is what a pass does to the flat tables. This runs one as an MLIR pass.

use std::sync::Arc;

use floe_isa::DgeLevels;
use floe_mlir::{Error, LocId, Locations, Op, Options, PassOption};
use floe_options::Strategy;
use floe_walrus::model::Module;
use rayon::prelude::*;

use crate::checker;
use crate::program::{self, CostModel, Program};

pub const VERIFY: PassOption<bool> =
    PassOption::new("verify", "false", "Check that every read sees the write that it saw before");
pub const ALLOCATOR: PassOption<Strategy> =
    PassOption::new("allocator", "coloring", "first_fit, coloring, lsa, loop_coloring or per_space");

/// What the stages are told.
#[derive(Clone, Copy)]
pub struct Settings {
    pub strategy: Strategy,
    pub dge: DgeLevels,
}

pub enum Stage {
    OnEach(fn(&mut Program, &Settings) -> Result<()>),
    OnAll(fn(&mut [Program], &Settings) -> Result<()>),
}

impl Stage {
    pub fn apply(&self, programs: &mut [Program], settings: &Settings) -> Result<()> {
        match self {
            Self::OnEach(run) => {
                // Unrolling puts each core's functions after its entry. One core at a time takes less memory.
                for core in programs.chunk_by_mut(|_, next| !next.function.public) {
                    // Gathering first makes the error that of the first function, whichever thread met one first.
                    let outcomes: Vec<_> = core.par_iter_mut().map(|program| run(program, settings)).collect();
                    outcomes.into_iter().collect::<Result<()>>()?;
                }
                Ok(())
            }
            Self::OnAll(run) => run(programs, settings),
        }
    }

    /// The body of a pass whose one option is [`VERIFY`].
    pub fn run(&self, op: Op<'_>, options: &Options) -> floe_mlir::Result<()> {
        self.run_with(op, Strategy::Coloring, options.get(&VERIFY)?)
    }

    /// The body of a pass whose options are [`ALLOCATOR`] and [`VERIFY`].
    pub fn run_with_allocator(&self, op: Op<'_>, options: &Options) -> floe_mlir::Result<()> {
        self.run_with(op, options.get(&ALLOCATOR)?, options.get(&VERIFY)?)
    }

    /// The body of a pass that only checks, and has no options.
    pub fn run_as_check(&self, op: Op<'_>) -> floe_mlir::Result<()> {
        self.read_and_apply(op, Strategy::Coloring, false).map(drop)
    }

    fn run_with(&self, op: Op<'_>, strategy: Strategy, verifies: bool) -> floe_mlir::Result<()> {
        let (programs, locations) = self.read_and_apply(op, strategy, verifies)?;
        write(op, programs, &locations);
        Ok(())
    }

    fn read_and_apply<'c>(
        &self,
        op: Op<'c>,
        strategy: Strategy,
        verifies: bool,
    ) -> floe_mlir::Result<(Vec<Program>, Locations<'c>)> {
        let settings = Settings { strategy, dge: floe_module::dge_levels_of(op)? };
        let (module, locations) = floe_walrus::read(op)?;
        let costs = &Arc::new(CostModel::of(op, &module)?);
        let located = |failure: Failure| failure.located(&locations);

        let mut programs = program::flatten(module, costs).map_err(located)?;
        let before = if verifies { Some(programs.clone()) } else { None };
        self.apply(&mut programs, &settings).map_err(located)?;
        if let Some(before) = before {
            checker::check(&before, &programs).map_err(located)?;
        }
        Ok((programs, locations))
    }
}

/// Replaces the walrus functions of `op` by `programs`, with all that a later pass needs to know of them.
pub fn write<'c>(op: Op<'c>, programs: Vec<Program>, locations: &Locations<'c>) {
    let functions = programs.into_iter().map(Program::into_function_with_hints).collect();
    floe_walrus::write(op, &Module { functions }, locations);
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

    /// Says how to meet a precondition that `walrus-unroll` always establishes.
    pub fn help_to_unroll(self) -> Self {
        self.help("run `walrus-unroll` first")
    }

    pub fn located(self, locations: &Locations) -> Error {
        let error = Error::new(locations[self.location], self.message);
        let error = self.notes.into_iter().fold(error, |error, (at, note)| error.note_at(locations[at], note));
        let error = self.help.into_iter().fold(error, Error::help);
        if self.is_internal { error.internal() } else { error }
    }
}
