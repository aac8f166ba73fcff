//! What collectives become, and the ops that start and end them apart. Floe overlaps for itself, so a start does it all.

use anyhow::{Context, Result};
use floe_import::{array, list};
use itertools::Itertools;

use crate::{
    messages::{Instruction, Shape},
    syntax::{Attribute, Op, Value},
    writer::{Operand, Writer},
};

#[rustfmt::skip]
const COLLECTIVES: &[&str] = &[
    "all-gather", "all-reduce", "all-to-all", "collective-broadcast", "collective-permute", "collective-reduce",
    "reduce-scatter",
];

/// The opcode of the op that is made asynchronous, and `start`, `update`, `done` or nothing.
fn phase(opcode: &str) -> (&str, &str) {
    opcode.rsplit_once('-').filter(|(_, phase)| ["start", "update", "done"].contains(phase)).unwrap_or((opcode, ""))
}

impl Instruction {
    pub fn is_collective(&self) -> bool {
        COLLECTIVES.contains(&phase(&self.opcode).0)
    }

    pub fn is_asynchronous(&self) -> bool {
        phase(&self.opcode).0 == "async"
    }

    fn dimension(&self) -> Result<String> {
        self.dimensions.first().map(i64::to_string).context("an instruction lacks its dimension")
    }

    /// Those that say who takes part in the collective `opcode`.
    fn party(&self, opcode: &str) -> Result<Vec<Attribute>> {
        let mut attributes = vec![match opcode {
            "collective-permute" => (
                "source_target_pairs",
                matrix(&self.pairs.iter().map(|pair| vec![pair.source, pair.target]).collect_vec()),
            ),
            _ => ("replica_groups", matrix(&self.groups()?)),
        }];
        if self.channel > 0 {
            attributes
                .push(("channel_handle", format!("#stablehlo.channel_handle<handle = {}, type = 0>", self.channel)));
        }
        attributes.extend(self.has_global_ids.then(|| ("use_global_device_ids", "unit".to_owned())));
        Ok(attributes)
    }
}

/// -1 pads a row to the length of the longest.
fn matrix(rows: &[Vec<i64>]) -> String {
    let Some(longest @ 1..) = rows.iter().map(Vec::len).max() else { return "dense<> : tensor<0x0xi64>".to_owned() };
    let row = |row: &Vec<i64>| format!("[{}]", list(row.iter().copied().pad_using(longest, |_| -1)));
    format!("dense<[{}]> : tensor<{}x{longest}xi64>", list(rows.iter().map(row)), rows.len())
}

impl<'m> Writer<'m> {
    /// For an instruction that is a collective, or a phase of any asynchronous op.
    pub fn across_devices(&mut self, instruction: &Instruction, operands: &[&Operand<'m>]) -> Result<Vec<Value>> {
        let values = operands.iter().flat_map(|operand| operand.values.iter().cloned()).collect_vec();
        match phase(&instruction.opcode) {
            (opcode, "") | (opcode @ "all-reduce", "start") => {
                self.collective(instruction, opcode, operands, &instruction.shape)
            }
            ("all-reduce", _) | (_, "update") => Ok(values),
            // The others give a tuple of their operands, their results and words for XLA's own use.
            (_, "done") => {
                let start = operands.first().context("an instruction lacks its operand")?;
                Ok(start.values[start.instruction.shape.locate(&[1])?].to_vec())
            }
            (opcode, _) => {
                let [_, shape, words @ ..] = &instruction.shape.members[..] else {
                    anyhow::bail!("the start of an asynchronous op lacks the shape of its result")
                };
                let results = if instruction.is_asynchronous() {
                    let callee = *self.callees(instruction)?.first().context("an asynchronous op has no callee")?;
                    self.call(callee, values.clone())?
                } else {
                    self.collective(instruction, opcode, operands, shape)?
                };
                let mut all = [values, results].concat();
                for ty in words.iter().map(Shape::flatten).flatten_ok() {
                    let ty: String = ty?;
                    all.extend(self.emit(
                        &Op::new("stablehlo.constant", vec![]).with("value", format!("dense<0> : {ty}")),
                        vec![ty],
                    ));
                }
                Ok(all)
            }
        }
    }

    fn collective(
        &mut self,
        instruction: &Instruction,
        opcode: &str,
        operands: &[&Operand<'m>],
        shape: &Shape,
    ) -> Result<Vec<Value>> {
        let values = operands.iter().flat_map(|operand| operand.values.iter().cloned()).collect_vec();
        let (results, name) = (shape.flatten()?, format!("stablehlo.{}", opcode.replace('-', "_")));
        let has_more = values.len() > results.len();
        let regions = self.callees(instruction)?.into_iter().map(|callee| self.region(callee)).try_collect()?;
        let op = Op { name, operands: values, attributes: instruction.party(opcode)?, regions };
        let along = |op: Op, dim: String| {
            // `hlo-number-devices` takes a count of 0 for the size of the groups, which may not be known here.
            op.with("split_dimension", dim.clone()).with("concat_dimension", dim).with("split_count", "0".to_owned())
        };
        let op = match opcode {
            "all-gather" => op.with("all_gather_dim", instruction.dimension()?),
            "reduce-scatter" => op.with("scatter_dimension", instruction.dimension()?),
            "all-to-all" if instruction.dimensions.is_empty() => {
                return self.among_members(along(op, "0".to_owned()), shape);
            }
            "all-to-all" => along(op, instruction.dimension()?),
            "collective-permute" if has_more => {
                let help = "slice the tensor, permute the slice, and put it in place";
                self.refuse(instruction, "writes into slices of another tensor, which Floe lacks", help)?;
                return Ok(self.new_values(results));
            }
            "collective-broadcast" | "collective-reduce" if has_more => op.with("has_dynamic_root", "unit".to_owned()),
            _ => op,
        };
        Ok(self.emit(&op, results))
    }

    /// An all-to-all that has an operand for each device of a group, and no dimension. `op` works on their stack.
    fn among_members(&mut self, mut op: Op, shape: &Shape) -> Result<Vec<Value>> {
        let member = shape.members.first().unwrap_or(shape);
        let stack = |count: usize| {
            let dimensions = [&[count as i64], &member.dimensions[..]].concat();
            Shape { dimensions, is_dynamic: Vec::new(), ..member.clone() }.flatten()
        };
        let (count, one) = (op.operands.len(), stack(1)?);
        let reshape = |values| Op::new("stablehlo.reshape", values);
        let rows = op.operands.drain(..).flat_map(|value| self.emit(&reshape(vec![value]), one.clone())).collect();
        op.operands =
            self.emit(&Op::new("stablehlo.concatenate", rows).with("dimension", "0".to_owned()), stack(count)?);
        let exchanged = self.emit(&op, stack(count)?);
        let mut results = Vec::new();
        for row in 0..count as i64 {
            let rest = || member.dimensions.iter().copied();
            let slice = Op::new("stablehlo.slice", exchanged.clone())
                .with("start_indices", array("i64", [row].into_iter().chain(rest().map(|_| 0))))
                .with("limit_indices", array("i64", [row + 1].into_iter().chain(rest())))
                .with("strides", array("i64", vec![1; member.dimensions.len() + 1]));
            let own = self.emit(&slice, one.clone());
            results.extend(self.emit(&reshape(own), member.flatten()?));
        }
        Ok(results)
    }
}
