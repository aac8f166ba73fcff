//! The builders of plane 4, and `walrus-build`, which runs one as a single pass.
//!
//! A builder is a list of stages, a way to unroll and an allocator. Running it as one pass carries the program from
//! and to MLIR only once.

use floe_mlir::{Op, Options, Pass, PassOption, Result};
use floe_options::{Allocator, BackendLevel};

use crate::allocation::Strategy;
use crate::kernel_passes::share_kernels;
use crate::outline::{Loops, Unrolling};
use crate::passes::*;
use crate::stage::{self, MAX_INSTRUCTIONS, Settings, Stage};

const OPTLEVEL: PassOption<BackendLevel> = PassOption::new("optlevel", "2", "The builder: 0, 1, 2, 3, 6, 7 or 8");
const ALLOCATOR: PassOption<Allocator> = PassOption::new("allocator", "coloring", "At 1, 2, 3 and 6: coloring or lsa");
const MODULAR: PassOption<bool> = PassOption::new("modular", "false", "Compile each layer once, and call it");
const KEEP_TRANSFERS: PassOption<bool> =
    PassOption::new("keep-transfers", "false", "Merge no transfers, and drop no loads");
const VERIFY: PassOption<bool> =
    PassOption::new("verify", "false", "Check that every read sees the write that it saw before");
const DRY_RUN: PassOption<bool> = PassOption::new("dry-run", "false", "Print the builder's passes, and run none");
const TO_NEURON: PassOption<bool> =
    PassOption::new("to-neuron", "false", "Also do what walrus-to-neuron does, without making the walrus ops");

pub static PASS: Pass =
    Pass::on_module("walrus-build", "Unroll, allocate and schedule a walrus module", run).options(&[
        OPTLEVEL.spec,
        ALLOCATOR.spec,
        MODULAR.spec,
        KEEP_TRANSFERS.spec,
        VERIFY.spec,
        DRY_RUN.spec,
        TO_NEURON.spec,
        MAX_INSTRUCTIONS.spec,
    ]);

pub struct Builder {
    pub stages: &'static [&'static Stage],
    loops: Loops,
    strategy: Strategy,
}

/// Only what legality needs, in program order.
static PLAIN: Builder = Builder {
    stages: &[
        &unroll::STAGE,
        // Only whole buffers spill, and a block of tiles may be too large to be present with another.
        &split_buffers::STAGE,
        &allocate_psum::STAGE,
        &allocate_sbuf::STAGE,
        &assign_dge::STAGE,
        &allocate_hbm::STAGE,
    ],
    loops: Loops::Unrolled,
    strategy: Strategy::FirstFit,
};

static PRIMARY: Builder = Builder {
    stages: &[
        &unroll::STAGE,
        &merge_transfers::STAGE,
        &split_buffers::STAGE,
        &forward_loads::STAGE,
        &dead_code::STAGE,
        // The schedule depends on who issues each transfer.
        &assign_dge::STAGE,
        &preschedule::STAGE,
        &allocate_psum::STAGE,
        &allocate_sbuf::STAGE,
        // Again, for the spills.
        &assign_dge::STAGE,
        &rotate::STAGE,
        &schedule::STAGE,
        &allocate_hbm::STAGE,
    ],
    loops: Loops::Unrolled,
    strategy: Strategy::Coloring,
};

static KEPT_LOOPS: Builder = Builder {
    stages: &[
        &unroll::STAGE,
        &merge_transfers::STAGE,
        &split_buffers::STAGE,
        &forward_loads::STAGE,
        &dead_code::STAGE,
        &assign_dge::STAGE,
        &preschedule::STAGE,
        &rotate::STAGE,
        &allocate_psum::STAGE,
        &allocate_sbuf::STAGE,
        &assign_dge::STAGE,
        &schedule::STAGE,
        &allocate_hbm::STAGE,
    ],
    loops: Loops::KeptAndDoubled,
    strategy: Strategy::LoopColoring,
};

/// For programs that come partly placed. Nothing is reordered until every buffer has its address.
static IN_PLACE: Builder = Builder {
    stages: &[
        &unroll::STAGE,
        &check_in_place::STAGE,
        &merge_transfers::STAGE,
        &split_buffers::STAGE,
        &forward_loads::STAGE,
        &dead_code::STAGE,
        &rotate::STAGE,
        &allocate_psum::STAGE,
        &allocate_sbuf::STAGE,
        &assign_dge::STAGE,
        &schedule::STAGE,
        &allocate_hbm::STAGE,
    ],
    loops: Loops::Unrolled,
    strategy: Strategy::PerSpace,
};

static QUICK_LOOPS: Builder = Builder {
    stages: &[
        &unroll::STAGE,
        &split_buffers::STAGE,
        &rotate::STAGE,
        &allocate_psum::STAGE,
        &allocate_sbuf::STAGE,
        &assign_dge::STAGE,
        &schedule::STAGE,
        &allocate_hbm::STAGE,
    ],
    loops: Loops::Kept,
    strategy: Strategy::LinearScan,
};

impl Builder {
    pub fn at(level: BackendLevel) -> &'static Self {
        match level {
            BackendLevel::InOrder => &PLAIN,
            BackendLevel::Primary1 | BackendLevel::Primary2 | BackendLevel::Primary3 => &PRIMARY,
            BackendLevel::Loops => &KEPT_LOOPS,
            BackendLevel::PerSpace => &IN_PLACE,
            BackendLevel::PlainLoops => &QUICK_LOOPS,
        }
    }

    /// `settings`, with this builder's way to unroll, and its own allocator unless `allocator` is linear scan.
    pub fn adjust(&self, settings: Settings, allocator: Allocator) -> Settings {
        let strategy = if allocator == Allocator::LinearScan { Strategy::LinearScan } else { self.strategy };
        Settings { unrolling: Unrolling { loops: self.loops, ..settings.unrolling }, strategy, ..settings }
    }
}

fn run(module: Op<'_>, options: &Options) -> Result<()> {
    let level = options.get(&OPTLEVEL)?;
    let (builder, allocator) = (Builder::at(level), level.only_allocator().unwrap_or(options.get(&ALLOCATOR)?));
    let mut settings = builder.adjust(Settings::new(module, options)?, allocator);
    settings.unrolling.keeps_layers = options.get(&MODULAR)?;
    settings.verify = options.get(&VERIFY)?;
    let mut stages = builder.stages.to_vec();
    if options.get(&KEEP_TRANSFERS)? {
        stages.retain(|stage| ![merge_transfers::STAGE.name, forward_loads::STAGE.name].contains(&stage.name));
    }
    if options.get(&DRY_RUN)? {
        let sharing = settings.unrolling.shares_kernels().then(|| share_kernels::PASS.name());
        let names: Vec<&str> = sharing.into_iter().chain(stages.iter().map(|stage| stage.name)).collect();
        eprintln!("passes: {}\nallocator: {}", names.join(", "), settings.strategy);
        return Ok(());
    }
    if !options.get(&TO_NEURON)? {
        return stage::run_on_module(module, &stages, &settings);
    }
    let (built, locations) = stage::read_and_build(module, &stages, &settings)?;
    floe_neuron_passes::write_as_neuron(module, built, &locations)
}
