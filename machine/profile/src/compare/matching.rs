//! Finds which op of one program is which of another.
//!
//! An edit moves the lines below it, and may rename the function or the file. So ops are matched by name, and those of
//! one name by their order in the source. Only where their numbers differ do their places decide.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{OpProfile, Profile};

#[derive(Clone, Debug, Serialize)]
pub struct OpChange {
    /// Without the `jit(f)/` that JAX puts first.
    pub op: String,
    /// Absent in the program that lacks it.
    pub a: Option<Appearance>,
    pub b: Option<Appearance>,
    pub change_us: f64,
}

#[derive(Clone, Debug, Serialize)]
pub struct Appearance {
    /// The name of its file, and its line.
    pub source: String,
    pub critical_us: f64,
    pub bound: &'static str,
}

/// An op, and what a report calls its place.
type Labelled<'a> = (&'a OpProfile, String);

pub fn changes(profiles: [&Profile; 2]) -> Vec<OpChange> {
    let mut by_name = BTreeMap::<String, [Vec<Labelled>; 2]>::new();
    for (side, profile) in profiles.into_iter().enumerate() {
        for (op, (name, place)) in profile.ops.iter().zip(profile.labels()) {
            by_name.entry(name).or_default()[side].push((op, place));
        }
    }
    let mut changes = Vec::new();
    for (name, sides) in by_name {
        for pair in pairs(sides) {
            let appearance =
                |(op, source): Labelled| Appearance { source, critical_us: op.critical_us, bound: op.bound };
            let [a, b] = pair.map(|op| op.map(appearance));
            let us = |side: &Option<Appearance>| side.as_ref().map_or(0.0, |it| it.critical_us);
            changes.push(OpChange { op: name.clone(), change_us: us(&b) - us(&a), a, b });
        }
    }
    changes.sort_by(|x, y| y.change_us.abs().total_cmp(&x.change_us.abs()));
    changes
}

fn pairs(mut sides: [Vec<Labelled<'_>>; 2]) -> Vec<[Option<Labelled<'_>>; 2]> {
    sides.iter_mut().for_each(|ops| ops.sort_by_key(|&(op, _)| (&op.file, op.line, op.column)));
    let [mut before, mut after] = sides;
    let mut pairs = Vec::new();
    if before.len() != after.len() {
        let mut places: BTreeMap<String, usize> = after.iter().map(|(_, place)| place.clone()).zip(0..).collect();
        let mut left: Vec<_> = after.into_iter().map(Some).collect();
        before.retain(|op| match places.remove(&op.1) {
            Some(position) => {
                pairs.push([Some(op.clone()), left[position].take()]);
                false
            }
            None => true,
        });
        after = left.into_iter().flatten().collect();
    }
    let count = before.len().max(after.len());
    let (mut before, mut after) = (before.into_iter(), after.into_iter());
    pairs.extend((0..count).map(|_| [before.next(), after.next()]));
    pairs
}
