//! What command lines resolve to. `test/tools/explain` has the same through the `floe` command.

use std::ffi::OsString;

use floe_isa::target::TRN2;
use floe_planes::{
    Allocator, BackendLevel, DgeLevel, DgeLevels, Flags, Inherited, Level, Mode, Plan, RemarkKind, Resolution, Search,
    Stage, respell, take_walrus_flags,
};
use strum::VariantArray;

/// In a line, `+` is a space that does not end a word.
fn try_resolve(line: &str) -> Result<Resolution, String> {
    let words = line.split_whitespace().map(|word| word.replace('+', " "));
    Flags::from_words(words)?.resolve(Inherited::default())
}

fn resolve(line: &str) -> Resolution {
    try_resolve(line).unwrap_or_else(|refusal| panic!("`{line}` is refused: {refusal}"))
}

fn plan(line: &str) -> Plan {
    resolve(line).plan
}

fn backend(options: &str) -> String {
    format!("--internal-backend-options={}", options.replace(' ', "+"))
}

#[test]
fn dge_levels_are_added_then_removed_then_emptied() {
    for (line, levels) in [
        ("", "io,scalar_dynamic_offset,vector_dynamic_offsets"),
        ("--target trn2n", "io,scalar_dynamic_offset,vector_dynamic_offsets,spill_reload,dst_reduce,transpose"),
        ("--internal-disable-dge-levels io vector_dynamic_offsets", "scalar_dynamic_offset"),
        (
            "--internal-disable-dge-levels=io,transpose --internal-enable-dge-levels transpose io dst_reduce",
            "scalar_dynamic_offset,vector_dynamic_offsets,dst_reduce",
        ),
        ("--disable-dge --enable-dge", "io,scalar_dynamic_offset,vector_dynamic_offsets"),
        ("--enable-dge --disable-internal-io-dge", "none"),
        ("-O0 --enable-dge --internal-enable-dge-levels transpose", "none"),
    ] {
        assert_eq!(plan(line).driver.dge_levels.to_string(), levels, "{line}");
    }
}

#[test]
fn the_unroll_factor_yields_to_o3_and_fsdp_yields_to_both() {
    for (line, factor, used) in [
        ("", 0, false),
        ("--layer-unroll-factor 0", 0, true),
        ("--distribution-strategy fsdp", 4, true),
        ("--distribution-strategy fsdp --distribution-strategy generic", 0, false),
        ("--layer-unroll-factor 0 --distribution-strategy fsdp", 0, true),
        ("--distribution-strategy fsdp --layer-unroll-factor=2", 2, true),
        ("-O3 --distribution-strategy fsdp", 0, true),
        ("--optlevel=3 --layer-unroll-factor 2", 0, true),
        ("-O3 --layer-unroll-factor 2 -O 2", 2, true),
    ] {
        let Resolution { plan, layer_unroll_factor_used, .. } = resolve(line);
        let resolved = (plan.driver.layers_per_module.map_or(0, u32::from), layer_unroll_factor_used);
        assert_eq!(resolved, (factor, used), "{line}");
    }
}

#[test]
fn only_the_nki_mode_validates() {
    for (mode, more, expected, validates) in [
        ("nki", "", Mode::Nki, true),
        ("nki", "--internal-disable-birsim-validation", Mode::Nki, false),
        ("eager", "--tolerance 1 0", Mode::Eager, false),
        ("codegen_only", "", Mode::CodegenOnly, false),
        ("2", "", Mode::Default, false),
    ] {
        let tensorizer = plan(&format!("--internal-tensorizer-opt-level={mode} {more}")).tensorizer;
        assert_eq!((tensorizer.mode, tensorizer.validates), (expected, validates), "{mode} {more}");
    }
}

#[test]
fn tritium_switches_count_in_order_inside_and_outside_their_string() {
    let search = |line| plan(line).tensorizer.tritium.map(|tritium| tritium.search);
    assert_eq!(search("--enable-tritium-loopfusion --tensorizer-options --no-enable-tritium-loopfusion"), None);
    assert_eq!(search("--tensorizer-options=+--no-enable-tritium-loopfusion+ --enable-tritium-loopfusion"), Some(None));
    assert_eq!(search("--internal-autotune"), Some(Some(Search::Narrow)));
    assert_eq!(
        search("--tensorizer-options=--internal-autotune --internal-autotune-tritium-use-more-tripcounts"),
        Some(Some(Search::Wide))
    );
}

#[test]
fn kept_loops_come_before_smt_allocation_and_the_allocator_last() {
    use {Allocator::*, BackendLevel::*};
    for (options, level, allocator) in [
        ("", Primary2, Coloring),
        ("--optlevel 0", InOrder, FirstFit),
        ("--optlevel=3 --allocator=lsa", Primary3, LinearScan),
        ("--loops-in-backend", Loops, Coloring),
        ("--loops-in-backend --allocator lsa", Loops, LinearScan),
        ("--loops-in-backend --optlevel 6", PlainLoops, LinearScan),
        ("--optlevel 0 --loops-in-backend --allocator coloring", PlainLoops, LinearScan),
        ("--smt-allocation --loops-in-backend --optlevel 0 --allocator lsa", PerSpace, Coloring),
    ] {
        let resolved = plan(&backend(options)).backend;
        assert_eq!((resolved.level, resolved.allocator), (level, allocator), "{options}");
    }
}

#[test]
fn a_refusal_names_its_cause() {
    for (line, cause) in [
        ("-O4".to_owned(), "`-O4` is refused: it must be one of 0, 1, 2, 3"),
        ("-O02".to_owned(), "`-O02` is refused"),
        ("-O4 -O2".to_owned(), "`-O4` is refused"),
        ("--target trn3".to_owned(), "`--target trn3` is refused"),
        ("--framework TF".to_owned(), "it must be XLA"),
        ("-lnc 2".to_owned(), "a logical core of trn1 has only 1"),
        ("--lnc 0".to_owned(), "1 or 2 cores"),
        ("--layer-unroll-factor -1".to_owned(), "`--layer-unroll-factor -1` is refused"),
        ("--tolerance 1 nan".to_owned(), "two numbers"),
        ("--internal-enable-dge-levels gather".to_owned(), "`gather` is no DGE level"),
        ("--auto-cats all".to_owned(), "'--auto-cast'"),
        ("--tensorizer-options=--internal-autotun".to_owned(), "'--internal-autotune'"),
        (backend("--optlevel"), "in --internal-backend-options: '--optlevel <LEVEL>' needs a value"),
        (backend("--keep-transfers=yes"), "'--keep-transfers' takes no value"),
        ("--tolerance 1".to_owned(), "'--tolerance <PERCENT> <ABSOLUTE>' has the wrong number of values"),
        (backend("--optlevel 5"), "one of 0, 1, 2, 3, 6, 8"),
        (backend("--optlevel 7"), "--smt-allocation is the only way"),
        (backend("--allocator first_fit"), "coloring or lsa"),
        (backend("--smt-allocation") + " --distribution-strategy fsdp", "--layer-unroll-factor of 4"),
        (backend("--allocator lsa") + " --target trn2", "the lsa allocator compiles for one core"),
        (backend("--optlevel 0 --vnc-nc-per-sengine 2"), "level 0 compiles for one core"),
        (backend("--optlevel 1 --loops-in-backend") + " --target trn2 --lnc=2", "level 8 compiles for one core"),
    ] {
        let refusal = try_resolve(&line).expect_err(&line);
        assert!(refusal.contains(cause), "`{line}` gave: {refusal}");
    }
    assert_eq!(plan(&(backend("--optlevel 0 --smt-allocation") + " --target trn2")).cores, 2);
}

#[test]
fn a_flag_that_does_nothing_gets_one_remark_and_any_other_none() {
    use RemarkKind::*;
    for (line, expected) in [
        ("-O2 -O2 --target trn1 --framework XLA --auto-cast none --enable-dge".to_owned(), vec![]),
        ("-O0 -O2".to_owned(), vec![(NoEffect, "-O0")]),
        ("-O1".to_owned(), vec![(NoEffect, "-O1")]),
        ("-O3 --layer-unroll-factor 2".to_owned(), vec![(Advisory, "-O3"), (NoEffect, "--layer-unroll-factor 2")]),
        ("-O0 --enable-dge".to_owned(), vec![(NoEffect, "--enable-dge")]),
        ("--internal-enable-dge-levels io".to_owned(), vec![(NoEffect, "--internal-enable-dge-levels io")]),
        ("--auto-cast-type fp16".to_owned(), vec![(NoEffect, "--auto-cast-type fp16")]),
        ("--tolerance 1 2".to_owned(), vec![(NoEffect, "--tolerance 1 2")]),
        ("--internal-tensorizer-opt-level=2".to_owned(), vec![(NoEffect, "--internal-tensorizer-opt-level 2")]),
        ("--no-enable-tritium-loopfusion --internal-autotune".to_owned(), vec![(NoEffect, "--internal-autotune")]),
        ("--model-type transformer --model-type=generic".to_owned(), vec![(NoEffect, "--model-type")]),
        (backend("--optlevel 8 --allocator coloring"), vec![(Warning, "--allocator coloring")]),
        (backend("--optlevel 8 --allocator lsa"), vec![]),
        (backend("--optlevel 0 --keep-transfers"), vec![(NoEffect, "--keep-transfers")]),
        (
            "--internal-enable-dge-levels dynamic_size".to_owned(),
            vec![(NoEffect, "--internal-enable-dge-levels dynamic_size")],
        ),
        (backend("--smt-allocation --optlevel 3"), vec![(NoEffect, "--optlevel 3")]),
    ] {
        let remarks = resolve(&line).remarks;
        let remarks: Vec<_> = remarks.iter().map(|remark| (remark.kind, remark.flag.as_str())).collect();
        assert_eq!(remarks, expected, "{line}");
    }
}

#[test]
fn a_module_gives_defaults_that_flags_can_change() {
    let inherited = Inherited { target: Some(&TRN2), dge_levels: Some(DgeLevels::NONE), ..Inherited::default() };
    let plan = Flags::from_words(["--internal-enable-dge-levels=io"]).unwrap().resolve(inherited).unwrap().plan;
    assert_eq!((plan.target, plan.driver.dge_levels.iter().collect()), (&TRN2, vec![DgeLevel::Io]));
}

#[test]
fn flags_give_words_that_mean_the_same() {
    let line = ["-O3", "--verify", "--tolerance", "1", "0", "--disable-dge", "--tensorizer-options", " --print-nki "];
    let flags = Flags::from_words(line).unwrap();
    assert_eq!(Flags::from_words(flags.words()).unwrap(), flags);
}

#[test]
fn a_list_ends_before_the_model() {
    let respelt = respell("--pipeline compile SaveTemps model -lnc=1 -- -lnc".split(' '));
    assert_eq!(respelt, ["--pipeline", "compile,SaveTemps", "model", "--lnc=1", "--", "-lnc"]);
}

#[test]
fn walrus_opt_keeps_the_arguments_that_are_not_plane_4() {
    let mut arguments: Vec<OsString> =
        "walrus-opt --cse --optlevel 3 in.mlir --loops-in-backend -o out".split(' ').map(Into::into).collect();
    let (flags, position) = take_walrus_flags(&mut arguments).unwrap().unwrap();
    assert_eq!(arguments, ["walrus-opt", "--cse", "in.mlir", "-o", "out"]);
    assert_eq!(position, 2);
    assert_eq!(flags.resolve(Inherited::default()).unwrap().plan.backend.level, BackendLevel::PlainLoops);
}

#[test]
fn stopping_and_resuming_runs_each_stage_once() {
    for level in [Level::Hlo, Level::Penguin, Level::Walrus, Level::Neuron] {
        let resumed = Stage::between(Level::Hlo, level).chain(Stage::between(level, Level::Neuron));
        assert_eq!(resumed.collect::<Vec<_>>(), Stage::VARIANTS, "at {level}");
    }
}

/// The flags of planes 1, 2 and 4. Plane 3 has none: it is an attribute.
const PLANES: [&[&str]; 3] = [
    &[
        "-O0",
        "-O1",
        "-O2",
        "--optlevel 3",
        "--enable-dge",
        "--disable-dge",
        "--internal-enable-dge-levels transpose spill_reload",
        "--internal-disable-dge-levels io",
        "--layer-unroll-factor 0",
        "--layer-unroll-factor 3",
        "--distribution-strategy fsdp",
    ],
    &[
        "--internal-tensorizer-opt-level nki",
        "--internal-tensorizer-opt-level eager",
        "--internal-tensorizer-opt-level codegen_only",
        "--internal-tensorizer-opt-level 0",
        "--internal-tensorizer-opt-level 3",
        "--internal-disable-birsim-validation",
        "--tolerance 2 0.5",
        "--no-enable-tritium-loopfusion",
        "--tensorizer-options=--internal-autotune+--enable-tritium-loopfusion",
    ],
    &[
        "--internal-backend-options=--optlevel+0",
        "--internal-backend-options=--optlevel+1",
        "--internal-backend-options=--optlevel+3",
        "--internal-backend-options=--optlevel+6",
        "--internal-backend-options=--loops-in-backend",
        "--internal-backend-options=--allocator+lsa",
        "--allocator coloring",
        "--internal-smt-allocation",
    ],
];

/// Command lines as flags, each with the position of its plane in [`PLANES`].
fn random_lines() -> impl Iterator<Item = Vec<(usize, &'static str)>> {
    let mut rng = fastrand::Rng::with_seed(4);
    (0..200).map(move |_| {
        let planes: Vec<usize> = (0..rng.usize(..10)).map(|_| rng.usize(..PLANES.len())).collect();
        planes.into_iter().map(|plane| (plane, PLANES[plane][rng.usize(..PLANES[plane].len())])).collect()
    })
}

fn joined(line: &[(usize, &str)], keep: impl Fn(usize) -> bool) -> String {
    line.iter().filter(|(plane, _)| keep(*plane)).map(|(_, flag)| format!("{flag} ")).collect()
}

#[test]
fn no_flag_of_one_plane_moves_another() {
    for line in random_lines() {
        let [first, second, fourth] = [0, 1, 2].map(|own| plan(&joined(&line, |plane| plane == own)));
        let alone = Plan { driver: first.driver, tensorizer: second.tensorizer, backend: fourth.backend, ..plan("") };
        let conflicts = alone.backend.level == BackendLevel::PerSpace && alone.driver.layers_per_module.is_some();
        let together = try_resolve(&joined(&line, |_| true)).ok().map(|resolution| resolution.plan);
        assert_eq!(together, (!conflicts).then_some(alone), "{line:?}");
    }
}

/// The pipelines follow from the plan alone, so equal plans mean that nothing later can tell which `-O` was given.
#[test]
fn each_user_level_gives_the_plan_of_other_flags() {
    for line in random_lines() {
        let outcome = |last| try_resolve(&(joined(&line, |_| true) + last)).map(|resolution| resolution.plan);
        assert_eq!(outcome("-O0"), outcome("-O2 --disable-dge"), "{line:?}");
        assert_eq!(outcome("-O1"), outcome("-O2"), "{line:?}");
        assert_eq!(outcome("-O3"), outcome("-O2 --layer-unroll-factor 0"), "{line:?}");
    }
}
