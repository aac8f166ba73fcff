//! Builds the collectives that the hardware has, and the numbers that differ from device to device.

use floe_hlo::written_groups;
use floe_isa::{AluOp, CollectiveKind, Groups, fabric::Fabric};
use floe_mlir::{Attribute, Builder, Context, Dense, FloatKind, Op, Result, Type, TypeKind};
use itertools::Itertools;

use crate::tensor::{Combiner, Tensor};

/// Groups of devices, all of one size. For a permute, each is a sender and its receiver.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Party {
    pub groups: Vec<Vec<i64>>,
}

impl Party {
    /// That of a collective which has been expanded.
    pub fn of(op: Op<'_>) -> Result<Self> {
        Ok(Self { groups: written_groups(op)? })
    }

    pub fn size(&self) -> i64 {
        self.groups[0].len() as i64
    }

    /// Whether the DMA engines combine such elements exactly as the program would.
    pub fn can_combine(element: Type<'_>) -> bool {
        matches!(element.kind(), TypeKind::Float(FloatKind::F32 | FloatKind::BF16 | FloatKind::F16))
    }

    /// The groups as the rows of a matrix. -1 pads one that is shorter than another.
    pub fn attribute<'c>(&self, context: Context<'c>) -> Attribute<'c> {
        let longest = self.groups.iter().map(Vec::len).max().unwrap_or(2);
        let numbers = self.groups.iter().flat_map(|group| group.iter().copied().pad_using(longest, |_| -1));
        let ty = Type::tensor(&[self.groups.len() as i64, longest as i64], Type::integer(context, 64));
        Dense::new(ty, &numbers.flat_map(i64::to_le_bytes).collect_vec()).attribute()
    }

    /// The place of each of `devices` in its group, if it is in one.
    pub fn positions(&self, devices: usize) -> Vec<Option<i64>> {
        let mut positions = vec![None; devices];
        for (position, &device) in self.groups.iter().flat_map(|group| (0..).zip(group)) {
            positions[device as usize] = Some(position);
        }
        positions
    }

    /// The time of a collective whose whole tensor has `bytes`.
    pub fn ns(&self, fabric: &Fabric, kind: CollectiveKind, bytes: u64) -> f64 {
        fabric.ns(kind, Groups { devices: &self.groups.concat(), size: self.size() as usize }, bytes)
    }

    pub fn all_reduce<'c>(&self, x: Tensor<'c>, combiner: Combiner) -> Tensor<'c> {
        self.build("stablehlo.all_reduce", x, x.shape(), &[], Some(combiner))
    }

    pub fn reduce_scatter<'c>(&self, x: Tensor<'c>, dim: usize, combiner: Combiner) -> Tensor<'c> {
        let mut shape = x.shape();
        shape[dim] /= self.size();
        self.build("stablehlo.reduce_scatter", x, shape, &[("scatter_dimension", dim as i64)], Some(combiner))
    }

    pub fn all_gather<'c>(&self, x: Tensor<'c>, dim: usize) -> Tensor<'c> {
        let mut shape = x.shape();
        shape[dim] *= self.size();
        self.build("stablehlo.all_gather", x, shape, &[("all_gather_dim", dim as i64)], None)
    }

    pub fn all_to_all<'c>(&self, x: Tensor<'c>, split: usize, concat: usize) -> Tensor<'c> {
        let mut shape = x.shape();
        shape[split] /= self.size();
        shape[concat] *= self.size();
        let numbers =
            [("split_dimension", split as i64), ("concat_dimension", concat as i64), ("split_count", self.size())];
        self.build("stablehlo.all_to_all", x, shape, &numbers, None)
    }

    pub fn permute<'c>(&self, x: Tensor<'c>) -> Tensor<'c> {
        let pairs = self.attribute(x.ty().context());
        x.build("stablehlo.collective_permute", &[], x.ty(), |op| op.attribute("source_target_pairs", pairs))
    }

    fn build<'c>(
        &self,
        name: &'static str,
        x: Tensor<'c>,
        shape: Vec<i64>,
        numbers: &[(&'static str, i64)],
        combiner: Option<Combiner>,
    ) -> Tensor<'c> {
        if self.size() == 1 {
            return x;
        }
        let context = x.ty().context();
        let numbers = numbers.iter().map(|&(name, number)| (name, Attribute::i64(context, number)));
        let built = x.build(name, &[], Type::tensor(&shape, x.element()), |op| {
            op.attribute("replica_groups", self.attribute(context)).attributes(numbers).regions(combiner.iter().count())
        });
        let Some(combiner) = combiner else { return built };
        built.fill_region(&[x, x], |pair| combiner.apply(pair)).expect("a combiner cannot fail")
    }
}

pub fn combiner_op(combiner: Combiner) -> AluOp {
    match combiner {
        Combiner::Add => AluOp::Add,
        Combiner::Max => AluOp::Maximum,
        Combiner::Min => AluOp::Minimum,
    }
}

/// An `i32` of rank 0, which on each device is its own of `numbers`.
pub fn by_device<'c>(b: Builder<'c>, numbers: &[i64]) -> Tensor<'c> {
    let word = Type::integer(b.context(), 32);
    if numbers.iter().all_equal() {
        return Tensor::splat(b, &[], Attribute::int(word, numbers[0]));
    }
    let id = b.op("stablehlo.replica_id").result(Type::tensor(&[], Type::unsigned(b.context(), 32))).value();
    let id = Tensor::new(b, id).convert(word);
    if numbers.iter().copied().eq(0..numbers.len() as i64) {
        id
    } else {
        Tensor::list(b, word, numbers).at(0, id).reshape(&[])
    }
}
