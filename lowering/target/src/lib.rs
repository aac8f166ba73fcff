//! Records the target on the module, where every later pass and verifier finds it.
//!
//! Runs first, at any level. Tile sizes and addresses may already depend on a target that the module names, so that
//! target is never replaced by another.

use floe_isa::Target;
use floe_mlir::{At, Attribute, Op, Options, Pass, PassOption, Result, ensure};

const ATTRIBUTE: &str = "floe.target";
const TARGET: PassOption<String> = PassOption::new("target", "", "The target, if not the module's own or the default");

pub static PASSES: &[&Pass] =
    &[&Pass::on_module("floe-set-target", "Record the target on the module", run).options(&[TARGET.spec])];

fn run(module: Op<'_>, options: &Options) -> Result<()> {
    let asked = Some(options.get(&TARGET)?).filter(|name| !name.is_empty());
    let written = module.attribute(ATTRIBUTE).map(|name| name.as_str().map_or_else(|| name.to_string(), str::to_owned));
    if let (Some(asked), Some(written)) = (&asked, &written) {
        ensure!(asked == written, module, "is written for the target `{written}`, and not for `{asked}`");
    }
    let target = asked.or(written).map_or(Ok(Target::DEFAULT), |name| Target::named(&name)).at(module.location())?;
    module.set_attribute(ATTRIBUTE, Attribute::string(module.context(), target.name));
    Ok(())
}
