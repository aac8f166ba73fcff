//! `hlo-least-work`: records what the program asks of Tensor and of HBM, for the roofline of its profile.
//!
//! The compiled program may multiply or copy more, which should count against it. So this runs before
//! `hlo-decompose` adds any product, and after `hlo-auto-cast` has chosen their types. A loop whose length depends on
//! data counts once, as it does in a profile, and a branch counts as its cheapest arm.

use floe_hlo::{Conv, chlo::RaggedDotOp, is_complex, part_of, stablehlo::AnyOp};
use floe_isa::Work;
use floe_mlir::{Block, FuncOp, Op, Options, Pass, Result, Type, Value};
use floe_module::{DONATED_INPUTS, record_least_work};
use floe_walrus::Embedded;
use rustc_hash::FxHashMap;

use crate::{calls::Functions, known::Known, split::moves_elements};

pub static PASS: Pass =
    Pass::on_module("hlo-least-work", "Record the products and the traffic that a program needs", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    let Some(body) = FuncOp::entry(module).ok().and_then(FuncOp::body) else { return Ok(()) };
    let donated = DONATED_INPUTS.read(module)?.unwrap_or_default();
    let mut counter =
        Counter { functions: Functions::of(module), known: Known::of(module), of_callees: FxHashMap::default() };
    let flops = counter.flops(body).map(|count| count as u64);

    let is_donated =
        |value: Value| value.as_argument().is_some_and(|(block, at)| block == body && donated.contains(&at));
    let read = body.arguments().map(|input| bytes_read(input, is_donated(input)));
    let written = body.terminator().operands().map(|output| bytes_written(output, &is_donated));
    record_least_work(module, Work { flops, hbm_bytes: read.chain(written).fold(0, u64::saturating_add) });
    Ok(())
}

/// By the width of the operands, as [`Work`] has them. The counts may pass any integer.
type Flops = [f64; 3];

struct Counter<'c> {
    functions: Functions<'c>,
    known: Known<'c>,
    of_callees: FxHashMap<FuncOp<'c>, Flops>,
}

impl<'c> Counter<'c> {
    fn flops(&mut self, block: Block<'c>) -> Flops {
        block.ops().map(|op| self.flops_of(op)).fold([0.0; 3], |sum, own| std::array::from_fn(|at| sum[at] + own[at]))
    }

    fn flops_of(&mut self, op: Op<'c>) -> Flops {
        if let Some(callee) = self.functions.callee(op) {
            let flops = self.of_callees.get(&callee).copied().unwrap_or_else(|| self.flops(callee.body_block()));
            return *self.of_callees.entry(callee).or_insert(flops);
        }
        match AnyOp::cast(op) {
            Some(AnyOp::While(repeat)) => {
                let trips = self.known.trips(repeat).map_or(1, |trips| trips.count) as f64;
                self.flops(repeat.body().block()).map(|count| count * trips)
            }
            Some(AnyOp::Case(_) | AnyOp::If(_)) => {
                let arms = op.regions().map(|arm| self.flops(arm.block()));
                arms.min_by(|a, b| a.iter().sum::<f64>().total_cmp(&b.iter().sum())).unwrap_or_default()
            }
            // What a hand-written kernel needs is not known, so the profile takes what it executes.
            _ if Embedded::is_called_by(op) => [0.0, f64::MAX, 0.0],
            _ => {
                let mut flops = [0.0; 3];
                if let Some(products) = products(op) {
                    let ty = op.operand(0).ty().element();
                    // Tensor takes integers as 16-bit floats.
                    let width = if ty.is_integer() { 1 } else { (ty.bit_width().unwrap_or(32) as usize / 16).min(2) };
                    flops[width] = 2.0 * products;
                }
                flops
            }
        }
    }
}

/// How many pairs of elements `op` multiplies, if it is a matmul or a convolution.
fn products(op: Op<'_>) -> Option<f64> {
    let count = |value: Value| value.ty().element_count() as f64;
    let sizes = |value: Value, dims: &[usize]| dims.iter().map(|&dim| value.ty().shape()[dim] as f64).product::<f64>();
    if let Some(ragged) = RaggedDotOp::cast(op) {
        return Some(count(op.operand(0)) * sizes(op.operand(1), &ragged.raggedness().sides[1].free));
    }
    match AnyOp::cast(op)? {
        AnyOp::Dot(_) => Some(count(op.result(0)) * sizes(op.operand(1), &[0])),
        AnyOp::DotGeneral(dot) => Some(count(op.result(0)) * sizes(dot.lhs(), &dot.sides()[0].contracting)),
        AnyOp::Convolution(conv) => {
            let [_, kernel, _] = Conv::from(conv).layouts();
            let window = sizes(conv.rhs(), &kernel.spatial) * sizes(conv.rhs(), &[kernel.feature]);
            // The zeros between the elements of a dilated input need no products.
            let slides = Conv::from(conv).slides().ok()?;
            let dilation: f64 = slides.iter().map(|slide| slide.padding.interior as f64 + 1.0).product();
            Some(count(op.result(0)) * window / dilation)
        }
        _ => None,
    }
}

fn bytes(ty: Type<'_>) -> u64 {
    let width = part_of(ty).element().byte_width().unwrap_or(1) * if is_complex(ty) { 2 } else { 1 };
    ty.element_count() as u64 * width as u64
}

/// An op that only moves elements reads no more than it gives. An update in place leaves the rest alone.
fn bytes_read(input: Value<'_>, is_donated: bool) -> u64 {
    let by_use = input.uses().into_iter().map(|found| match replaced_part(found.user) {
        Some(part) if is_donated && found.index == 0 => bytes_kept(found.user, part),
        None if moves_elements(found.user) => bytes(found.user.result(0).ty()),
        None if is_donated && found.user.name() == "func.return" => 0,
        _ => u64::MAX,
    });
    by_use.fold(0, u64::saturating_add).min(bytes(input.ty()))
}

/// What is read of the tensor that `update` changes: the part that it combines with, and all that its users need.
fn bytes_kept(update: Op<'_>, part: Value<'_>) -> u64 {
    let combines = update.regions().any(|region| region.block().argument(0).has_uses());
    bytes_read(update.result(0), true).saturating_add(if combines { bytes(part.ty()) } else { 0 })
}

fn bytes_written<'c>(output: Value<'c>, is_donated: &impl Fn(Value<'c>) -> bool) -> u64 {
    let (mut start, mut changed) = (output, 0u64);
    while let Some((update, part)) = start.defining_op().and_then(|op| Some((op, replaced_part(op)?))) {
        (start, changed) = (update.operand(0), changed.saturating_add(bytes(part.ty())));
    }
    if is_donated(start) { changed.min(bytes(output.ty())) } else { bytes(output.ty()) }
}

/// What `op` puts into its first operand, if it is an update.
fn replaced_part(op: Op<'_>) -> Option<Value<'_>> {
    match AnyOp::cast(op)? {
        AnyOp::DynamicUpdateSlice(update) => Some(update.update()),
        AnyOp::Scatter(scatter) if op.result_count() == 1 => Some(scatter.updates()[0]),
        _ => None,
    }
}
