//! Computes a transposed convolution without the zeros that it puts between its input's elements.
//!
//! With the input dilated by s, an output meets every s-th tap, and its remainder by s says which. So each remainder
//! becomes a set of output features of a plain convolution with a smaller window, and the sets are then interleaved.

use floe_hlo::{Conv, Slide, stablehlo::ConvolutionOp};
use floe_mlir::Type;
use itertools::{Itertools, izip};

use crate::tensor::{Tensor, padding_attribute};

/// One spatial dimension, as the plain convolution has it.
struct Undilated {
    factor: i64,
    taps: i64,
    padding: [i64; 2],
    /// Its outputs, and how many of the interleaved ones come before those that were asked for.
    outputs: i64,
    skipped: i64,
}

impl Undilated {
    /// Every remainder must have as many taps. Zeros to fill the window up would spread an infinity.
    fn of(slide: Slide, inputs: i64, wanted: i64) -> Option<Self> {
        let factor = slide.padding.interior + 1;
        if slide.stride != 1 || slide.dilation != 1 || slide.size % factor != 0 {
            return None;
        }
        let (taps, start) = (slide.size / factor, slide.size - 1 - slide.padding.low);
        let (low, skipped) = (taps - 1 - start.div_euclid(factor), start.rem_euclid(factor));
        let outputs = (skipped + wanted + factor - 1) / factor;
        Some(Self { factor, taps, padding: [low, outputs + taps - 1 - inputs - low], outputs, skipped })
    }
}

pub fn without_zeros<'c>(op: ConvolutionOp<'c>) -> Option<Tensor<'c>> {
    let ([x, filters], ty) = ([0, 1].map(|position| Tensor::operand(*op, position)), op.result().ty());
    let (conv, wanted) = (Conv::from(op), ty.shape());
    let ([input, kernel, output], slides) = (conv.layouts(), conv.slides().ok()?);
    let is_grouped = op.feature_group_count() > 1 || op.batch_group_count() > 1;
    let is_empty = [x.ty(), filters.ty(), ty].iter().any(|ty| ty.element_count() == 0);
    if is_grouped || is_empty || slides.iter().all(|slide| slide.padding.interior == 0) {
        return None;
    }
    let dims = izip!(slides, &input.spatial, &output.spatial);
    let dims: Vec<_> =
        dims.map(|(slide, &from, &to)| Undilated::of(slide, x.size(from), wanted[to])).collect::<Option<_>>()?;
    let reversed = izip!(&kernel.spatial, conv.reversals().ok()?).filter(|it| it.1).map(|it| *it.0).collect_vec();

    // Move the remainders from the window to the features. The last tap of each step serves the first remainder.
    let mut pieces = Pieces::of(&filters.shape());
    izip!(&dims, &kernel.spatial).for_each(|(dim, &along)| pieces.0[along] = vec![dim.taps, dim.factor]);
    let mut places = pieces.places();
    let remainders = kernel.spatial.iter().flat_map(|&along| places[along].pop()).collect_vec();
    places[kernel.outer].splice(..0, remainders.iter().copied());
    let filters = joined(filters.reverse(&reversed).reshape(&pieces.0.concat()).reverse(&remainders), &places);

    let mut shape = wanted.clone();
    shape[output.feature] = filters.size(kernel.outer);
    izip!(&dims, &output.spatial).for_each(|(dim, &along)| shape[along] = dim.outputs);
    let sets = Tensor::copy_op(*op, &[x, filters], Type::tensor(&shape, ty.element()));
    let plain = sets.value.defining_op().expect("it was just built");
    plain.set_attribute("padding", padding_attribute(x.builder(), dims.iter().map(|dim| dim.padding)));
    plain.remove_attribute("lhs_dilation");
    plain.remove_attribute("window_reversal");

    // Move them from the features to the positions.
    let mut pieces = Pieces::of(&shape);
    pieces.0[output.feature] = dims.iter().map(|dim| dim.factor).chain([wanted[output.feature]]).collect();
    let mut places = pieces.places();
    for &along in &output.spatial {
        let remainder = places[output.feature].remove(0);
        places[along].push(remainder);
    }
    let interleaved = joined(sets.reshape(&pieces.0.concat()), &places);
    let cropped =
        |y: Tensor<'c>, (dim, &along): (&Undilated, &usize)| y.slice(along, dim.skipped..dim.skipped + wanted[along]);
    Some(izip!(&dims, &output.spatial).fold(interleaved, cropped))
}

/// For each dimension of a tensor, the sizes of those that it is cut into.
struct Pieces(Vec<Vec<i64>>);

impl Pieces {
    fn of(shape: &[i64]) -> Self {
        Self(shape.iter().map(|&size| vec![size]).collect())
    }

    /// The position of each among them all.
    fn places(&self) -> Vec<Vec<usize>> {
        let mut next = 0..;
        self.0.iter().map(|sizes| next.by_ref().take(sizes.len()).collect()).collect()
    }
}

/// `x` with each list of its dimensions made into one.
fn joined<'c>(x: Tensor<'c>, lists: &[Vec<usize>]) -> Tensor<'c> {
    x.transpose(&lists.concat()).reshape(&lists.iter().map(|dims| x.sizes(dims).iter().product()).collect_vec())
}
