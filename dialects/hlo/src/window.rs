//! Padding and sliding windows, one dimension at a time.
//!
//! The readers here check the attributes that they read, so verifiers and lowerings share them.

use std::ops::Deref;

use floe_mlir::{Attribute, Op, Result, ensure};
use itertools::izip;

use crate::stablehlo::{ConvolutionOp, DynamicConvOp, PadOp, ReduceWindowOp, SelectAndScatterOp};

/// No padding, step or padded size may exceed this, which keeps index arithmetic far from overflow.
const LIMIT: i64 = 1 << 48;

/// What is put around and between the elements along one dimension. A negative edge cuts elements off.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Padding {
    pub low: i64,
    pub high: i64,
    pub interior: i64,
}

impl Padding {
    pub fn padded_size(self, size: i64) -> i64 {
        spread(size, self.interior.saturating_add(1)).saturating_add(self.low).saturating_add(self.high)
    }

    fn check(self, op: Op<'_>, size: i64) -> Result<()> {
        let amounts = [self.low, self.high, self.interior, self.padded_size(size)];
        ensure!(
            amounts.iter().all(|amount| (-LIMIT..=LIMIT).contains(amount)),
            op,
            "pads {size} elements by {} low, {} high and {} interior, which is beyond 2^48",
            self.low,
            self.high,
            self.interior
        );
        Ok(())
    }
}

/// How a window moves along one dimension of its padded input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Slide {
    /// The input's dilation is the interior padding.
    pub padding: Padding,
    /// The number of elements that the window reads.
    pub size: i64,
    /// The distance between the elements that it reads.
    pub dilation: i64,
    /// The distance between its positions.
    pub stride: i64,
}

impl Slide {
    /// The part of the padded input that the window reads when it has `positions`.
    pub fn span(self, positions: i64) -> i64 {
        (positions - 1).saturating_mul(self.stride).saturating_add(spread(self.size, self.dilation))
    }

    /// The number of places where the window fits in an input of `size`.
    pub fn positions(self, size: i64) -> i64 {
        let (padded, reach) = (self.padding.padded_size(size), spread(self.size, self.dilation));
        if padded <= 0 || reach > padded { 0 } else { (padded - reach) / self.stride + 1 }
    }
}

/// The span of `count` elements that are `step` apart.
fn spread(count: i64, step: i64) -> i64 {
    if count == 0 { 0 } else { (count - 1).saturating_mul(step).saturating_add(1) }
}

impl PadOp<'_> {
    /// One for each dimension.
    pub fn paddings(self) -> Result<Vec<Padding>> {
        let shape = self.operand().ty().shape();
        let list = |name, values| per_dim(*self, name, values, shape.len());
        let (lows, highs) = (list("low", self.edge_padding_low())?, list("high", self.edge_padding_high())?);
        izip!(&shape, lows, highs, list("interior", self.interior_padding())?)
            .map(|(&size, low, high, interior)| {
                ensure!(interior >= 0, self, "has interior padding {interior}, which must not be negative");
                let padding = Padding { low, high, interior };
                padding.check(*self, size).map(|()| padding)
            })
            .collect()
    }
}

impl ReduceWindowOp<'_> {
    /// One for each dimension.
    pub fn slides(self) -> Result<Vec<Slide>> {
        pooling_slides(*self)
    }
}

impl SelectAndScatterOp<'_> {
    /// One for each dimension. None has a dilation.
    pub fn slides(self) -> Result<Vec<Slide>> {
        pooling_slides(*self)
    }
}

fn pooling_slides(op: Op<'_>) -> Result<Vec<Slide>> {
    let shape = op.operand(0).ty().shape();
    slides(op, ["base_dilations", "window_dilations"], &shape, &steps(op, "window_dimensions", shape.len())?)
}

/// What a `convolution` and a `dynamic_conv` share. The slides of the second have no edges.
#[derive(Clone, Copy)]
pub struct Conv<'c>(Op<'c>);

impl<'c> From<ConvolutionOp<'c>> for Conv<'c> {
    fn from(op: ConvolutionOp<'c>) -> Self {
        Self(*op)
    }
}

impl<'c> From<DynamicConvOp<'c>> for Conv<'c> {
    fn from(op: DynamicConvOp<'c>) -> Self {
        Self(*op)
    }
}

impl<'c> Deref for Conv<'c> {
    type Target = Op<'c>;

    fn deref(&self) -> &Op<'c> {
        &self.0
    }
}

impl Conv<'_> {
    /// The number of feature groups, and that of batch groups.
    pub fn group_counts(self) -> [i64; 2] {
        ["feature_group_count", "batch_group_count"]
            .map(|name| self.attribute(name).and_then(Attribute::as_int).expect("ODS requires the group counts"))
    }

    /// One for each spatial dimension. The layouts must fit the operands.
    pub fn slides(self) -> Result<Vec<Slide>> {
        let [input, kernel, _] = self.layouts();
        let [extents, sizes] = [(self.operand(0), input), (self.operand(1), kernel)].map(|(operand, layout)| {
            let shape = operand.ty().shape();
            layout.spatial.iter().map(|&dim| shape[dim]).collect::<Vec<_>>()
        });
        slides(*self, ["lhs_dilation", "rhs_dilation"], &extents, &sizes)
    }

    /// Whether the kernel is read backwards, for each spatial dimension.
    pub fn reversals(self) -> Result<Vec<bool>> {
        let count = self.layouts()[0].spatial.len();
        let written = self.attribute("window_reversal").and_then(Attribute::as_bools);
        per_dim(*self, "window_reversal", written.unwrap_or(vec![false; count]), count)
    }
}

/// Reads the attributes that windowed ops share. They differ in what they call the input's and the window's dilation.
fn slides(op: Op<'_>, dilation_names: [&str; 2], extents: &[i64], sizes: &[i64]) -> Result<Vec<Slide>> {
    let count = extents.len();
    let (spacings, dilations) = (steps(op, dilation_names[0], count)?, steps(op, dilation_names[1], count)?);
    let (strides, edges) = (steps(op, "window_strides", count)?, edges(op, count)?);
    izip!(extents, sizes, spacings, dilations, strides, edges.chunks(2))
        .map(|(&extent, &size, spacing, dilation, stride, edges)| {
            let padding = Padding { low: edges[0], high: edges[1], interior: spacing - 1 };
            padding.check(op, extent).map(|()| Slide { padding, size, dilation, stride })
        })
        .collect()
}

/// A list of positive integers that defaults to ones.
fn steps(op: Op<'_>, name: &str, count: usize) -> Result<Vec<i64>> {
    let steps = op.attribute(name).and_then(Attribute::as_ints).unwrap_or(vec![1; count]);
    ensure!(
        steps.iter().all(|step| (1..=LIMIT).contains(step)),
        op,
        "has {name} {steps:?}, but each must be 1 to 2^48"
    );
    per_dim(op, name, steps, count)
}

/// The low and the high padding of each dimension in turn.
fn edges(op: Op<'_>, count: usize) -> Result<Vec<i64>> {
    let Some(padding) = op.attribute("padding") else { return Ok(vec![0; 2 * count]) };
    let shape = padding.ty().expect("ODS requires dense integers").shape();
    ensure!(shape == [count as i64, 2], op, "has padding of shape {shape:?}, but needs [{count}, 2]");
    Ok(padding.as_ints().expect("ODS requires dense integers"))
}

pub(crate) fn per_dim<T>(op: Op<'_>, name: &str, values: Vec<T>, count: usize) -> Result<Vec<T>> {
    ensure!(values.len() == count, op, "has {} entries in {name}, but needs {count}", values.len());
    Ok(values)
}
