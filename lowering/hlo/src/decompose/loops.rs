//! The ops that only a loop computes: a general scan, and a scatter whose inputs depend on each other.

use floe_hlo::{
    Direction::{Ge, Le},
    chlo::ScanOp,
    is_complex,
    stablehlo::{AnyOp, ScatterOp},
};
use floe_mlir::{Builder, Mapping, Result, Type};
use itertools::{Itertools, izip};

use crate::{
    regions::{couples_inputs, sole_op},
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

/// Whether the combiner needs several tensors at once. The two parts of a complex input count as two.
pub fn is_coupled(op: ScatterOp<'_>) -> bool {
    let block = op.body_block();
    let replaces = block.terminator().operands().eq(block.arguments().skip(op.result_count()));
    let by_parts = replaces || matches!(sole_op(block), Some(AnyOp::Add(_) | AnyOp::Subtract(_)));
    couples_inputs(block) || !by_parts && op.results().any(|result| is_complex(result.ty()))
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
