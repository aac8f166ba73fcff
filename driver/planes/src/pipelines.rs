//! The passes of each stage, and the options that a plan gives them.

use floe_options::{Builder, Configured};

use self::Pass::*;
use crate::{Level, Mode, Plan, Stage};

/// A pass of a stage. All but `Plain` take options from the plan, or are left out by it.
#[derive(Clone, Copy)]
enum Pass {
    Plain(&'static str),
    RecordDonations,
    OutlineLayers,
    AutoCast,
    LowerHlo,
    Tritium,
    /// One that decides whether two cores share a nest.
    Sharding(&'static str),
    Block,
    Select,
    OutlineRepeats,
    SplitCores,
    /// One that has nothing to do on one device.
    AcrossDevices(&'static str),
    CheckGroups,
}

const HLO: &[Pass] = &[
    Plain("hlo-list-constants"),
    Plain("hlo-choose-platform"),
    Plain("hlo-check"),
    Plain("hlo-number-devices"),
    Plain("hlo-record-names"),
    Plain("hlo-name-ops"),
    RecordDonations,
    OutlineLayers,
    Plain("hlo-expand-calls"),
    Plain("hlo-order-host-calls"),
    Plain("hlo-assign-levels"),
    Plain("inline"),
    Plain("symbol-dce"),
    Plain("hlo-flatten-tuples"),
    Plain("hlo-expand-collectives"),
    Plain("hlo-find-erfc"),
    Plain("hlo-apply-algorithms"),
    AutoCast,
    Plain("hlo-least-work"),
    Plain("hlo-emulate-small-floats"),
    Plain("hlo-decompose"),
    Plain("hlo-split-complex"),
    Plain("hlo-emulate-e4m3fn"),
    Plain("hlo-emulate-nibbles"),
    // Decomposing leaves dead ops and moves that cancel.
    Plain("canonicalize"),
];

// The reference executor leaves these out, and so can judge them.
const HLO_OPTIMISATION: &[Pass] = &[
    Plain("hlo-scan-recurrences"),
    Plain("hlo-unroll-loops"),
    Plain("hlo-simplify"),
    Plain("hlo-find-slopes"),
    Plain("canonicalize"),
    AcrossDevices("hlo-scatter-reductions"),
    AcrossDevices("hlo-shard-rows"),
    Plain("hlo-narrow-integers"),
    Plain("hlo-split-products"),
    Plain("hlo-split-words"),
    Plain("canonicalize"),
];

// The reference executor runs what this makes, so nothing here may change the program's numerics.
const HLO_TO_PENGUIN: &[Pass] = &[LowerHlo];

// This list and the next hold function passes, which `floe-by-opt-level` runs or skips.
const MIDDLE_END: &[Pass] = &[
    Plain("penguin-expand-sorts"),
    Plain("penguin-decompose"),
    Plain("penguin-widen-scatters"),
    Plain("penguin-fuse-elementwise"),
    Plain("penguin-pack-sums"),
    Plain("penguin-recompute"),
    Plain("penguin-fuse-rows"),
    Tritium,
    Plain("penguin-layout"),
    Plain("penguin-share-padding"),
    Plain("penguin-fill-lanes"),
    Plain("penguin-merge-nests"),
    Plain("penguin-save-statistics"),
    Plain("penguin-reduce-in-parts"),
    Sharding("penguin-shard-reductions"),
    Plain("penguin-hoist-chains"),
    AcrossDevices("penguin-schedule-collectives"),
];

const LOOP_LEVEL: &[Pass] = &[Block];

const TILING: &[Pass] = &[Plain("penguin-widen-scatters"), Sharding("penguin-tile")];

const SELECTION: &[Pass] =
    &[Plain("penguin-to-loops"), Select, Plain("walrus-assign-slots"), Plain("penguin-link-kernels")];

// These passes see the whole module, so each skips the functions at `skip_allocators` itself.
const ALLOCATORS: &[Pass] = &[Plain("walrus-split-instructions"), Plain("walrus-allocate-stack")];

const PEEPHOLE: &[Pass] = &[Plain("walrus-peephole"), AcrossDevices("walrus-cut-collectives")];

// The builder's passes follow.
const BEFORE_BUILDER: &[Pass] = &[CheckGroups, OutlineRepeats, SplitCores];

const WALRUS_TO_NEURON: &[Pass] = &[Plain("walrus-to-neuron")];

impl Plan {
    /// The pipeline that takes a module from the level `from` down to `to`, as `--pass-pipeline` accepts it.
    ///
    /// It gives the same IR as [`Self::unfused_pipeline`], but runs the builder and `walrus-to-neuron` as one pass.
    /// A large model has millions of walrus ops between those, which are then never made.
    pub fn pipeline(&self, from: Level, to: Level) -> String {
        self.pipeline_of(from, to, |stage| match stage {
            Stage::BackEnd => self.list(BEFORE_BUILDER),
            Stage::WalrusToNeuron => self.builder().fused_to_neuron(),
            _ => self.passes(stage),
        })
    }

    /// The passes of each stage from the level `from` down to `to`, one by one.
    pub fn unfused_pipeline(&self, from: Level, to: Level) -> String {
        self.pipeline_of(from, to, |stage| self.passes(stage))
    }

    /// The pipeline that lowers HLO to penguin, and optimises nothing.
    pub fn reference_pipeline(&self, from: Level) -> String {
        let for_scalar_programs = |&pass: &Pass| {
            let mut configured = self.configure(pass)?;
            if matches!(pass, AutoCast) {
                configured.switch("emulate-tf32", true);
            }
            Some(configured.to_string())
        };
        self.pipeline_of(from, Level::Penguin, |stage| match stage {
            Stage::Hlo => join(HLO.iter().filter_map(for_scalar_programs)),
            Stage::HloOptimisation => String::new(),
            _ => self.passes(stage),
        })
    }

    /// The pipeline that takes a module at the walrus level to the form that is written as NKI.
    pub fn nki_pipeline(&self) -> String {
        let mut split = self.configure(SplitCores);
        split.iter_mut().for_each(|split| split.switch("lockstep", true));
        format!("builtin.module({})", join(split.map(|split| split.to_string())))
    }

    fn pipeline_of(&self, from: Level, to: Level, passes_of: impl Fn(Stage) -> String) -> String {
        let mut passes = vec![self.set_target()];
        if self.tensorizer.mode == Mode::Eager {
            passes.push("func.func(floe-ignore-opt-level)".to_owned());
        }
        let stages = Stage::between(from, to).filter(|stage| stage.runs_in(self.tensorizer.mode));
        passes.extend(stages.map(passes_of));
        format!("builtin.module({})", join(passes))
    }

    fn builder(&self) -> Builder {
        Builder {
            level: self.backend.level,
            allocator: self.backend.allocator,
            is_modular: self.driver.layers_per_module.is_some(),
            keeps_transfers: self.backend.keeps_transfers,
            verifies: self.verify.is_some(),
            instruction_limit: self.backend.instruction_limit,
        }
    }

    /// The pass that records the target, its cores, the devices and the DGE levels on the module.
    pub fn set_target(&self) -> String {
        let cores = if self.target.max_cores > 1 { format!(" cores={}", self.cores) } else { String::new() };
        let devices = self.devices.map(|devices| format!(" devices={devices}")).unwrap_or_default();
        format!("floe-set-target{{target={}{cores}{devices} dge-levels={}}}", self.target.name, self.driver.dge_levels)
    }

    /// A stage's passes, with commas between them.
    pub fn passes(&self, stage: Stage) -> String {
        let list = |passes: &[Pass]| self.list(passes);
        let on_functions = |passes: &[Pass]| match (list(passes), stage.skipped_from()) {
            (passes, _) if passes.is_empty() => passes,
            (passes, Some(level)) => {
                format!("func.func(floe-by-opt-level{{skipped-from={level} passes={{{passes}}}}})")
            }
            (passes, None) => format!("func.func({passes})"),
        };
        match stage {
            Stage::Hlo => list(HLO),
            Stage::HloOptimisation => list(HLO_OPTIMISATION),
            Stage::HloToPenguin => list(HLO_TO_PENGUIN),
            Stage::MiddleEnd => on_functions(MIDDLE_END),
            Stage::LoopLevel => on_functions(LOOP_LEVEL),
            Stage::Selection => format!("func.func({}),{}", list(TILING), list(SELECTION)),
            Stage::Allocators => list(ALLOCATORS),
            Stage::Peephole => list(PEEPHOLE),
            Stage::BackEnd => join([list(BEFORE_BUILDER), self.builder().pipeline()]),
            Stage::WalrusToNeuron => list(WALRUS_TO_NEURON),
        }
    }

    fn list(&self, passes: &[Pass]) -> String {
        join(passes.iter().filter_map(|&pass| Some(self.configure(pass)?.to_string())))
    }

    /// `pass` with its options, unless the plan leaves it out.
    fn configure(&self, pass: Pass) -> Option<Configured> {
        let mut configured;
        match pass {
            Plain(name) => configured = Configured::new(name),
            RecordDonations if self.is_for_nki => return None,
            RecordDonations => configured = Configured::new("hlo-record-donations"),
            OutlineLayers => {
                configured = Configured::new("hlo-outline-layers");
                configured.set("factor", self.driver.layers_per_module?);
            }
            AutoCast => {
                let cast = self.auto_cast?;
                configured = Configured::new("hlo-auto-cast");
                configured.set("mode", cast.scope);
                configured.set("type", cast.to);
            }
            LowerHlo => {
                configured = Configured::new("hlo-to-penguin");
                configured.switch("fast-math", true);
            }
            Tritium => {
                configured = Configured::new("penguin-tritium");
                configured.option("plan", self.tensorizer.tritium?.choice, 0);
            }
            Sharding(name) => {
                configured = Configured::new(name);
                configured.switch("always-shard", self.tensorizer.always_shards);
            }
            Block => {
                configured = self.configure(Sharding("penguin-block"))?;
                configured.switch("for-nki", self.is_for_nki);
            }
            Select => {
                configured = Configured::new("penguin-select");
                configured.switch("cache", self.tensorizer.mode.initialises_global_state());
            }
            AcrossDevices(_) | CheckGroups if !self.has_several_devices() => return None,
            AcrossDevices(name) => configured = Configured::new(name),
            CheckGroups => {
                configured = Configured::new("walrus-check-groups");
                configured.option("instance", self.instance.name, self.target.fabric.instances[0].name);
            }
            OutlineRepeats => {
                configured = Configured::new("walrus-outline-repeats");
                match self.driver.layers_per_module {
                    Some(factor) => configured.set("factor", factor),
                    None if self.builder().shares_repeats() => {}
                    None => return None,
                }
            }
            SplitCores if self.cores == 1 => return None,
            SplitCores => configured = Configured::new("walrus-split-cores"),
        }
        Some(configured)
    }
}

/// One pipeline from several, of which some may be empty.
fn join(pipelines: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<String> = pipelines.into_iter().filter(|passes| !passes.is_empty()).collect();
    parts.join(",")
}
