//! `floe-set-target`: records the target, its cores, the devices and the DGE levels on the module, where later passes find them.
//!
//! Runs first, at any level. Tile sizes and addresses may already depend on a target that the module names, so that
//! target is never replaced by another.

use std::str::FromStr;

use floe_isa::{DeviceCount, DgeLevels, Target};
use floe_mlir::{Attribute, FuncOp, Op, Options, Pass, PassOption, Result, ensure};
use floe_options::Inherited;

const TARGET: PassOption<Given<&Target>> =
    PassOption::new("target", "", "The target, if not the module's or the default");
const CORES: PassOption<Given<u32>> = PassOption::new("cores", "", "The cores to use, if not the module's or all");
const DEVICES: PassOption<Given<DeviceCount>> =
    PassOption::new("devices", "", "The devices that run the program, if not as many as the module declares or names");
const DGE_LEVELS: PassOption<Given<DgeLevels>> =
    PassOption::new("dge-levels", "", "The DGE levels or `none`, if not the module's or the target's");

pub static PASS: Pass = Pass::on_module("floe-set-target", "Record the target and the DGE levels on the module", run)
    .options(&[TARGET.spec, CORES.spec, DEVICES.spec, DGE_LEVELS.spec]);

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
        floe_module::CORES.set(module, Attribute::i64(context, cores.into()));
    }
    if let Some(devices) = options.get(&DEVICES)?.0.or(written.devices) {
        check_devices(module, devices)?;
        floe_module::DEVICES.set(module, Attribute::i64(context, devices.get() as i64));
    }
    let names: Vec<Attribute> = levels.iter().map(|level| Attribute::string(context, level.into())).collect();
    floe_module::TARGET.set(module, Attribute::string(context, target.name));
    floe_module::DGE_LEVELS.set(module, Attribute::array(context, &names));
    Ok(())
}

/// HLO's groups may count replicas or partitions, so `hlo-number-devices` checks those.
fn check_devices(module: Op<'_>, devices: DeviceCount) -> Result<()> {
    for op in module.walk().filter(|op| op.dialect() != "stablehlo") {
        if let Some(highest) = floe_module::highest_named(op).filter(|&highest| highest >= devices.get() as i64) {
            return Err(op
                .error(format_args!("names device {highest}, but the devices count from 0 to {}", devices.get() - 1))
                .help(format!("give --devices {}", highest + 1)));
        }
    }
    Ok(())
}

/// Makes `target` the target of a module that names none. The verifiers read it, so this comes before they first run.
pub fn assume_target(module: Op<'_>, target: &Target) {
    if !floe_module::TARGET.is_on(module) {
        floe_module::TARGET.set(module, Attribute::string(module.context(), target.name));
    }
}

/// The entry function or the stream of a second core, if `op` is or holds one.
fn second_program(op: Op<'_>) -> Option<Op<'_>> {
    let is_second = |op: &Op, name| op.attribute(name).and_then(Attribute::as_int).is_some_and(|core| core > 0);
    match FuncOp::cast(op) {
        Some(function) => Some(op).filter(|op| function.is_public() && is_second(op, floe_walrus::CORE.name)),
        None if op.name() == "neuron.program" => op.body_block().ops().find(|stream| is_second(stream, "core")),
        None => None,
    }
}

/// What is written on the module that is, or holds, `op`.
pub fn inherited(op: Op<'_>) -> Result<Inherited> {
    let module = op.module();
    Ok(Inherited {
        target: floe_module::TARGET.read(module)?,
        cores: floe_module::CORES.read(module)?,
        devices: Some(floe_module::devices_of(module)?).filter(|devices| devices.is_several()),
        dge_levels: floe_module::DGE_LEVELS.read(module)?,
    })
}
