//! `hlo-scatter-reductions`: makes a reduce-scatter of an all-reduce of which each device keeps only its own part.
//!
//! XLA's partitioner writes every scattered sum that way, with starts that it computes from the device's number. A
//! reduce-scatter sends half as much, and needs no slice after it. The pass runs after `hlo-simplify`, on the collectives of `hlo-expand-collectives`.

use floe_hlo::stablehlo::{AllReduceOp, ConvertOp, DynamicSliceOp};
use floe_mlir::{Op, Options, Pass, Result, Value};
use floe_module::devices_of;
use itertools::{Itertools, izip};

use super::{Party, by_device};
use crate::{
    known::Known,
    tensor::{Combiner, Tensor},
};

pub static PASS: Pass =
    Pass::on_module("hlo-scatter-reductions", "Make a reduce-scatter of an all-reduce and a slice", run);

struct Scatter<'c> {
    /// The all-reduce, any conversions of its result, and the slice.
    ops: Vec<Op<'c>>,
    combiner: Combiner,
    /// With each group in the order of its devices' parts.
    party: Party,
    dim: usize,
    /// For each dimension and each device: where the parts of its group start.
    starts: Vec<Vec<i64>>,
    /// Of a group's parts together.
    sizes: Vec<i64>,
}

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let (mut known, devices) = (Known::of(module), devices_of(module)?.get());
    let found = module.walk().filter_map(|op| Scatter::of(AllReduceOp::cast(op)?, &mut known, devices));
    found.collect_vec().into_iter().for_each(Scatter::apply);
    Ok(())
}

impl<'c> Scatter<'c> {
    fn of(reduce: AllReduceOp<'c>, known: &mut Known<'c>, devices: usize) -> Option<Self> {
        let sole_user =
            |value: Value<'c>| value.users().exactly_one().ok().filter(|user| user.block() == reduce.block());
        let mut ops = vec![*reduce, sole_user(reduce.result(0))?];
        while let Some(convert) = ConvertOp::cast(ops[ops.len() - 1]) {
            ops.push(sole_user(convert.result())?);
        }
        let slice =
            DynamicSliceOp::cast(ops[ops.len() - 1]).filter(|slice| slice.operand() == ops[ops.len() - 2].result(0))?;
        let (mut party, mut sizes) = (Party::of(*reduce).ok()?, slice.result().ty().shape());
        let mut starts = Vec::new();
        for (start, whole, &size) in izip!(slice.start_indices(), slice.operand().ty().shape(), &sizes) {
            let each = known.on_each_device(start, devices)?.into_iter();
            starts.push(each.map(|start| Some(start.as_whole()?.clamp(0, whole - size))).collect::<Option<Vec<_>>>()?);
        }

        let differs = |starts: &Vec<i64>| {
            party.groups.iter().any(|group| !group.iter().map(|&it| starts[it as usize]).all_equal())
        };
        let dim = starts.iter().positions(differs).exactly_one().ok()?;
        for group in &mut party.groups {
            group.sort_by_key(|&device| starts[dim][device as usize]);
            let first = starts[dim][group[0] as usize];
            for (position, &device) in izip!(0.., &*group) {
                let own = std::mem::replace(&mut starts[dim][device as usize], first);
                (own == first + position * sizes[dim]).then_some(())?;
            }
        }
        sizes[dim] *= party.size();
        let is_whole = party.groups.concat().len() == devices;
        is_whole.then_some(Self { ops, combiner: Combiner::of(reduce.body_block())?, party, dim, starts, sizes })
    }

    fn apply(self) {
        let mut x = Tensor::operand(self.ops[0], 0);
        for (dim, (starts, &size)) in izip!(&self.starts, &self.sizes).enumerate() {
            if size < x.size(dim) {
                x = x.rows_at(dim, by_device(x.builder(), starts), size);
            }
        }
        let (slice, before) = self.ops.split_last().expect("there is a slice");
        let part = self.party.reduce_scatter(x, self.dim, self.combiner);
        slice.replace_with([before.iter().fold(part, |x, op| x.convert(op.result(0).ty().element())).value]);
        before.iter().rev().for_each(|op| op.erase());
    }
}
