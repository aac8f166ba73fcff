//! `floe-set-target`: records the target, its cores and the DGE levels on the module, where later passes find them.
//!
//! Runs first, at any level. Tile sizes and addresses may already depend on a target that the module names, so that
//! target is never replaced by another.

use std::str::FromStr;

use floe_isa::{DgeLevel, DgeLevels, Target};
use floe_mlir::{Attribute, FuncOp, Op, Options, Pass, PassOption, Result, ensure};
use floe_options::Inherited;

const TARGET_ATTRIBUTE: &str = "floe.target";
const CORES_ATTRIBUTE: &str = "floe.cores";
const DGE_ATTRIBUTE: &str = "floe.dge_levels";

const TARGET: PassOption<Given<&Target>> =
    PassOption::new("target", "", "The target, if not the module's or the default");
const CORES: PassOption<Given<u32>> = PassOption::new("cores", "", "The cores to use, if not the module's or all");
const DGE_LEVELS: PassOption<Given<DgeLevels>> =
    PassOption::new("dge-levels", "", "The DGE levels or `none`, if not the module's or the target's");

pub static PASS: Pass = Pass::on_module("floe-set-target", "Record the target and the DGE levels on the module", run)
    .options(&[TARGET.spec, CORES.spec, DGE_LEVELS.spec]);

/// An option that is absent when it is empty.
struct Given<T>(Option<T>);

impl<T: FromStr> FromStr for Given<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        (!text.is_empty()).then(|| text.parse()).transpose().map(Self)
    }
}

fn run(module: Op<'_>, options: &Options) -> Result<()> {
    let asked = options.get(&TARGET)?.0;
    if let Some(target) = asked {
        assume_target(module, target);
    }
    let written = inherited(module)?;
    if let (Some(asked), Some(written)) = (asked, written.target) {
        ensure!(asked == written, module, "is written for the target `{}`, and not for `{}`", written.name, asked.name);
    }
    let target = written.target.unwrap_or(Target::DEFAULT);
    let levels = options.get(&DGE_LEVELS)?.0.or(written.dge_levels).unwrap_or(target.default_dge_levels);

    let cores = options.get(&CORES)?.0.or(written.cores).unwrap_or(target.max_cores);
    let most = target.max_cores;
    ensure!((1..=most).contains(&cores), module, "cannot use {cores} cores: `{}` has {most}", target.name);

    if let Some(second) = module.body_block().ops().find_map(second_program).filter(|_| cores == 1 && most > 1) {
        return Err(second
            .error("is the program of a second core, but only one core is asked for")
            .help("give --lnc 2"));
    }

    let context = module.context();
    if most > 1 {
        module.set_attribute(CORES_ATTRIBUTE, Attribute::i64(context, cores.into()));
    }
    let names: Vec<Attribute> = levels.iter().map(|level| Attribute::string(context, level.into())).collect();
    module.set_attribute(TARGET_ATTRIBUTE, Attribute::string(context, target.name));
    module.set_attribute(DGE_ATTRIBUTE, Attribute::array(context, &names));
    Ok(())
}

/// Makes `target` the target of a module that names none. The verifiers read it, so this comes before they first run.
pub fn assume_target(module: Op<'_>, target: &Target) {
    if module.attribute(TARGET_ATTRIBUTE).is_none() {
        module.set_attribute(TARGET_ATTRIBUTE, Attribute::string(module.context(), target.name));
    }
}

/// The entry function or the stream of a second core, if `op` is or holds one.
fn second_program(op: Op<'_>) -> Option<Op<'_>> {
    let is_second = |op: &Op, name| op.attribute(name).and_then(Attribute::as_int).is_some_and(|core| core > 0);
    match FuncOp::cast(op) {
        Some(function) => Some(op).filter(|op| function.is_public() && is_second(op, "walrus.core")),
        None if op.name() == "neuron.program" => op.body_block().ops().find(|stream| is_second(stream, "core")),
        None => None,
    }
}

/// What is written on the module that is, or holds, `op`.
pub fn inherited(op: Op<'_>) -> Result<Inherited> {
    let module = op.module();
    let refuse = |name, value, why| module.location().error(format!("`{name}` cannot be {value}: {why}"));
    let target = module.attribute(TARGET_ATTRIBUTE).map(|value| {
        value.as_str().unwrap_or_default().parse().map_err(|why: String| refuse(TARGET_ATTRIBUTE, value, why))
    });
    let dge_levels = module.attribute(DGE_ATTRIBUTE).map(|value| {
        let names = value.as_array().ok_or_else(|| refuse(DGE_ATTRIBUTE, value, "it must be an array".to_owned()))?;
        let level = |name: Attribute| name.as_str().unwrap_or_default().parse::<DgeLevel>();
        names
            .into_iter()
            .map(|name| level(name).map_err(|why| refuse(DGE_ATTRIBUTE, value, format!("for each level, {why}"))))
            .collect()
    });
    let target = target.transpose()?;
    let cores = module.attribute(CORES_ATTRIBUTE).map(|value| {
        let most = target.unwrap_or(Target::DEFAULT).max_cores;
        let count =
            value.as_int().and_then(|count| u32::try_from(count).ok()).filter(|count| (1..=most).contains(count));
        count.ok_or_else(|| refuse(CORES_ATTRIBUTE, value, format!("it must be at least 1, and the target has {most}")))
    });
    Ok(Inherited { target, cores: cores.transpose()?, dge_levels: dge_levels.transpose()? })
}

/// The cores that `op` may use: those of its module, or else all that its target has.
pub fn cores(op: Op<'_>) -> Result<u32> {
    let Inherited { target, cores, .. } = inherited(op)?;
    Ok(cores.unwrap_or(target.unwrap_or(Target::DEFAULT).max_cores))
}

/// The DGE levels in force at `op`: those of its module, or else its target's defaults.
pub fn dge_levels(op: Op<'_>) -> Result<DgeLevels> {
    let Inherited { target, dge_levels, .. } = inherited(op)?;
    Ok(dge_levels.unwrap_or(target.unwrap_or(Target::DEFAULT).default_dge_levels))
}
