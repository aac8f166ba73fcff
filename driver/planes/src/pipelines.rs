//! The passes of each stage, and the options that a plan gives them.

use floe_options::Builder;

use crate::{Level, Mode, Plan, Stage};

#[rustfmt::skip]
const HLO: &[&str] = &[
    "hlo-check",
    "hlo-name-ops",
    "hlo-outline-layers",
    "hlo-expand-calls",
    "hlo-assign-levels",
    "inline",
    "symbol-dce",
    "hlo-flatten-tuples",
    "hlo-find-erfc",
    "hlo-auto-cast",
    "hlo-decompose",
    "hlo-split-complex",
    "hlo-emulate-e4m3fn",
    // Decomposing leaves dead ops and moves that cancel.
    "canonicalize",
];

// The reference executor runs what this makes, so nothing here may change the program's numerics.
const HLO_TO_PENGUIN: &[&str] = &["hlo-to-penguin"];

// This list and the next hold function passes, which `floe-by-opt-level` runs or skips.
const MIDDLE_END: &[&str] = &[
    "penguin-decompose",
    "penguin-widen-scatters",
    "penguin-fuse-elementwise",
    "penguin-fuse-rows",
    "penguin-tritium",
    "penguin-layout",
    "penguin-shard-reductions",
];

const LOOP_LEVEL: &[&str] = &["penguin-block"];

const TILING: &[&str] = &["penguin-widen-scatters", "penguin-tile"];

const SELECTION: &[&str] = &["penguin-to-loops", "penguin-select", "walrus-assign-slots"];

// These passes see the whole module, so each skips the functions at `skip_allocators` itself.
const ALLOCATORS: &[&str] = &["walrus-split-instructions", "walrus-allocate-stack"];

const PEEPHOLE: &[&str] = &["walrus-peephole"];

// The builder's passes follow.
const BEFORE_BUILDER: &[&str] = &["walrus-split-cores"];

const WALRUS_TO_NEURON: &[&str] = &["walrus-to-neuron"];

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

    /// The pass that records the target, its cores and the DGE levels on the module.
    pub fn set_target(&self) -> String {
        let cores = if self.target.max_cores > 1 { format!(" cores={}", self.cores) } else { String::new() };
        format!("floe-set-target{{target={}{cores} dge-levels={}}}", self.target.name, self.driver.dge_levels)
    }

    /// A stage's passes, with commas between them.
    pub fn passes(&self, stage: Stage) -> String {
        let list = |passes: &[&str]| self.list(passes);
        let on_functions = |passes: &[&str]| match (list(passes), stage.skipped_from()) {
            (passes, _) if passes.is_empty() => passes,
            (passes, Some(level)) => {
                format!("func.func(floe-by-opt-level{{skipped-from={level} passes={{{passes}}}}})")
            }
            (passes, None) => format!("func.func({passes})"),
        };
        match stage {
            Stage::Hlo => list(HLO),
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

    fn list(&self, passes: &[&str]) -> String {
        join(passes.iter().filter_map(|pass| self.configure(pass)))
    }

    /// `pass` with the options that are not its defaults, unless the plan leaves it out.
    fn configure(&self, pass: &str) -> Option<String> {
        let Self { auto_cast, driver, tensorizer, .. } = self;
        let options: Vec<Option<String>> = match pass {
            "hlo-auto-cast" => vec![Some(auto_cast.map(|cast| format!("mode={} type={}", cast.scope, cast.to))?)],
            "hlo-outline-layers" => vec![Some(format!("factor={}", driver.layers_per_module?))],
            "hlo-to-penguin" => vec![Some("fast-math".to_owned())],
            "penguin-tritium" => {
                let choice = tensorizer.tritium?.choice;
                vec![(choice > 0).then(|| format!("plan={choice}"))]
            }
            "penguin-shard-reductions" | "penguin-block" | "penguin-tile" => {
                vec![tensorizer.always_shards.then(|| "always-shard".to_owned())]
            }
            "penguin-select" => vec![tensorizer.mode.initialises_global_state().then(|| "cache".to_owned())],
            "walrus-split-cores" if self.cores == 1 => return None,
            _ => Vec::new(),
        };
        let options: Vec<String> = options.into_iter().flatten().collect();
        Some(if options.is_empty() { pass.to_owned() } else { format!("{pass}{{{}}}", options.join(" ")) })
    }
}

/// One pipeline from several, of which some may be empty.
fn join(pipelines: impl IntoIterator<Item = String>) -> String {
    let parts: Vec<String> = pipelines.into_iter().filter(|passes| !passes.is_empty()).collect();
    parts.join(",")
}
