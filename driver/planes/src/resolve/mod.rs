//! Reads the flags once, plane by plane, and keeps an account of what each one did.
//!
//! No plane's function is given another's value. The refusals that concern two planes come last, and change nothing.

mod backend;
mod driver;
mod journal;
mod tensorizer;

use std::collections::BTreeMap;

pub use driver::UserLevel;
use floe_isa::Target;
use journal::{Journal, pick};
pub use journal::{Remark, RemarkKind};

use crate::{AutoCast, CastType, Flags, Inherited, Plan, flags::Setting};

/// A plan, and how the flags led to it.
#[derive(Clone, Debug, PartialEq)]
pub struct Resolution {
    pub plan: Plan,
    pub remarks: Vec<Remark>,
    pub user_level: UserLevel,
    pub layer_unroll_factor_used: bool,
    /// Those that were given, or added by the mode.
    pub tensorizer_options: Vec<String>,
    /// The flags behind each value that is not a default, by its key in `floe explain --json`.
    pub set_by: BTreeMap<&'static str, Vec<String>>,
}

impl Flags {
    /// Fails with a sentence about flags that cannot go together.
    pub fn resolve(&self, inherited: Inherited) -> Result<Resolution, String> {
        let journal = &Journal::new(&self.given);
        let machine =
            journal.decide("target", journal.last(pick!(Setting::Target(target, instance) => (target, instance))));
        let target = machine.map(|(target, _)| target).or(inherited.target).unwrap_or(Target::DEFAULT);
        let instance = machine.map_or(&target.fabric.instances[0], |(_, instance)| instance);
        let devices = journal.decide("devices", journal.last(pick!(Setting::Devices(devices) => devices)));
        let cores = journal.decide("cores", journal.last(pick!(Setting::Cores(cores) => cores)));
        let cores = cores.or(inherited.cores.filter(|_| inherited.target == Some(target))).unwrap_or(target.max_cores);
        let auto_cast = auto_cast(journal);
        let verify = journal.decide("verify", journal.last(pick!(Setting::Verify(verify) => verify)));
        let first = driver::resolve(journal, inherited.dge_levels.unwrap_or(target.default_dge_levels));
        let (tensorizer, tensorizer_options) = tensorizer::resolve(journal, verify);
        let backend = backend::resolve(journal, cores)?;

        if cores > target.max_cores {
            let Target { name, max_cores, .. } = target;
            return Err(format!("{cores} cores are asked for, but a logical core of {name} has only {max_cores}"));
        }
        if let Some(layers) = first.driver.layers_per_module.filter(|_| backend.level.checks_in_place()) {
            return Err(format!(
                "--smt-allocation places a whole program, so it refuses the modular flow, which a \
                 --layer-unroll-factor of {layers} turns on. Give --layer-unroll-factor 0"
            ));
        }
        for given in &self.given {
            if let Setting::Inert(why) | Setting::InertInTensorizer(why) = given.setting {
                journal.remark(RemarkKind::NoEffect, &given.flag, why);
            }
        }
        Ok(Resolution {
            plan: Plan {
                target,
                instance,
                cores,
                devices: devices.or(inherited.devices),
                auto_cast,
                verify,
                is_for_nki: false,
                driver: first.driver,
                tensorizer,
                backend,
            },
            user_level: first.user_level,
            layer_unroll_factor_used: first.factor_used,
            tensorizer_options,
            remarks: journal.remarks.take(),
            set_by: journal.set_by.take(),
        })
    }
}

fn auto_cast(journal: &Journal) -> Option<AutoCast> {
    let scope = journal.decide("auto_cast", journal.last(pick!(Setting::CastScope(scope) => scope))).flatten();
    let to = journal.last(pick!(Setting::CastType(to) => to));
    let Some(scope) = scope else {
        journal.ignore(to, "--auto-cast is none");
        return None;
    };
    Some(AutoCast { scope, to: journal.decide("auto_cast", to).unwrap_or(CastType::Bf16) })
}
