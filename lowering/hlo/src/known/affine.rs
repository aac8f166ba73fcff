//! Linear functions of an element's position, and what views do to them.

use floe_hlo::{stablehlo::AnyOp, to_dims};
use floe_mlir::{Op, Value};
use itertools::izip;

/// `constant + Σ step × index`, with a step for each dimension. One of a single element has the step 0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Affine {
    pub constant: i64,
    pub steps: Vec<i64>,
}

impl Affine {
    pub fn constant(constant: i64, rank: usize) -> Self {
        Self { constant, steps: vec![0; rank] }
    }

    /// The index along `dim`.
    pub fn index(shape: &[i64], dim: usize) -> Self {
        let mut index = Self::constant(0, shape.len());
        index.steps[dim] = i64::from(shape[dim] > 1);
        index
    }

    /// The number of an element in row-major order.
    pub fn row_major(shape: &[i64]) -> Self {
        let step = |dim: usize| if shape[dim] > 1 { shape[dim + 1..].iter().product() } else { 0 };
        Self { constant: 0, steps: (0..shape.len()).map(step).collect() }
    }

    pub fn plus(mut self, constant: i64) -> Self {
        self.constant = self.constant.saturating_add(constant);
        self
    }

    /// The arithmetic saturates, which [`Self::bounds`] then shows.
    pub fn plus_scaled(mut self, other: &Self, factor: i64) -> Self {
        for (own, step) in izip!(&mut self.steps, &other.steps) {
            *own = own.saturating_add(step.saturating_mul(factor));
        }
        self.plus(other.constant.saturating_mul(factor))
    }

    pub fn scaled(&self, factor: i64) -> Self {
        Self::constant(0, self.steps.len()).plus_scaled(self, factor)
    }

    /// The function that is negative exactly where this one is not.
    pub fn complement(&self) -> Self {
        self.scaled(-1).plus(-1)
    }

    pub fn at(&self, position: &[i64]) -> i64 {
        self.constant + izip!(&self.steps, position).map(|(step, index)| step * index).sum::<i64>()
    }

    /// The least and the greatest value in a tensor of `shape`.
    pub fn bounds(&self, shape: &[i64]) -> (i64, i64) {
        let reaches = izip!(&self.steps, shape).map(|(step, size)| step.saturating_mul(size - 1));
        reaches.fold((self.constant, self.constant), |(low, high), reach| {
            (low.saturating_add(reach.min(0)), high.saturating_add(reach.max(0)))
        })
    }

    /// This function of the operand of `view`, as one of its result. `None` if that is not linear.
    pub fn through(&self, view: Op<'_>) -> Option<Self> {
        let (from, to) = (view.operand(0).ty().shape(), view.result(0).ty().shape());
        let mut result = Self::constant(self.constant, to.len());
        match AnyOp::cast(view)? {
            AnyOp::Reshape(_) => return self.reshaped(&from, &to),
            AnyOp::BroadcastInDim(op) => {
                izip!(to_dims(op.broadcast_dimensions()), &self.steps).for_each(|(dim, &step)| result.steps[dim] = step)
            }
            AnyOp::Transpose(op) => {
                result.steps = to_dims(op.permutation()).iter().map(|&dim| self.steps[dim]).collect()
            }
            AnyOp::Slice(op) => {
                result.constant = self.at(&op.start_indices());
                let step = |(step, stride, &size): (&i64, i64, &i64)| if size > 1 { step * stride } else { 0 };
                result.steps = izip!(&self.steps, op.strides(), &to).map(step).collect();
            }
            AnyOp::Reverse(op) => {
                result = self.clone();
                for dim in to_dims(op.dimensions()) {
                    result.constant += self.steps[dim] * (to[dim] - 1);
                    result.steps[dim] *= -1;
                }
            }
            _ => return None,
        }
        Some(result)
    }

    /// The same function of elements that had the shape `from`, in the shape `to`.
    pub fn reshaped(&self, from: &[i64], to: &[i64]) -> Option<Self> {
        // Dimensions that continue each other form one run, of a size and a step. The innermost comes last.
        let mut runs: Vec<(i64, i64)> = Vec::new();
        for (&size, &step) in izip!(from, &self.steps).filter(|(size, _)| **size > 1) {
            let outer = runs.pop_if(|outer| outer.1 == step * size);
            runs.push((outer.map_or(1, |outer| outer.0) * size, step));
        }
        let mut result = Self::constant(self.constant, to.len());
        for (&size, own) in izip!(to, &mut result.steps).rev().filter(|(size, _)| **size > 1) {
            let (length, step) = runs.pop().filter(|run| run.0 % size == 0)?;
            *own = step;
            if length > size {
                runs.push((length / size, step * size));
            }
        }
        Some(result)
    }
}

/// Whether `op` only shows the elements of its operand at other positions.
pub fn is_view(op: Op<'_>) -> bool {
    use AnyOp::*;
    matches!(AnyOp::cast(op), Some(BroadcastInDim(_) | Reshape(_) | Reverse(_) | Slice(_) | Transpose(_)))
}

/// The tensor that `value` is a view of, perhaps in another float type, and the number there of each element.
pub fn unspread(value: Value<'_>) -> Option<(Value<'_>, Affine)> {
    let converts_floats = |op: Op| {
        matches!(AnyOp::cast(op), Some(AnyOp::Convert(_)))
            && [op.operand(0), op.result(0)].iter().all(|side| side.ty().element().is_float())
    };
    let (mut source, mut views) = (value, Vec::new());
    while let Some(op) = source.defining_op().filter(|&op| is_view(op) || converts_floats(op)) {
        views.extend(is_view(op).then_some(op));
        source = op.operand(0);
    }
    let numbers = Affine::row_major(&source.ty().shape());
    Some((source, views.into_iter().rev().try_fold(numbers, |numbers, view| numbers.through(view))?))
}
