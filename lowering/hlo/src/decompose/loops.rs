//! The ops that only a loop computes: a general scan, a scatter whose inputs depend on each other, and any op whose
//! region is more than a formula of scalars. They are slow, and are here so that every valid program compiles.

use floe_hlo::{
    Direction::{Eq, Ge, Gt, Le, Lt},
    chlo::ScanOp,
    is_complex, other_dims,
    stablehlo::{AnyOp, ReduceOp, ReduceWindowOp, ScatterOp, SortOp},
    to_dims,
};
use floe_mlir::{Builder, Mapping, Op, Result, Type};
use itertools::{Itertools, izip};

use crate::{
    regions::{couples_inputs, is_formula, sole_op},
    tensor::{Combiner, Tensor, repeat, values, vectorize},
};

pub fn scan(op: ScanOp<'_>) -> Result<Vec<Tensor<'_>>> {
    let (b, dim, output_count) = (Builder::before(*op), op.dimension() as usize, op.result_count() - op.inits().len());
    let in_order = |x| if op.is_reverse() == Some(true) { Tensor::reverse(x, &[dim]) } else { x };
    let operands = Tensor::operands(*op);
    let (inputs, inits) = operands.split_at(op.inputs().len());
    let inputs = inputs.iter().copied().map(in_order).collect_vec();
    let outputs = op.results().take(output_count).map(|output| Tensor::full(b, output.ty(), 0.0)).collect_vec();
    let length = inputs.iter().chain(&outputs).map(|x| x.size(dim)).chain(op.scan_dim_size()).next().unwrap_or(0);

    let mut results = repeat(length, 0, &[&outputs, inits].concat(), |step, state| {
        let (outputs, carried) = state.split_at(output_count);
        let slices = inputs.iter().map(|input| input.at(dim, step).squeeze(dim)).collect_vec();
        let mut arguments: Mapping = izip!(op.body_block().arguments(), values(&[&slices, carried].concat())).collect();
        let inside = step.builder();
        let mut next = inside.clone_body(op.body_block(), &mut arguments).into_iter().map(|x| Tensor::new(inside, x));
        let filled = izip!(outputs, &mut next).map(|(output, slice)| output.put(dim, step, slice.unsqueeze(dim)));
        Ok([filled.collect_vec(), next.collect()].concat())
    })?;
    results[..output_count].iter_mut().for_each(|output| *output = in_order(*output));
    Ok(results)
}

pub fn reduce(op: ReduceOp<'_>) -> Result<Vec<Tensor<'_>>> {
    let dims = to_dims(op.dimensions()).into_iter().sorted().collect_vec();
    fold(*op, &Tensor::operands(*op)[..op.result_count()], &dims)
}

/// Gives each window dimensions of its own, and reduces those.
pub fn reduce_window(op: ReduceWindowOp<'_>) -> Result<Vec<Tensor<'_>>> {
    let (slides, operands, positions) = (op.slides()?, Tensor::operands(*op), op.result(0).ty().shape());
    let paddings = slides.iter().map(|slide| slide.padding).collect_vec();
    let windows = izip!(&operands, &operands[op.result_count()..]).map(|(input, &init)| {
        slides.iter().enumerate().fold(input.pad_with(&paddings, init), |x, (dim, slide)| {
            let counted =
                |along| Tensor::iota(x.builder(), Type::tensor(&[positions[dim], slide.size], x.signed(64)), along);
            x.take(2 * dim, counted(0) * slide.stride + counted(1) * slide.dilation, 0)
        })
    });
    fold(*op, &windows.collect_vec(), &(0..slides.len()).map(|dim| 2 * dim + 1).collect_vec())
}

/// Combines one slice of `inputs` at a time, with the initial values and the region of `op`.
fn fold<'c>(op: Op<'c>, inputs: &[Tensor<'c>], dims: &[usize]) -> Result<Vec<Tensor<'c>>> {
    let (shape, steps) = (op.result(0).ty().shape(), inputs[0].sizes(dims).into_iter().product());
    let order = [dims, &other_dims(inputs[0].rank(), &[dims])].concat();
    let (inputs, inits): (Vec<Tensor>, Vec<Tensor>) =
        izip!(inputs, Tensor::operands(op).split_off(inputs.len()), op.results())
            .map(|(input, init, result)| {
                let slices = input.transpose(&order).reshape(&[&[steps], &shape[..]].concat());
                (slices.convert(result.ty().element()), init.convert(result.ty().element()).broadcast(&shape, &[]))
            })
            .unzip();
    repeat(steps, 0, &inits, |step, sums| {
        let next = inputs.iter().map(|input| input.at(0, step).squeeze(0));
        vectorize(op.body_block(), &sums.iter().copied().chain(next).collect_vec())
    })
}

/// Compares all pairs. An element's place is the number of those that come before it.
pub fn sort(op: SortOp<'_>) -> Result<Vec<Tensor<'_>>> {
    let (dim, last) = (op.sorted_dim(), op.operand(0).ty().rank() - 1);
    let inputs = Tensor::operands(*op).into_iter().map(|input| input.swap(dim, last)).collect_vec();
    let (own, other, shape) = (last, last + 1, [inputs[0].shape(), vec![inputs[0].size(last)]].concat());
    let pairs = inputs.iter().flat_map(|input| [other, own].map(|repeated| input.spread(&shape, &[repeated])));
    let less = vectorize(op.body_block(), &pairs.collect_vec())?[0];
    let [row, column] = [own, other].map(|along| less.indices(along, less.signed(32)));
    let before = (column.compare(Lt, row) & !less) | (column.compare(Gt, row) & less.swap(own, other));
    let places = before.convert(row.element()).reduce_across(Combiner::Add, &[other]);
    let sources = places.compare(Eq, column).select(row, 0).reduce(Combiner::Max, &[own]);
    Ok(inputs.into_iter().map(|input| input.take(last, sources, last).swap(dim, last)).collect())
}

/// Whether the combiner is no formula, or needs several tensors at once. The parts of a complex input count as two.
pub fn needs_loop(op: ScatterOp<'_>) -> bool {
    let block = op.body_block();
    let replaces = block.terminator().operands().eq(block.arguments().skip(op.result_count()));
    let by_parts = replaces || matches!(sole_op(block), Some(AnyOp::Add(_) | AnyOp::Subtract(_)));
    !is_formula(block) || couples_inputs(block) || !by_parts && op.results().any(|result| is_complex(result.ty()))
}

/// Reads, combines and writes back one window at a time, in flattened inputs.
pub fn scatter<'c>(op: ScatterOp<'c>) -> Result<Vec<Tensor<'c>>> {
    let (dims, count, operands) = (op.indexing(), op.result_count(), Tensor::operands(*op));
    let (indices, shape, updated) = (operands[count], operands[0].shape(), operands[count + 1]);
    let widened =
        |first: usize| izip!(&operands[first..], op.results()).map(|(x, like)| x.convert(like.ty().element()));
    if updated.ty().element_count() == 0 {
        return Ok(widened(0).collect());
    }

    let outer = dims.slices_outer_dims(updated.rank());
    let table = [&outer, &dims.window_dims].map(|part| updated.sizes(part).into_iter().product());
    let by_window = |x: Tensor<'c>| x.transpose(&[outer.as_slice(), &dims.window_dims].concat()).reshape(&table);
    let (b, long) = (indices.builder(), indices.signed(64));
    let numbered = Tensor::iota(b, Type::tensor(&[shape.iter().product()], long), 0).reshape(&shape);
    let places = by_window(numbered.gather(indices, &dims, &updated.shape()));
    let updates = widened(count + 1).map(by_window).collect_vec();

    let vector = dims.index_vector_dim;
    let starts = (if vector == indices.rank() { indices.unsqueeze(vector) } else { indices }).convert(long);
    let window = dims.window_shape(shape.len(), &updated.shape());
    let lasts = Tensor::list(b, long, &dims.index_map.iter().map(|&dim| shape[dim] - window[dim]).collect_vec());
    let fits = starts.compare(Ge, 0) & starts.compare(Le, lasts.broadcast(&starts.shape(), &[vector]));
    let fits = fits.reduce(Combiner::Min, &[vector]).flatten();

    let results = repeat(table[0], 0, &widened(0).map(Tensor::flatten).collect_vec(), |step, inputs| {
        let (places, fits) = (places.at(0, step).flatten(), fits.at(0, step).reshape(&[]));
        let old = inputs.iter().map(|input| input.take(0, places, 0)).collect_vec();
        let arguments = old.iter().copied().chain(updates.iter().map(|update| update.at(0, step).flatten()));
        let new = vectorize(op.body_block(), &arguments.collect_vec())?;
        Ok(izip!(inputs, old, new).map(|(input, old, new)| input.scatter(places, fits.select(new, old))).collect())
    })?;
    Ok(results.into_iter().map(|result| result.reshape(&shape)).collect())
}
