//! What a pass may rely on: options, editing, and what becomes of its errors and panics.

use floe_mlir::{
    Builder, Error, FuncOp, Mapping, Module, Op, Options, OwnedContext, Pass, PassOption, Registry, Result, ensure,
};

const PROGRAM: &str = "\
func.func @f(%x: f32, %flag: i1) -> f32 {
  %negated = arith.negf %x : f32
  %chosen = scf.if %flag -> f32 {
    %sum = arith.addf %negated, %x : f32
    scf.yield %sum : f32
  } else {
    scf.yield %x : f32
  }
  return %chosen : f32
}";

const LIMIT: PassOption<usize> = PassOption::new("limit", "100", "The most ops");
const STRICT: PassOption<bool> = PassOption::new("strict", "false", "Allow no ops");

static PASSES: &[&Pass] = &[
    &Pass::on_function("limit", "", limit).options(&[LIMIT.spec, STRICT.spec]),
    &Pass::on_function("panic", "", |_, _| panic!("the {} law failed", "second")),
    &Pass::on_function("erase-used", "", erase_used),
    &Pass::on_function("use-erased", "", use_erased),
    &Pass::on_function("misspell", "", misspell),
    &Pass::on_function("wrong-attribute", "", wrong_attribute),
    &Pass::on_function("clone-without-negation", "", clone_without_negation),
    &Pass::on_module("warn", "", warn),
];

fn find<'c>(root: Op<'c>, name: &str) -> Op<'c> {
    root.walk().find(|op| op.name() == name).unwrap()
}

fn limit(function: Op<'_>, options: &Options) -> Result<()> {
    let (count, limit) = (function.walk().count(), if options.get(&STRICT)? { 0 } else { options.get(&LIMIT)? });
    ensure!(count <= limit, function, "has {count} ops, over {limit}");
    Ok(())
}

fn erase_used(function: Op<'_>, _: &Options) -> Result<()> {
    find(function, "arith.negf").erase();
    Ok(())
}

fn use_erased(function: Op<'_>, _: &Options) -> Result<()> {
    let negation = find(function, "arith.negf");
    negation.replace_with([negation.operand(0)]);
    find(function, "func.return").set_operand(0, negation.result(0));
    Ok(())
}

fn misspell(function: Op<'_>, _: &Options) -> Result<()> {
    Builder::before(find(function, "func.return")).op("arith.nope").build();
    Ok(())
}

fn wrong_attribute(function: Op<'_>, _: &Options) -> Result<()> {
    function.set_attribute("sym_visibility", floe_mlir::Attribute::unit(function.context()));
    Ok(())
}

fn clone_without_negation(function: Op<'_>, _: &Options) -> Result<()> {
    let (negation, choice) = (find(function, "arith.negf"), find(function, "scf.if"));
    let mut mapping = Mapping::from_iter([(negation.result(0), negation.operand(0))]);
    choice.replace_with(Builder::after(choice).clone_op(choice, &mut mapping).results());
    negation.erase();
    Ok(())
}

fn warn(module: Op<'_>, _: &Options) -> Result<()> {
    let function = FuncOp::entry(module)?;
    function
        .error("is slow")
        .note_at(find(module, "scf.if").location(), "it branches")
        .help("don't")
        .warn(module.context());
    Ok(())
}

fn context() -> OwnedContext {
    OwnedContext::new(&Registry { dialects: &[], passes: &[PASSES] })
}

fn run(pass: &str) -> Result<String> {
    let context = context();
    let mut module = Module::parse(&context, PROGRAM, "f.mlir")?;
    module.run(&format!("builtin.module(func.func({pass}))"))?;
    Ok(module.to_text())
}

fn failure(pass: &str) -> Error {
    run(pass).unwrap_err()
}

#[test]
fn options_are_typed_and_have_defaults() {
    assert!(run("limit").is_ok());
    assert_eq!(failure("limit{limit=6}").to_string(), "f.mlir:1:1: `func.func` has 7 ops, over 6");
    assert_eq!(failure("limit{strict}").message, "`func.func` has 7 ops, over 0");
    assert!(failure("limit{limit=-1}").message.starts_with("option `limit` of `limit` cannot be `-1`"));
}

#[test]
fn an_unknown_pass_is_an_error() {
    assert!(failure("no-such-pass").message.contains("no-such-pass"));
}

#[test]
fn a_panic_is_a_located_internal_error() {
    let error = failure("panic");
    assert_eq!(error.to_string(), "f.mlir:1:1: internal error in `panic`: the second law failed");
    assert!(error.notes[0].message.contains("passes.rs"), "{error:?}");
}

#[test]
fn whose_fault_an_error_is_survives_mlir() {
    assert!(failure("panic").has_internal());
    assert!(failure("use-erased").has_internal());
    assert!(!failure("limit{strict}").has_internal());
}

#[test]
fn misuse_is_an_error_and_not_a_crash() {
    for (pass, complaint) in [
        ("erase-used", "cannot erase `arith.negf`, whose result is in use"),
        ("use-erased", "`arith.negf` was erased, but a value that it defines is in use"),
        ("misspell", "no loaded dialect has an op `arith.nope`"),
        ("wrong-attribute", "`sym_visibility` of `func.func` cannot be unit"),
    ] {
        let error = failure(pass);
        assert!(error.message.contains(complaint), "{pass}: {error}");
    }
}

#[test]
fn a_clone_maps_operands_inside_its_regions_and_keeps_locations() {
    let text = run("clone-without-negation").unwrap();
    assert!(text.contains("arith.addf %arg0, %arg0") && text.contains("\"f.mlir\":4:12"), "{text}");
    assert!(!text.contains("arith.negf"), "{text}");
}

#[test]
fn a_warning_keeps_its_notes_and_help() {
    let context = context();
    Module::parse(&context, PROGRAM, "f.mlir").unwrap().run("builtin.module(warn)").unwrap();
    let [warning] = &context.take_warnings()[..] else { panic!("one warning is expected") };
    assert_eq!(warning.message, "`func.func` is slow");
    assert_eq!(warning.notes[0].place.to_string(), "f.mlir:3:13");
    assert_eq!(warning.help.as_deref(), Some("don't"));
}

#[test]
fn a_walk_goes_in_program_order() {
    let context = context();
    let module = Module::parse(&context, PROGRAM, "f.mlir").unwrap();
    let names = |root: Op| root.walk().map(Op::name).collect::<Vec<_>>().join(" ");
    assert_eq!(names(find(module.op(), "scf.if")), "scf.if arith.addf scf.yield scf.yield");
    assert!(names(module.op()).ends_with("func.func arith.negf scf.if arith.addf scf.yield scf.yield func.return"));
}
