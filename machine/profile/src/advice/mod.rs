//! Says of each op why it is on the critical path, and what would take it off.
//!
//! Every stretch of the path gets one [`Cost`], from the instruction that ran and from where its data came from. So a
//! finding is a measured part of the latency, and a remedy is given only for a cost that it would lower. The compiler's
//! own reasons come from the executable: why an op is a scalar program, and which donations were of no use.

mod costs;
mod provenance;
mod remedies;

use std::collections::BTreeMap;

use floe_simulator::Timeline;
use serde::Serialize;

use self::costs::{Cost, Evidence};
use self::provenance::Provenance;
use self::remedies::Adviser;
use crate::count::slot_of;
use crate::critical_path::Stretch;
use crate::{OpProfile, Profile};

/// Beside its largest cost, an op reports those that are this much of its time.
const LEAST_SHARE: f64 = 0.2;
const MOST_FOR_AN_OP: usize = 3;
const MOST_SHARED: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Advice {
    /// The part of the critical path that it is about, which is the most that the remedy can save there.
    pub critical_us: f64,
    pub finding: String,
    /// Both are absent where the figures point to no change.
    pub lever: Option<Lever>,
    pub remedy: Option<String>,
}

/// One remedy for several ops, which together cost more than any one op does.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SharedAdvice {
    pub ops: usize,
    /// The position among a profile's ops of the one that `advice` has its finding from. Its time is that of all.
    pub costliest: usize,
    #[serde(flatten)]
    pub advice: Advice,
}

/// What a remedy changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Lever {
    Type,
    Layout,
    Donation,
    Flag,
    /// How much one call or one trip is given to do.
    Size,
    /// How the model says what it computes.
    Formula,
    /// The planner's own way out of a scalar program.
    Fallback,
}

/// Fills in the advice of the ops of `profile`, which are not sorted yet.
pub fn advise(profile: &mut Profile, timeline: &Timeline, path: &[Stretch]) {
    let provenance = Provenance::of(timeline);
    let mut costs = vec![BTreeMap::<Cost, Evidence>::new(); profile.ops.len()];
    for stretch in path {
        let slot = slot_of(stretch.span.place.step(timeline.executable).source);
        let (cost, sample) = costs::classify(stretch, &profile.ops[slot], &provenance);
        costs[slot].entry(cost).or_default().add((stretch.times.end - stretch.times.start) / 1e3, sample);
    }
    let adviser = Adviser { profile, provenance: &provenance };
    let advice_of = |(op, costs): (&OpProfile, BTreeMap<Cost, Evidence>)| {
        let mut costs = Vec::from_iter(costs);
        costs.sort_by(|a, b| b.1.us.total_cmp(&a.1.us));
        let large = costs.iter().skip(1).filter(|(_, evidence)| evidence.us >= LEAST_SHARE * op.critical_us);
        let reported = costs.first().into_iter().chain(large).take(MOST_FOR_AN_OP);
        let own = reported.map(|(cost, evidence)| adviser.advice(op, *cost, evidence));
        own.chain(adviser.second_core(op, &costs)).collect()
    };
    let all: Vec<_> = profile.ops.iter().zip(costs).map(advice_of).collect();
    profile.ops.iter_mut().zip(all).for_each(|(op, advice)| op.advice = advice);
}

/// In a model of many small ops, the first few say little. `ops` are sorted.
pub fn shared_advice(ops: &[OpProfile]) -> Vec<SharedAdvice> {
    let mut by_remedy = BTreeMap::<&str, Vec<(usize, &Advice)>>::new();
    for (position, op) in ops.iter().enumerate() {
        for advice in &op.advice {
            advice.remedy.iter().for_each(|remedy| by_remedy.entry(remedy).or_default().push((position, advice)));
        }
    }
    let together = |group: Vec<(usize, &Advice)>| {
        let &(costliest, advice) = group.iter().max_by(|a, b| a.1.critical_us.total_cmp(&b.1.critical_us))?;
        let critical_us = group.iter().map(|(_, advice)| advice.critical_us).sum();
        Some(SharedAdvice { ops: group.len(), costliest, advice: Advice { critical_us, ..advice.clone() } })
    };
    let mut shared: Vec<_> = by_remedy.into_values().filter_map(together).collect();
    shared.retain(|it| it.ops > 1 && it.advice.critical_us > ops[0].critical_us);
    shared.sort_by(|a, b| b.advice.critical_us.total_cmp(&a.advice.critical_us));
    shared.truncate(MOST_SHARED);
    shared
}
