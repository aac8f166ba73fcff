//! Finds which op of one program is which of another.
//!
//! An edit moves the lines below it, and may rename the function or the file. So ops are matched by name, and those of
//! one name by their order in the source. Where their numbers differ, the ops that are most alike in their work pair up.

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

/// How unlike two ops count for being on different lines. It only settles a tie, since an edit moves lines.
const MOVED: f64 = 0.01;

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
    let longer = usize::from(sides[1].len() > sides[0].len());
    let (many, few) = (&sides[longer], &sides[1 - longer]);
    let mut pairs = vec![[None, None]; many.len()];
    pairs.iter_mut().zip(many).for_each(|(pair, op)| pair[longer] = Some(op.clone()));
    partners(few, many).into_iter().zip(few).for_each(|(at, op)| pairs[at][1 - longer] = Some(op.clone()));
    pairs
}

/// For each of `few`, a position in `many`. They rise, and make the pairs as alike as can be.
fn partners(few: &[Labelled], many: &[Labelled]) -> Vec<usize> {
    // For each op and each number of `many` that are passed over before it: whether it is best to pair there.
    let mut least = vec![0.0; many.len() - few.len() + 1];
    let mut pairs_there = Vec::new();
    for (position, op) in few.iter().enumerate() {
        let mut best = f64::INFINITY;
        let row = least.iter_mut().zip(&many[position..]).map(|(total, other)| {
            let paired = *total + unlikeness(op, other);
            let is_best = paired < best;
            best = best.min(paired);
            *total = best;
            is_best
        });
        pairs_there.push(Vec::from_iter(row));
    }

    let mut passed = least.len() - 1;
    let mut partners = vec![0; few.len()];
    for (position, row) in pairs_there.iter().enumerate().rev() {
        passed = row[..=passed].iter().rposition(|&is_best| is_best).expect("the first of a row is the best so far");
        partners[position] = position + passed;
    }
    partners
}

fn unlikeness(a: &Labelled, b: &Labelled) -> f64 {
    let work = |op: &OpProfile| [op.matmul_flops, op.hbm_bytes, op.instructions].map(|count| count as f64);
    let apart: f64 = work(a.0).into_iter().zip(work(b.0)).map(|(x, y)| (x - y).abs() / (x + y).max(1.0)).sum();
    apart + if a.1 == b.1 { 0.0 } else { MOVED }
}
