//! `hlo-expand-collectives`: spells every collective in those that the hardware has.
//!
//! The DMA engines move any bytes, but combine only three types of float, by a sum, a maximum or a minimum. For anything
//! else, each device fetches the terms and combines them itself, so that integers stay exact. A collective of several
//! tensors becomes one for each, which `penguin-schedule-collectives` joins again where that pays.
//!
//! It assumes `hlo-number-devices`. It runs after inlining, so a combiner holds no call, and before the passes that
//! replace types, which then meet only collectives that move elements.

use floe_hlo::{Direction, is_complex, stablehlo::AnyOp, written_groups};
use floe_isa::CollectiveKind;
use floe_mlir::{Attribute, Op, Options, Pass, Result};
use floe_module::{devices_of, target_of};
use itertools::{Itertools, izip};

use super::{Party, by_device, bytes, is_collective, must_run};
use crate::tensor::{Combiner, Tensor, values, vectorize};

pub static PASS: Pass = Pass::on_module("hlo-expand-collectives", "Spell collectives in those of the hardware", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    for op in module.walk().filter(|&op| is_collective(op)).collect_vec().into_iter().rev() {
        let collective = Collective { op, groups: written_groups(op)?, devices: devices_of(op)?.get() };
        let results: Vec<Tensor> = (0..op.result_count()).map(|index| collective.result(index)).try_collect()?;
        op.replace_with(values(&results));
    }
    Ok(())
}

struct Collective<'c> {
    op: Op<'c>,
    groups: Vec<Vec<i64>>,
    devices: usize,
}

impl<'c> Collective<'c> {
    fn result(&self, index: usize) -> Result<Tensor<'c>> {
        let (op, ty) = (self.op, self.op.result(index).ty());
        let x = Tensor::operand(op, index).convert(ty.element());
        let zeros = || Tensor::full(x.builder(), ty, 0.0);
        let any = AnyOp::cast(op).expect("it is a collective");
        match any {
            _ if ty.element_count() == 0 || !op.result(index).has_uses() && !must_run(op) => return Ok(zeros()),
            AnyOp::AllGather(_) | AnyOp::ReduceScatter(_) if ty.rank() == 0 => return Ok(x),
            AnyOp::CollectivePermute(_) if self.groups.is_empty() => return Ok(zeros()),
            AnyOp::CollectivePermute(_) => {
                let is_own = self.groups.iter().all(|pair| pair[0] == pair[1]);
                let received = if is_own { x } else { Party { groups: self.groups.clone() }.permute(x) };
                return Ok(self.only_on(self.groups.iter().map(|pair| pair[1]), received, zeros));
            }
            _ => {}
        }
        // A device that is in no group combines with none, and gets nothing from any other.
        let mut result = if matches!(any, AnyOp::AllReduce(_) | AnyOp::CrossReplicaSum(_)) { x } else { zeros() };
        for size in self.groups.iter().map(Vec::len).unique() {
            let party = Party { groups: self.groups.iter().filter(|group| group.len() == size).cloned().collect() };
            result = self.only_on(party.groups.concat(), self.among(&party, x, index)?, || result);
        }
        Ok(result)
    }

    fn among(&self, party: &Party, x: Tensor<'c>, index: usize) -> Result<Tensor<'c>> {
        let root = || match self.op.attribute("has_dynamic_root") {
            Some(_) => {
                let roots = Tensor::operand(self.op, self.op.result_count()).flatten();
                roots.slice(0, index as i64..index as i64 + 1).reshape(&[]).convert(x.signed(32))
            }
            None => Tensor::splat(x.builder(), &[], Attribute::int(x.signed(32), 0)),
        };
        Ok(match AnyOp::cast(self.op).expect("it is a collective") {
            AnyOp::AllGather(gather) => party.all_gather(x, gather.all_gather_dim() as usize),
            AnyOp::AllToAll(op) => party.all_to_all(x, op.split_dimension() as usize, op.concat_dimension() as usize),
            AnyOp::ReduceScatter(scatter) => self.reduce(party, x, Some(scatter.scatter_dimension() as usize))?,
            AnyOp::CollectiveBroadcast(_) => self.by_parts(party, x, |terms| Ok(terms.at(0, root()).squeeze(0)))?,
            AnyOp::CollectiveReduce(_) => {
                let positions = party.positions(self.devices).into_iter().map(Option::unwrap_or_default).collect_vec();
                let is_root = by_device(x.builder(), &positions).compare(Direction::Eq, root());
                is_root.broadcast(&x.shape(), &[]).select(self.reduce(party, x, None)?, 0.0)
            }
            _ => self.reduce(party, x, None)?,
        })
    }

    /// An all-reduce, or with a dimension a reduce-scatter.
    fn reduce(&self, party: &Party, x: Tensor<'c>, scattered: Option<usize>) -> Result<Tensor<'c>> {
        let combiner = self.op.regions().next().map_or(Some(Combiner::Add), |region| Combiner::of(region.block()));
        match (combiner, scattered) {
            _ if party.size() == 1 => Ok(x),
            (Some(Combiner::Add), _) if is_complex(x.ty()) => {
                Ok(self.reduce(party, x.real(), scattered)?.complex(self.reduce(party, x.imag(), scattered)?))
            }
            (Some(_), _) if x.element().is_float() && x.width() <= 8 => {
                Ok(self.reduce(party, x.widen(), scattered)?.convert(x.element()))
            }
            (Some(combiner), None) if Party::can_combine(x.element()) => Ok(party.all_reduce(x, combiner)),
            (Some(combiner), Some(dim)) if Party::can_combine(x.element()) => {
                Ok(party.reduce_scatter(x, dim, combiner))
            }
            (_, None) => self.by_parts(party, x, |terms| self.fold(terms, combiner)),
            (_, Some(dim)) => self.fold(party.all_to_all(x.unsqueeze(0), dim + 1, 0), combiner),
        }
    }

    /// Gives each device what `fold` makes of the tensors of its group, which it takes along a new first dimension.
    ///
    /// Each device folds all of a small tensor, and of a large one only a part, which it then shares.
    fn by_parts(
        &self,
        party: &Party,
        x: Tensor<'c>,
        fold: impl Fn(Tensor<'c>) -> Result<Tensor<'c>>,
    ) -> Result<Tensor<'c>> {
        let (size, count, fabric) = (party.size(), x.ty().element_count(), &target_of(self.op)?.fabric);
        let ns = |kind, copies: i64| party.ns(fabric, kind, bytes(x.ty()) * copies as u64);
        if size == 1 {
            return Ok(x);
        } else if ns(CollectiveKind::AllGather, size)
            <= ns(CollectiveKind::AllToAll, 1) + ns(CollectiveKind::AllGather, 1)
        {
            return fold(party.all_gather(x.unsqueeze(0), 0));
        }
        let spare = floe_hlo::Padding { high: (size - count % size) % size, ..Default::default() };
        let parts = x.flatten().pad(&[spare], 0.0).reshape(&[size, (count + spare.high) / size]);
        Ok(party.all_gather(fold(party.all_to_all(parts, 0, 0))?, 0).slice(0, 0..count).reshape(&x.shape()))
    }

    /// Combines `terms` along their first dimension, in their order.
    fn fold(&self, mut terms: Tensor<'c>, combiner: Option<Combiner>) -> Result<Tensor<'c>> {
        let element = terms.element();
        let pairwise = |pair: [Tensor<'c>; 2]| match combiner {
            Some(combiner) => Ok(combiner.apply(&pair)?[0]),
            None => {
                let block = self.op.body_block();
                let pair = izip!(pair, block.arguments()).map(|(x, argument)| x.convert(argument.ty().element()));
                Ok::<_, floe_mlir::Error>(vectorize(block, &pair.collect_vec())?[0].convert(element))
            }
        };
        if let Some(combiner) = combiner.filter(|_| !is_complex(terms.ty()) && !element.is_bool()) {
            return Ok(terms.reduce(combiner, &[0]));
        }
        // A region has no identity to start from, so neighbours are paired until one is left.
        while let count @ 2.. = terms.size(0) {
            let pairs = pairwise([0, 1].map(|side| terms.slice_by(0, side..count / 2 * 2, 2)))?;
            terms =
                if count % 2 == 0 { pairs } else { Tensor::concatenate(&[pairs, terms.slice(0, count - 1..count)], 0) };
        }
        Ok(terms.squeeze(0))
    }

    /// `x` on the `chosen` devices, and on any others `otherwise`.
    fn only_on(
        &self,
        chosen: impl IntoIterator<Item = i64>,
        x: Tensor<'c>,
        otherwise: impl FnOnce() -> Tensor<'c>,
    ) -> Tensor<'c> {
        let mut is_chosen = vec![0; self.devices];
        chosen.into_iter().for_each(|device| is_chosen[device as usize] = 1);
        if !is_chosen.contains(&0) {
            return x;
        }
        by_device(x.builder(), &is_chosen).compare(Direction::Ne, 0).broadcast(&x.shape(), &[]).select(x, otherwise())
    }
}
