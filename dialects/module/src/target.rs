//! What a module is compiled for.

use floe_isa::{DgeLevel, DgeLevels, Target};
use floe_mlir::{Attribute, Declared, Op, Result, Site};

pub static TARGET: Declared<&Target> = Declared::new("floe.target", Site::MODULE, parse_target);
pub static CORES: Declared<u32> = Declared::new("floe.cores", Site::MODULE, parse_cores);
pub static DGE_LEVELS: Declared<DgeLevels> = Declared::new("floe.dge_levels", Site::MODULE, parse_dge_levels);

/// The target of the module that is, or holds, `op`, with as much of SBUF as its DGE levels leave.
pub fn target_of(op: Op<'_>) -> Result<&'static Target> {
    let target = TARGET.read(op.module())?.unwrap_or(Target::DEFAULT);
    Ok(DGE_LEVELS.read(op.module())?.map_or(target, |levels| target.with_dge(levels)))
}

/// The cores that `op` may use: those of its module, or else all that its target has.
pub fn cores_of(op: Op<'_>) -> Result<u32> {
    Ok(CORES.read(op.module())?.unwrap_or(target_of(op)?.max_cores))
}

/// The DGE levels in force at `op`: those of its module, or else its target's defaults.
pub fn dge_levels_of(op: Op<'_>) -> Result<DgeLevels> {
    Ok(DGE_LEVELS.read(op.module())?.unwrap_or(target_of(op)?.default_dge_levels))
}

fn parse_target(_: Op<'_>, value: Attribute<'_>) -> Result<&'static Target, String> {
    value.as_str().unwrap_or_default().parse()
}

fn parse_cores(module: Op<'_>, value: Attribute<'_>) -> Result<u32, String> {
    // A wrong target has an error of its own, and says nothing about the count.
    let most = target_of(module).map_or(u32::MAX, |target| target.max_cores);
    match value.as_int().map(u32::try_from) {
        Some(Ok(count)) if (1..=most).contains(&count) => Ok(count),
        _ if most == u32::MAX => Err("it must be a number of cores".to_owned()),
        _ => Err(format!("it must be at least 1, and the target has {most}")),
    }
}

fn parse_dge_levels(_: Op<'_>, value: Attribute<'_>) -> Result<DgeLevels, String> {
    let names = value.as_array().ok_or("it must be an array")?;
    let level = |name: Attribute| name.as_str().unwrap_or_default().parse::<DgeLevel>();
    names.into_iter().map(|name| level(name).map_err(|why| format!("for each level, {why}"))).collect()
}
