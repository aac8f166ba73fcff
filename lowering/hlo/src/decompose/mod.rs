//! `hlo-decompose`: spells each rare op in the common ones that `hlo-to-penguin` lowers.
//!
//! Where there is a choice, it uses what the engines compute: elementwise ops in `f32` or on bits, plain reductions and
//! matrix products. So it also replaces two common ops in their uses for `argmax` and top-k.
//!
//! It runs after inlining and `hlo-flatten-tuples`, so a region holds only ops on tensors. Ops are replaced last
//! first: the ops of a region are common by the time that their parent copies them. What is built is never visited.

mod aliases;
mod argmax;
mod batch_norm;
mod draws;
mod dynamic;
mod fourier;
mod linear_algebra;
mod loops;
mod polynomials;
mod pool_taps;
mod pooling;
mod products;
mod random;
mod ranking;

use floe_hlo::{Direction::Eq, chlo, is_complex, is_weak_order, stablehlo::AnyOp, to_dims};
use floe_mlir::{Builder, Op, Options, Pass, Result};

pub use self::{products::high_half, ranking::first_extreme};
use crate::{
    regions::{in_scalar_region, is_formula},
    tensor::{Combiner, Tensor, values, vectorize},
};

pub static PASS: Pass = Pass::on_module("hlo-decompose", "Spell rare ops in common ones", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    polynomials::unfuse(module);
    for op in Vec::from_iter(module.walk()).into_iter().rev() {
        let replacement = match (AnyOp::cast(op), chlo::AnyOp::cast(op)) {
            (None, None) => None,
            _ if is_empty(op) => {
                Some(op.results().map(|result| Tensor::full(Builder::before(op), result.ty(), 0.0)).collect())
            }
            (Some(any), _) => stablehlo(op, any)?,
            (_, Some(any)) => chlo(op, any)?,
        };
        if let Some(replacement) = replacement {
            op.replace_with(values(&replacement));
        }
    }
    // Only now is each combiner that draws the body of a loop, whose trips can be told apart.
    draws::replace(module)
}

fn is_empty(op: Op<'_>) -> bool {
    op.result_count() > 0 && op.results().all(|result| result.ty().element_count() == 0)
}

fn stablehlo<'c>(op: Op<'c>, any: AnyOp<'c>) -> Result<Option<Vec<Tensor<'c>>>> {
    use AnyOp::*;
    let (b, x) = (Builder::before(op), || Tensor::operand(op, 0));
    let ty = || op.result(0).ty();
    let has_formulas = || op.regions().all(|region| is_formula(region.block()));
    Ok(Some(match any {
        Constant(constant) => return Ok(aliases::resource(b, constant.value()).map(|listed| vec![listed])),
        Compare(compare) if is_weak_order(op) => {
            vec![x().compare_in_weak_order(compare.direction(), Tensor::operand(op, 1))]
        }
        Real(_) if !is_complex(x().ty()) => vec![x()],
        Imag(_) if !is_complex(x().ty()) => vec![x().imag()],
        Broadcast(_) => vec![x().broadcast(&ty().shape(), &Vec::from_iter(ty().rank() - x().rank()..ty().rank()))],
        TorchIndexSelect(select) => {
            vec![x().take(select.dim() as usize, Tensor::operand(op, 1), select.batch_dims() as usize)]
        }
        Map(_) => vectorize(op.body_block(), &Tensor::operands(op))?,
        Case(_) | If(_) if in_scalar_region(op) && has_formulas() => aliases::select_branch(op),

        Dot(_) => vec![x().dot(Tensor::operand(op, 1), ty().element())],
        Einsum(_) | UnaryEinsum(_) => vec![products::einsum(op)?],

        Reduce(reduce) if !has_formulas() => loops::reduce(reduce)?,
        ReduceWindow(reduce) if !has_formulas() => loops::reduce_window(reduce)?,
        Sort(sort) if !has_formulas() => loops::sort(sort)?,
        Reduce(reduce) => return Ok(argmax::decompose(reduce)),
        Sort(sort) => return Ok(ranking::sort_to_top_k(sort)),
        Scatter(scatter) if loops::needs_loop(scatter) => loops::scatter(scatter)?,
        SelectAndScatter(op) => vec![pooling::select_and_scatter(op)?],

        BatchNormGrad(op) => batch_norm::grad(op),
        BatchNormInference(op) => batch_norm::inference(op),
        BatchNormTraining(op) => batch_norm::training(op),
        Cholesky(op) => vec![linear_algebra::cholesky(op)?],
        TriangularSolve(op) => vec![linear_algebra::triangular_solve(op)?],
        Fft(op) => vec![fourier::fft(op)],
        RngBitGenerator(op) => random::rng_bit_generator(op),

        DynamicBroadcastInDim(op) => vec![x().broadcast(&ty().shape(), &to_dims(op.broadcast_dimensions()))],
        DynamicConv(op) => vec![dynamic::conv(op)?],
        DynamicGather(gather) => vec![x().gather(Tensor::operand(op, 1), &gather.indexing(), &ty().shape())],
        DynamicIota(op) => vec![Tensor::iota(b, ty(), op.iota_dimension() as usize)],
        DynamicPad(op) => vec![dynamic::pad(op)],
        DynamicReshape(_) | SetDimensionSize(_) => vec![x().reshape(&ty().shape())],
        GetDimensionSize(op) => vec![Tensor::full(b, ty(), x().size(op.dimension() as usize) as f64)],
        RealDynamicSlice(op) => vec![dynamic::slice(op)],
        _ => return Ok(None),
    }))
}

fn chlo<'c>(op: Op<'c>, any: chlo::AnyOp<'c>) -> Result<Option<Vec<Tensor<'c>>>> {
    use chlo::AnyOp::*;
    let (b, x) = (Builder::before(op), || Tensor::operand(op, 0));
    Ok(Some(match any {
        Conj(_) => vec![x().conjugate()],
        IsInf(_) => vec![x().abs().compare(Eq, f64::INFINITY)],
        IsNegInf(_) => vec![x().compare(Eq, f64::NEG_INFINITY)],
        IsPosInf(_) => vec![x().compare(Eq, f64::INFINITY)],
        Mulhi(_) => vec![products::high_half(x(), Tensor::operand(op, 1))],
        Constant(op) => vec![aliases::constant(b, op.value())],
        ConstantLike(op) => vec![Tensor::splat(b, &x().shape(), op.value())],

        RaggedDot(op) => vec![products::ragged_dot(op)],
        Scan(op) => loops::scan(op)?,
        TopK(top_k) => ranking::top_k(x(), top_k.k(), Combiner::Max).to_vec(),
        _ => return aliases::explicit_broadcast(op),
    }))
}
