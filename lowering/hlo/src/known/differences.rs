//! Which tensors may differ between the devices of a group.
//!
//! Inputs do, unless the module says that they are replicated, and so does a device's number. A difference spreads to
//! all that reads it, until an all-reduce or an all-gather over the group gives each device the same again.

use floe_hlo::{stablehlo::AnyOp, written_groups};
use floe_mlir::{Block, FuncOp, Op, Region, Result, Value};
use floe_module::{REPLICATED_INPUTS, devices_of};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Sources;
use crate::devices::is_collective;

pub struct Differences<'c>(FxHashSet<Value<'c>>);

impl<'c> Differences<'c> {
    /// It assumes `hlo-expand-collectives`.
    pub fn within(groups: &[Vec<i64>], module: Op<'c>) -> Result<Self> {
        let (sources, devices) = (Sources::of(module), devices_of(module)?.get());
        let covers = |op| written_groups(op).map(|own| own == groups || own[0].len() == devices);
        let replicated = REPLICATED_INPUTS.read(module)?.unwrap_or_default();

        // Find where differences start, and what reads each value.
        let mut found = Vec::new();
        let mut readers = FxHashMap::<Value, Vec<Value>>::default();
        for op in module.walk() {
            let blocks = || op.regions().flat_map(Region::blocks);
            let returned = || blocks().flat_map(|block| block.terminator().operands());
            let arguments = || blocks().flat_map(Block::arguments);
            let mut reads = |made, read: Vec<Value<'c>>| {
                read.into_iter().chain(sources.get(made)).for_each(|read| readers.entry(read).or_default().push(made));
            };
            if FuncOp::cast(op).is_some() {
                for (position, argument) in arguments().enumerate() {
                    reads(argument, Vec::new());
                    if sources.get(argument).is_empty() && replicated.binary_search(&position).is_err() {
                        found.push(argument);
                    }
                }
                continue;
            }
            match AnyOp::cast(op) {
                Some(AnyOp::AllReduce(_) | AnyOp::AllGather(_)) if covers(op)? => {}
                Some(AnyOp::While(_)) => {
                    op.results().chain(arguments()).for_each(|state| reads(state, returned().take(1).collect()))
                }
                Some(AnyOp::ReplicaId(_) | AnyOp::PartitionId(_) | AnyOp::Rng(_) | AnyOp::CustomCall(_)) => {
                    found.extend(op.results())
                }
                _ if is_collective(op) => found.extend(op.results()),
                Some(AnyOp::Case(_) | AnyOp::If(_)) => op.results().for_each(|it| reads(it, vec![op.operand(0)])),
                _ => {
                    for result in op.results() {
                        let is_a_copy = !sources.get(result).is_empty();
                        reads(
                            result,
                            if is_a_copy { Vec::new() } else { op.operands().chain(returned()).collect_vec() },
                        );
                    }
                }
            }
        }

        let mut differing = FxHashSet::default();
        while let Some(value) = found.pop() {
            if differing.insert(value) {
                found.extend(readers.remove(&value).unwrap_or_default());
            }
        }
        Ok(Self(differing))
    }

    pub fn contains(&self, value: Value<'c>) -> bool {
        self.0.contains(&value)
    }
}
