//! Warns of the groupings of devices that the real machine could not run, and names the rule that each breaks.
//!
//! The simulator runs any grouping, and XLA's partitioner freely makes those that break a rule. So this only warns. It
//! runs on walrus, where the collectives that were written by hand have joined the others.

use std::collections::HashSet;

use floe_isa::{CollectiveKind, Target};
use floe_mlir::{Error, Op, Options, Pass, PassOption, Result, bail};
use floe_walrus::model::{Statement, walk};

const INSTANCE: PassOption<String> = PassOption::new("instance", "", "The type of machine, if not the target's first");

pub static PASS: Pass =
    Pass::on_module("walrus-check-groups", "Warn of groups of devices that the machine could not run", run)
        .options(&[INSTANCE.spec]);

fn run(op: Op<'_>, options: &Options) -> Result<()> {
    let (Target { fabric, name, .. }, asked) = (floe_walrus::target_of(op)?, options.get(&INSTANCE)?);
    let Some(instance) = fabric.instances.iter().find(|instance| asked.is_empty() || instance.name == asked) else {
        bail!(op, "is for {name}, which has no machine called `{asked}`")
    };
    let (devices, (module, locations)) = (floe_module::devices_of(op)?.get(), floe_walrus::read(op)?);
    let mut collectives = Vec::new();
    for function in &module.functions {
        walk(&function.body, &mut |statement| {
            if let Statement::Instruction(instruction, location) = statement {
                collectives.extend(instruction.collective().map(|collective| (collective, locations[*location])));
            }
        });
    }

    let (machine, mut groupings) = (instance.name, HashSet::new());
    let warn = |warning: Error| warning.note("the simulator runs it all the same").warn(op.context());
    if let Some(rule) = instance.refuses_degree(devices) {
        warn(Error::unlocated(format!("{machine} could not run this program: {rule}")));
    }
    for (collective, location) in collectives {
        if !groupings.insert((collective.groups, collective.kind == CollectiveKind::Permute)) {
            continue;
        }
        let most = fabric.groupings;
        let too_many =
            (groupings.len() == most + 1).then(|| format!("a program may have only {most} distinct groupings"));
        for rule in instance.refuses(collective.kind, collective.groups, devices).into_iter().chain(too_many) {
            warn(Error::new(location, format!("{machine} could not run this {}: {rule}", collective.kind.mnemonic())));
        }
    }
    Ok(())
}
