//! Plane 1. `-O` is read here and nowhere else.

use std::num::NonZeroU32;

use floe_options::unknown_name;
use strum::{Display, EnumString, VariantNames};

use super::journal::{Chosen, Journal, RemarkKind, pick};
use crate::{
    DgeLevel, DgeLevels, Driver,
    flags::{Setting, Strategy},
};

/// The user's `-O`: one of four tokens, and not a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_name::<Self>)]
pub enum UserLevel {
    #[strum(to_string = "0")]
    O0,
    #[strum(to_string = "1")]
    O1,
    #[strum(to_string = "2")]
    O2,
    #[strum(to_string = "3")]
    O3,
}

const FSDP_LAYERS: u32 = 4;

pub struct Resolved {
    pub driver: Driver,
    pub user_level: UserLevel,
    pub factor_used: bool,
}

pub fn resolve(journal: &Journal, default_levels: DgeLevels) -> Resolved {
    let asked = journal.last(pick!(Setting::UserLevel(level) => level));
    let at = |level| asked.filter(|asked| asked.value == level);
    let dge_levels = dge_levels(journal, default_levels, at(UserLevel::O0));
    let factor = layer_unroll_factor(journal, at(UserLevel::O3));
    journal.ignore(at(UserLevel::O1), "it equals -O2. For the modular flow, give --layer-unroll-factor");
    let user_level = journal.decide("driver.optlevel", asked).filter(|&level| level != UserLevel::O3);
    Resolved {
        driver: Driver { dge_levels, layers_per_module: factor.and_then(NonZeroU32::new) },
        user_level: user_level.unwrap_or(UserLevel::O2),
        factor_used: factor.is_some(),
    }
}

fn dge_levels<'f>(journal: &Journal<'f>, defaults: DgeLevels, o0: Option<Chosen<'f, UserLevel>>) -> DgeLevels {
    const KEY: &str = "driver.dge_levels";
    let switch = journal.last(pick!(Setting::Dge(on) => on));
    let only = journal.last(pick!(Setting::OnlyDgeLevels(levels) => levels));
    let added = journal.each(pick!(Setting::AddDgeLevels(levels) => levels));
    let removed = journal.each(pick!(Setting::RemoveDgeLevels(levels) => levels));

    let disabled = switch.filter(|switch| !switch.value);
    if let Some(flag) = o0.map(|o0| o0.flag).or(disabled.map(|switch| switch.flag)) {
        let reason = format!("`{flag}` empties the DGE levels");
        journal.ignore(switch.filter(|switch| switch.value), &reason);
        journal.ignore(only.into_iter().chain(added).chain(removed), &reason);
        return journal.decide(KEY, Some(Chosen { value: DgeLevels::NONE, flag })).unwrap_or_default();
    }

    let mut levels = journal.decide(KEY, only).unwrap_or(defaults);
    let all_removed = removed.iter().fold(DgeLevels::NONE, |all, chosen| all.with(chosen.value));
    let mut change = |chosen: Chosen<'f, DgeLevels>, edit: &dyn Fn(DgeLevels) -> DgeLevels, futile: &str| {
        let changed = journal.unless((edit(levels) == levels).then_some(futile), Some(chosen));
        journal.decide(KEY, changed);
        levels = edit(levels);
    };
    for chosen in added {
        if chosen.value.without(all_removed) == DgeLevels::NONE {
            journal.ignore([chosen], "--internal-disable-dge-levels removes all that it adds");
        }
        if chosen.value.iter().eq([DgeLevel::DynamicSize]) {
            journal.ignore([chosen], "Floe never emits a transfer whose length is known only at run time");
        }
        change(chosen, &|levels| levels.with(chosen.value), "all that it names is enabled already");
    }
    for chosen in removed {
        change(chosen, &|levels| levels.without(chosen.value), "nothing that it names is enabled");
    }
    levels
}

/// The factor, if a flag marks it as used.
fn layer_unroll_factor<'f>(journal: &Journal<'f>, o3: Option<Chosen<'f, UserLevel>>) -> Option<u32> {
    const KEY: &str = "driver.layer_unroll_factor";
    let given = journal.last(pick!(Setting::LayerUnrollFactor(factor) => factor));
    let strategy = journal.last(pick!(Setting::Strategy(strategy) => strategy));
    let with = |wanted| strategy.filter(|strategy| strategy.value == wanted);
    journal.ignore(with(Strategy::LlmTraining), "Floe overlaps and combines the collectives of every program");
    let fsdp = with(Strategy::Fsdp).map(|fsdp| Chosen { value: FSDP_LAYERS, flag: fsdp.flag });

    if let Some(Chosen { flag, .. }) = o3 {
        let advisory = "is compiled as -O2 with a layer unroll factor of 0: it adds no optimisation of its own";
        journal.remark(RemarkKind::Advisory, flag, advisory);
        let defeated = given.into_iter().chain(fsdp).filter(|factor| factor.value > 0);
        journal.ignore(defeated, "-O3 sets the layer unroll factor to 0");
        return journal.decide(KEY, Some(Chosen { value: 0, flag }));
    }
    let fsdp = journal.unless(given.map(|_| "--layer-unroll-factor replaces its default of 4"), fsdp);
    journal.decide(KEY, given.or(fsdp))
}
