//! Plane 2, and the switches of TritiumFusion.

use super::journal::{Journal, RemarkKind, pick};
use crate::{Mode, Search, Tensorizer, Tritium, Verify, flags::Setting};

const VALIDATION: &str = "run_simulator_after_BirCodeGenLoop";

/// Gives the tensorizer's options too: those that were given, and the one that the `nki` mode adds.
pub fn resolve(journal: &Journal, verify: Option<Verify>) -> (Tensorizer, Vec<String>) {
    let mode = mode(journal);
    let not_nki = (mode != Mode::Nki).then_some("only the nki mode validates");
    let disabled = journal.unless(not_nki, journal.last(pick!(Setting::NoValidation => ())));
    let validates = journal.decide("tensorizer.options", disabled).is_none() && mode == Mode::Nki;
    let tolerance = journal.last(pick!(Setting::Tolerance(tolerance) => tolerance));
    let compares = validates || verify == Some(Verify::Full);
    journal.ignore(tolerance.filter(|_| !compares), "only --verify and the nki mode's validation compare results");
    let tolerance = journal.decide("tensorizer.tolerance", tolerance);

    let given = journal.each(pick!(
        Setting::Tritium(_) | Setting::Autotune | Setting::WiderAutotune | Setting::InertInTensorizer(_) => ()
    ));
    let given = given.into_iter().map(|option| option.flag.trim_start_matches('-'));
    let options = given.chain(validates.then_some(VALIDATION)).map(str::to_owned).collect();
    let always_shards = journal.last(pick!(Setting::AlwaysShard => ())).is_some();
    (Tensorizer { mode, validates, tolerance, tritium: tritium(journal, mode), always_shards }, options)
}

fn mode(journal: &Journal) -> Mode {
    let Some(asked) = journal.last(pick!(Setting::Mode(ref name) => name.parse::<Mode>().ok())) else {
        return Mode::Default;
    };
    if asked.value.is_none() {
        let reason = "it names a mode, not a number, and anything but nki, codegen_only and eager is the default";
        journal.remark(RemarkKind::NoEffect, asked.flag, reason);
        return Mode::Default;
    }
    journal.decide("tensorizer.mode", Some(asked)).flatten().unwrap_or(Mode::Default)
}

fn tritium(journal: &Journal, mode: Mode) -> Option<Tritium> {
    const KEY: &str = "tensorizer.tritium";
    let no_middle_end = (!mode.optimises()).then(|| format!("the {mode} mode has no middle end"));
    let switch = journal.unless(no_middle_end.as_deref(), journal.last(pick!(Setting::Tritium(on) => on)));
    let runs = journal.decide(KEY, switch).unwrap_or(mode.optimises());

    let off = no_middle_end.as_deref().or((!runs).then_some("TritiumFusion is off"));
    let autotune = journal.decide(KEY, journal.unless(off, journal.last(pick!(Setting::Autotune => ()))));
    let no_search = off.or(autotune.is_none().then_some("it widens --internal-autotune, which is not given"));
    let wider = journal.decide(KEY, journal.unless(no_search, journal.last(pick!(Setting::WiderAutotune => ()))));
    let search = autotune.map(|()| wider.map_or(Search::Narrow, |()| Search::Wide));
    runs.then_some(Tritium { search, choice: 0 })
}
