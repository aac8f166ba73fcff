//! The flags that mean something, under neuronx-cc's names.

use std::str::FromStr;

use floe_isa::Target;

use super::{Flag, Meaning, Setting, inert, value};
use crate::{Allocator, BackendLevel, Tolerance};

/// The flags of the command line itself, in groups.
pub const DRIVER: &[&[Flag]] = &[MACHINE, PRECISION, PLANE_1, PLANE_2, TRITIUM, PLANE_4, inert::DRIVER];
pub const HEADINGS: [&str; DRIVER.len()] = [
    "Target",
    "Precision and checks",
    "Plane 1, the user's level",
    "Plane 2, the tensorizer's mode",
    "TritiumFusion",
    "Plane 4, the back end",
    "Ignored",
];

/// The options of `--internal-backend-options`, and of `walrus-opt`.
pub const BACKEND: &[&[Flag]] = &[WALRUS, inert::BACKEND];

type Names = &'static [&'static str];

const fn flag(names: Names, values: Names, help: &'static str, read: fn(&[&str]) -> Result<Setting, String>) -> Flag {
    Flag { names, short: None, values, help, meaning: Meaning::Sets(read) }
}

const fn options(names: Names, help: &'static str, tables: &'static [&'static [Flag]]) -> Flag {
    Flag { names, short: None, values: &["OPTIONS"], help, meaning: Meaning::Holds(tables) }
}

#[rustfmt::skip]
const MACHINE: &[Flag] = &[
    flag(&["target"], &["CHIP"],
        "trn1 (also trn1n, inf2) or trn2 (also trn2n) [default: the one that the model names, or trn1]",
        target),
    flag(&["lnc", "logical-nc-config", "internal-num-neuroncores-per-sengine"], &["CORES"],
        "How many NeuronCores run the program [default: 1 on trn1, 2 on trn2]",
        cores),
    flag(&["devices"], &["COUNT"],
        "How many devices run the program together [default: the model's replicas times its partitions]",
        |values| value(values[0]).map(Setting::Devices)),
    flag(&["framework"], &["NAME"],
        "XLA, the only one",
        |values| values[0].eq_ignore_ascii_case("XLA").then_some(Setting::Nothing).ok_or("it must be XLA".to_owned())),
];

#[rustfmt::skip]
const PRECISION: &[Flag] = &[
    flag(&["auto-cast"], &["SCOPE"],
        "Narrow fp32: none, matmult (matmuls and convolutions) or all [default: none]",
        |values| match values[0] {
            "none" => Ok(Setting::CastScope(None)),
            scope => value(scope).map(Some).map(Setting::CastScope).map_err(|why| format!("{why}, none")),
        }),
    flag(&["auto-cast-type"], &["TYPE"],
        "What to narrow it to: bf16, fp16, tf32 or fp8_e4m3 [default: bf16]",
        |values| value(values[0]).map(Setting::CastType)),
    flag(&["verify"], &["[static]"],
        "Check the schedule, the addresses and the semaphores. Unless `static`, compare the simulated result with the \
         reference executor's too",
        |values| value(values[0]).map(Setting::Verify)),
];

#[rustfmt::skip]
const PLANE_1: &[Flag] = &[
    Flag {
        short: Some('O'),
        ..flag(&["optlevel"], &["LEVEL"],
            "0 turns DGE off. 1 equals 2. 3 is 2 without the modular flow [default: 2]",
            |values| value(values[0]).map(Setting::UserLevel))
    },
    flag(&["enable-dge", "enable-internal-io-dge"], &[],
        "Let the chip generate DMA descriptors while the program runs [default]",
        |_| Ok(Setting::Dge(true))),
    flag(&["disable-dge", "disable-internal-io-dge"], &[],
        "Use static descriptors only",
        |_| Ok(Setting::Dge(false))),
    flag(&["internal-enable-dge-levels"], &["LEVELS"],
        "Add to the target's DGE levels",
        |values| value(values[0]).map(Setting::AddDgeLevels)),
    flag(&["internal-disable-dge-levels"], &["LEVELS"],
        "Remove from the target's DGE levels",
        |values| value(values[0]).map(Setting::RemoveDgeLevels)),
    flag(&["layer-unroll-factor"], &["LAYERS"],
        "Compile repeated layers once, in groups of this many. 0 compiles the model whole [default: 0]",
        |values| count(values).map(Setting::LayerUnrollFactor)),
    flag(&["distribution-strategy"], &["STRATEGY"],
        "generic, llm-training or fsdp, which makes the default --layer-unroll-factor 4",
        |values| value(values[0]).map(Setting::Strategy)),
    options(&["internal-hlo2tensorizer-options"],
        "Accepted for neuronx-cc's sake",
        &[inert::HLO]),
];

#[rustfmt::skip]
const PLANE_2: &[Flag] = &[
    flag(&["internal-tensorizer-opt-level"], &["MODE"],
        "nki, codegen_only or eager. Anything else is the default set of stages",
        |values| Ok(Setting::Mode(values[0].to_owned()))),
    flag(&["tolerance"], &["PERCENT", "ABSOLUTE"],
        "What each element may differ by when the nki mode or --verify compares the result",
        tolerance),
    flag(&["internal-disable-birsim-validation"], &[],
        "Do not validate in the nki mode",
        |_| Ok(Setting::NoValidation)),
    flag(&["internal-always-shard"], &[],
        "Split every kernel that can be split between two cores, however small. It is for testing",
        |_| Ok(Setting::AlwaysShard)),
    options(&["tensorizer-options"],
        "A string of TritiumFusion's flags",
        &[TRITIUM, inert::TENSORIZER]),
];

#[rustfmt::skip]
const TRITIUM: &[Flag] = &[
    flag(&["enable-tritium-loopfusion"], &[],
        "Fuse producers and consumers into a matmul's loops [default]",
        |_| Ok(Setting::Tritium(true))),
    flag(&["no-enable-tritium-loopfusion"], &[],
        "Do not",
        |_| Ok(Setting::Tritium(false))),
    flag(&["internal-autotune"], &[],
        "Search its plans by simulated latency",
        |_| Ok(Setting::Autotune)),
    flag(&["internal-autotune-tritium-use-more-tripcounts"], &[],
        "Widen that search",
        |_| Ok(Setting::WiderAutotune)),
];

#[rustfmt::skip]
const PLANE_4: &[Flag] = &[
    options(&["internal-backend-options"],
        "A string of walrus's flags: --optlevel 0|1|2|3|6|8, --allocator coloring|lsa, --loops-in-backend, \
         --smt-allocation, --keep-transfers",
        BACKEND),
    ALLOCATOR,
    flag(&["internal-smt-allocation"], &[],
        "The same as walrus's --smt-allocation",
        |_| Ok(Setting::SmtAllocation)),
    flag(&["internal-max-instruction-limit"], &["COUNT"],
        "Raise or lower the limit on unrolled instructions",
        |values| count(values).map(Setting::InstructionLimit)),
];

#[rustfmt::skip]
const ALLOCATOR: Flag = flag(&["allocator"], &["NAME"],
    "coloring or lsa (linear scan) [default: coloring]",
    |values| match value(values[0]) {
        Ok(Allocator::FirstFit) | Err(_) => Err("it must be coloring or lsa".to_owned()),
        Ok(allocator) => Ok(Setting::Allocator(allocator)),
    });

#[rustfmt::skip]
pub const WALRUS: &[Flag] = &[
    flag(&["optlevel"], &["LEVEL"],
        "The builder: 0 in program order, 1 to 3 the primary one, 6 and 8 keep loops [default: 2]",
        |values| match value(values[0]) {
            Ok(BackendLevel::PerSpace) => Err("--smt-allocation is the only way to level 7".to_owned()),
            Ok(level) => Ok(Setting::BackendLevel(level)),
            Err(_) => Err("walrus's level must be one of 0, 1, 2, 3, 6, 8".to_owned()),
        }),
    ALLOCATOR,
    flag(&["loops-in-backend"], &[],
        "Keep loops in the executable: level 2 becomes 6, and any other 8",
        |_| Ok(Setting::LoopsInBackend)),
    flag(&["smt-allocation"], &[],
        "Level 7: colour each memory space on its own, and check placements after unrolling",
        |_| Ok(Setting::SmtAllocation)),
    flag(&["keep-transfers"], &[],
        "Leave every DMA as it is written: merge none, and drop no load whose data is still in SBUF",
        |_| Ok(Setting::KeepTransfers)),
    flag(&["vnc-nc-per-sengine"], &["CORES"],
        "How many NeuronCores run the program",
        cores),
    flag(&["dge-levels"], &["LEVELS"],
        "Replace the module's DGE levels",
        |values| value(values[0]).map(Setting::OnlyDgeLevels)),
    flag(&["birsim-output-tolerance"], &["PERCENT,ABSOLUTE"],
        "The same as the driver's --tolerance",
        |values| tolerance(&values[0].split(',').collect::<Vec<_>>())),
];

fn count<T: FromStr>(values: &[&str]) -> Result<T, String> {
    values[0].parse().map_err(|_| "it must be a whole number, 0 or more".to_owned())
}

fn target(values: &[&str]) -> Result<Setting, String> {
    let target: &Target = value(values[0]).map_err(|why| format!("Floe has no such target: {why}"))?;
    Ok(Setting::Target(target, target.fabric.instance_of(values[0])))
}

fn cores(values: &[&str]) -> Result<Setting, String> {
    let count = value(values[0]).ok().filter(|count| (1..=Target::MOST_CORES).contains(count));
    count.map(Setting::Cores).ok_or(format!("a logical core has 1 or {} cores", Target::MOST_CORES))
}

fn tolerance(values: &[&str]) -> Result<Setting, String> {
    let bound = |text: &&str| text.parse().ok().filter(|bound: &f64| bound.is_finite() && *bound >= 0.0);
    match values.iter().map(bound).collect::<Vec<_>>()[..] {
        [Some(percent), Some(absolute)] => Ok(Setting::Tolerance(Tolerance { percent, absolute })),
        _ => Err("it must be two numbers, neither negative".to_owned()),
    }
}
