//! The flags of neuronx-cc that mean nothing to Floe. Each is accepted, with a note that gives the reason.

use super::{Flag, Meaning, Setting};

type Names = &'static [&'static str];

const SWITCH: Names = &[];
const VALUE: Names = &["VALUE"];
const SWITCH_OR_VALUE: Names = &["[VALUE]"];

const ONE_DEVICE: &str = "Floe compiles for one device, with no collectives";
const NO_NEFF: &str = "Floe writes its own executable, not a NEFF";
const NO_SUCH_PASS: &str = "Floe has no such step";
const OWN_PASSES: &str = "Floe's passes are its own: `floe explain` prints them, and the opt tools run them";
const DUMPS: &str = "--emit writes the program at any level";
const VERIFIES: &str = "Floe always verifies the input and the result";
const CHECKS: &str = "--verify simulates and checks the result";
const MODULAR: &str = "--layer-unroll-factor alone controls the modular flow";
const EXACT_INTEGERS: &str = "integers are always exact, at every width";
const ACCUMULATES: &str = "matmuls always accumulate in fp32";
const OUTPUTS_AT_END: &str = "a run's outputs are all ready when it ends";
const OWN_ORDER: &str = "the scheduler orders transfers by their latency";
const WRAPPER: &str = "it belongs to the framework's wrapper";

const fn inert(names: Names, values: Names, why: &'static str) -> Flag {
    Flag { names, short: None, values, help: why, meaning: Meaning::Inert(Setting::Inert) }
}

const fn in_tensorizer(names: Names, values: Names, why: &'static str) -> Flag {
    Flag { meaning: Meaning::Inert(Setting::InertInTensorizer), ..inert(names, values, why) }
}

pub const DRIVER: &[Flag] = &[
    inert(&["model-type"], VALUE, "Floe compiles every kind of model in the same way"),
    inert(&["pipeline"], VALUE, "Floe has no jobs to choose among; --emit stops it early"),
    inert(&["scheduler"], VALUE, "walrus's level chooses the scheduler, and --loops-in-backend keeps loops"),
    inert(&["policy"], VALUE, "walrus's level chooses the scheduler"),
    inert(&["native-int64"], VALUE, EXACT_INTEGERS),
    inert(&["implicit-integer-downcast"], VALUE, EXACT_INTEGERS),
    inert(&["enable-mixed-precision-accumulation"], SWITCH, ACCUMULATES),
    inert(&["disable-mixed-precision-accumulation"], SWITCH, ACCUMULATES),
    inert(&["enable-saturate-infinity"], SWITCH, "Floe never clamps an infinity"),
    inert(&["enable-fast-context-switch"], SWITCH, NO_NEFF),
    inert(&["enable-fast-loading-neuron-binaries"], SWITCH, NO_NEFF),
    inert(&["enable-internal-neff-wrapper"], SWITCH, NO_NEFF),
    inert(&["hbm-scratchpad-page-size"], VALUE, "Floe does not divide HBM into pages"),
    inert(&["internal-dram-page-size"], VALUE, "Floe does not divide HBM into pages"),
    inert(&["num-parallel-jobs"], VALUE, "Floe uses every processor that it is allowed"),
    inert(&["internal-compiler-debug-mode"], VALUE, DUMPS),
    inert(&["internal-disable-birverifier-validation"], SWITCH, VERIFIES),
    inert(&["internal-disable-layer-det"], SWITCH, MODULAR),
    inert(&["internal-force-all-uniq"], SWITCH, MODULAR),
    inert(&["meta-module"], SWITCH_OR_VALUE, MODULAR),
    inert(&["internal-hlo-remat"], SWITCH, NO_SUCH_PASS),
    inert(&["no-internal-hlo-remat"], SWITCH, NO_SUCH_PASS),
    inert(&["internal-disable-fma-on-ios"], SWITCH, NO_SUCH_PASS),
    inert(&["enable-experimental-tensorized-scheduler"], SWITCH, NO_SUCH_PASS),
    inert(&["query-compute-placement"], SWITCH_OR_VALUE, "`floe profile` says which engine did what"),
    inert(&["internal-skip-backend-allocation-opt-nki"], SWITCH, "an address that a kernel gives is always kept"),
    inert(&["internal-dma-order-constraints"], VALUE, OWN_ORDER),
    inert(
        &["internal-bir-enable-sb-allocation"],
        SWITCH,
        "walrus's level and --allocator choose how SBUF is allocated",
    ),
    inert(&["enable-output-completion-notifications"], SWITCH, OUTPUTS_AT_END),
    inert(&["enable-scalar-dge-vectorization"], SWITCH, NO_SUCH_PASS),
    inert(&["cache_dir"], VALUE, WRAPPER),
    inert(&["retry_failed_compilation"], SWITCH, WRAPPER),
    inert(&["no_cache"], SWITCH, WRAPPER),
    inert(&["log_level"], VALUE, WRAPPER),
    inert(&["compile_workdir"], VALUE, WRAPPER),
    inert(&["dump"], VALUE, WRAPPER),
];

pub const HLO: &[Flag] = &[
    inert(&["verify-hlo"], SWITCH_OR_VALUE, VERIFIES),
    inert(&["partition"], SWITCH, MODULAR),
    inert(&["modular-flow-mac-threshold"], VALUE, MODULAR),
    inert(&["modular-flow-mac-target"], VALUE, MODULAR),
    inert(&["layers-per-module"], VALUE, MODULAR),
    inert(&["recursive-layer-det"], SWITCH_OR_VALUE, MODULAR),
    inert(&["enable-annotate-fsdp-cc"], SWITCH_OR_VALUE, ONE_DEVICE),
    inert(&["remat-rope"], SWITCH, NO_SUCH_PASS),
    inert(&["experimental-unsafe-fp8e4m3fn-as-fp8e4m3"], SWITCH, "f8E4M3FN is always converted exactly"),
];

pub const TENSORIZER: &[Flag] = &[
    in_tensorizer(&["enable-ccop-compute-overlap"], SWITCH, ONE_DEVICE),
    in_tensorizer(&["cc-pipeline-tiling-factor"], VALUE, ONE_DEVICE),
    in_tensorizer(&["enable-hoist-fsdp-collectives"], SWITCH, ONE_DEVICE),
    in_tensorizer(&["distribution-type-llm-training"], SWITCH, ONE_DEVICE),
    in_tensorizer(&["vectorize-strided-dma"], SWITCH, NO_SUCH_PASS),
    in_tensorizer(&["enable-scalar-dge-vectorization"], SWITCH, NO_SUCH_PASS),
    in_tensorizer(&["enable-dmacopy-transpose"], SWITCH, NO_SUCH_PASS),
    in_tensorizer(&["skip-pass"], VALUE, OWN_PASSES),
    in_tensorizer(&["print-nki"], SWITCH, DUMPS),
    in_tensorizer(&["dump-nki"], SWITCH, DUMPS),
    in_tensorizer(&["dump-after"], VALUE, DUMPS),
];

pub const BACKEND: &[Flag] = &[
    inert(&["enable-verifier"], SWITCH_OR_VALUE, VERIFIES),
    inert(&["enable-birsim"], SWITCH_OR_VALUE, CHECKS),
    inert(&["enable-birsim-at-end"], SWITCH_OR_VALUE, CHECKS),
    inert(&["enable-data-race-checker"], SWITCH_OR_VALUE, CHECKS),
    inert(&["print-format"], VALUE, DUMPS),
    inert(&["print-after"], VALUE, DUMPS),
    inert(&["policy"], VALUE, "walrus's level chooses the scheduler"),
    inert(&["pass"], VALUE, OWN_PASSES),
    inert(&["skip-pass"], VALUE, OWN_PASSES),
    inert(&["start-pass"], VALUE, OWN_PASSES),
    inert(&["num-semaphores-per-queue"], VALUE, "semaphores are assigned as they are needed"),
    inert(&["enable-output-completion-notifications"], SWITCH_OR_VALUE, OUTPUTS_AT_END),
    inert(&["dma-order-constraint-file"], VALUE, OWN_ORDER),
    inert(&["enable_partitioner"], SWITCH_OR_VALUE, MODULAR),
    inert(&["enable-call-graph"], SWITCH_OR_VALUE, MODULAR),
];
