//! Batch normalisation, computed in at least `f32`.

use floe_hlo::{
    other_dims,
    stablehlo::{BatchNormGradOp, BatchNormInferenceOp, BatchNormTrainingOp},
};
use floe_mlir::Op;

use crate::tensor::{Combiner, Tensor};

pub fn inference(op: BatchNormInferenceOp<'_>) -> Vec<Tensor<'_>> {
    let (batch, [x, scale, offset, mean, variance]) = Batch::read(*op, op.feature_index(), op.epsilon());
    batch.narrowed([batch.normalized(x - batch.spread(mean), variance, scale, offset)])
}

pub fn training(op: BatchNormTrainingOp<'_>) -> Vec<Tensor<'_>> {
    let (batch, [x, scale, offset]) = Batch::read(*op, op.feature_index(), op.epsilon());
    let mean = batch.sum(x) / batch.count();
    let centred = x - batch.spread(mean);
    let variance = batch.sum(centred * centred) / batch.count();
    batch.narrowed([batch.normalized(centred, variance, scale, offset), mean, variance])
}

pub fn grad(op: BatchNormGradOp<'_>) -> Vec<Tensor<'_>> {
    let (batch, [x, scale, mean, variance, gradient]) = Batch::read(*op, op.feature_index(), op.epsilon());
    let precision = batch.precision(variance);
    let standard = (x - batch.spread(mean)) * batch.spread(precision);
    let (of_scale, of_offset) = (batch.sum(gradient * standard), batch.sum(gradient));
    let through_statistics =
        batch.spread(of_offset / batch.count()) + standard * batch.spread(of_scale / batch.count());
    batch.narrowed([(gradient - through_statistics) * batch.spread(scale * precision), of_scale, of_offset])
}

struct Batch<'c> {
    operand: Tensor<'c>,
    /// All dimensions but the features.
    dims: Vec<usize>,
    epsilon: f64,
}

impl<'c> Batch<'c> {
    /// Also gives the op's operands, widened.
    fn read<const N: usize>(op: Op<'c>, feature: i64, epsilon: f64) -> (Self, [Tensor<'c>; N]) {
        let operand = Tensor::operand(op, 0);
        let batch = Self { operand, dims: other_dims(operand.rank(), &[&[feature as usize]]), epsilon };
        (batch, std::array::from_fn(|index| Tensor::operand(op, index).widen()))
    }

    fn count(&self) -> i64 {
        self.operand.sizes(&self.dims).into_iter().product()
    }

    fn sum(&self, tensor: Tensor<'c>) -> Tensor<'c> {
        tensor.reduce(Combiner::Add, &self.dims)
    }

    fn spread(&self, per_feature: Tensor<'c>) -> Tensor<'c> {
        per_feature.spread(&self.operand.shape(), &self.dims)
    }

    /// The reciprocal of the standard deviation.
    fn precision(&self, variance: Tensor<'c>) -> Tensor<'c> {
        (variance + self.epsilon).unary("rsqrt")
    }

    fn normalized(
        &self,
        centred: Tensor<'c>,
        variance: Tensor<'c>,
        scale: Tensor<'c>,
        offset: Tensor<'c>,
    ) -> Tensor<'c> {
        centred * self.spread(scale * self.precision(variance)) + self.spread(offset)
    }

    fn narrowed<const N: usize>(&self, results: [Tensor<'c>; N]) -> Vec<Tensor<'c>> {
        results.map(|result| result.convert(self.operand.element())).to_vec()
    }
}
