//! Loads an activation table wherever Scalar may not hold the function that it needs.
//!
//! Each load takes the table that serves the longest run of the activations to come, which gives the fewest loads for
//! a straight line. A load waits for nothing, so it hides in the time for which its first user would wait anyway.
//! A loop that one table serves gets it before the first trip.

use std::mem;

use floe_isa::{ActivationTable, LoadActivationTable, TableSet};

use crate::listing::{Listing, Node, Run};

pub fn load_tables(listing: &mut Listing) {
    load_in(&mut listing.entry);
    listing.routines.iter_mut().for_each(|routine| load_in(&mut routine.body));
}

/// Assumes nothing of what Scalar holds before `nodes`.
fn load_in(nodes: &mut Vec<Node>) {
    let serving: Vec<TableSet> = nodes.iter().map(tables_serving).collect();
    let mut held = TableSet::NONE;
    for (position, mut node) in mem::take(nodes).into_iter().enumerate() {
        if serving[position] == TableSet::NONE {
            node.bodies_mut().for_each(load_in);
            held = TableSet::NONE;
        } else if serving[position] != TableSet::ANY && !serving[position].meets(held) {
            let table = longest_serving(&serving[position..]);
            nodes.push(Run::new(LoadActivationTable::new(table), node.location()).into());
            held = TableSet::only(table);
        }
        nodes.push(node);
    }
}

/// The tables with which all of `node` can run.
fn tables_serving(node: &Node) -> TableSet {
    match node {
        Node::Run(run) => TableSet::serving(&run.instruction),
        // A routine loads its own.
        Node::Call { .. } => TableSet::NONE,
        _ => node.bodies().flatten().fold(TableSet::ANY, |tables, nested| tables & tables_serving(nested)),
    }
}

fn longest_serving(upcoming: &[TableSet]) -> ActivationTable {
    let narrowing = upcoming.iter().scan(TableSet::ANY, |tables, &next| {
        *tables = *tables & next;
        tables.first()
    });
    narrowing.last().expect("the first has a table")
}
