//! `hlo-list-constants`: makes a `stablehlo.constant` of each `arith.constant` of a tensor, and a `dense<...>` of each
//! `sparse<...>`.
//!
//! Some exporters write these. The pass runs before `hlo-check`, so that no other meets them.

use floe_mlir::{Attribute, Builder, Dense, Op, Options, Pass, Result};

pub static PASS: Pass = Pass::on_module("hlo-list-constants", "Make plain constants of sparse ones and arith's", run);

fn run(module: Op<'_>, _: &Options) -> Result<()> {
    for op in Vec::from_iter(module.walk().filter(|op| op.name().ends_with(".constant"))) {
        let Some(value) = op.attribute("value").filter(|value| value.ty().is_some_and(|ty| ty.is_tensor())) else {
            continue;
        };
        let listed = with_zeros(value).map(Dense::attribute);
        if listed.is_some() || op.dialect() == "arith" {
            let constant = Builder::before(op).op("stablehlo.constant").attribute("value", listed.unwrap_or(value));
            op.replace_with([constant.results(value.ty()).value()]);
        }
    }
    Ok(())
}

/// `None` unless it is sparse, with integers or floats.
fn with_zeros(value: Attribute<'_>) -> Option<Dense<'_>> {
    let ((indices, values), ty) = (value.as_sparse()?, value.ty()?);
    let (width, shape) = (ty.element().byte_width()?, ty.shape());
    let (indices, values) = (indices.ints()?, values.bytes());
    let mut bytes = vec![0; width * ty.element_count() as usize];
    // MLIR has checked that each index is in bounds. Of two that are equal, it takes the first.
    for (position, element) in values.chunks(width).enumerate().rev() {
        let index = indices.iter().skip(position * shape.len());
        let offset = shape.iter().zip(index).fold(0, |outer, (size, index)| outer * size + index);
        bytes[offset as usize * width..][..width].copy_from_slice(element);
    }
    Some(Dense::new(ty, &bytes))
}
