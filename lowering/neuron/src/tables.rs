//! Loads an activation table wherever Scalar may not hold the function that it needs.
//!
//! Each load takes the table that serves the longest run of the activations to come, which gives the fewest loads for
//! a straight line. A load waits for nothing, so it hides in the time for which its first user would wait anyway.
//! A loop that one table serves gets it before the first trip.

use std::mem;

use floe_isa::{ActivationTable, LoadActivationTable};

use crate::listing::{Listing, Node, Run};

/// A set of tables, with a bit for each.
type Tables = u32;

const ANY: Tables = Tables::MAX;

pub fn load_tables(listing: &mut Listing) {
    load_in(&mut listing.entry);
    listing.routines.iter_mut().for_each(|routine| load_in(&mut routine.body));
}

/// Assumes nothing of what Scalar holds before `nodes`.
fn load_in(nodes: &mut Vec<Node>) {
    let serving: Vec<Tables> = nodes.iter().map(tables_serving).collect();
    let mut held = 0;
    for (position, mut node) in mem::take(nodes).into_iter().enumerate() {
        if serving[position] == 0 {
            node.bodies_mut().for_each(load_in);
            held = 0;
        } else if serving[position] != ANY && serving[position] & held == 0 {
            let table = longest_serving(&serving[position..]);
            nodes.push(Run::new(LoadActivationTable::new(table), node.location()).into());
            held = 1 << table as u32;
        }
        nodes.push(node);
    }
}

/// The tables with which all of `node` can run.
fn tables_serving(node: &Node) -> Tables {
    match node {
        Node::Run(run) => match run.instruction.tabulated_function() {
            Some(function) => function.tables().fold(0, |tables, table| tables | 1 << table as u32),
            None => ANY,
        },
        // A routine loads its own.
        Node::Call { .. } => 0,
        _ => node.bodies().flatten().fold(ANY, |tables, nested| tables & tables_serving(nested)),
    }
}

fn longest_serving(upcoming: &[Tables]) -> ActivationTable {
    let narrowing = upcoming.iter().scan(ANY, |tables, &next| {
        *tables &= next;
        (*tables != 0).then_some(*tables)
    });
    ActivationTable::ALL[narrowing.last().expect("the first has a table").trailing_zeros() as usize]
}
