//! The limits on a model, which are checked before any pass can spend time or stack on one that is past them.

use std::cmp::Reverse;

use floe_mlir::{Block, Error, FuncOp, Op, Region, Result, Type, Value};
use floe_tensors::{input_name, output_name};

use crate::tensors::first_few;

/// Passes recurse into regions, on threads with ordinary stacks. Real models nest about five deep.
const MOST_REGION_DEPTH: usize = 100;
/// NumPy's own limit.
const MOST_RANK: usize = 64;

pub fn check_structure(module: Op<'_>) -> Result<()> {
    for op in module.walk() {
        if op.region_count() > 0 && op.ancestors().nth(MOST_REGION_DEPTH).is_some() {
            return Err(op.error(format!("is nested in more than {MOST_REGION_DEPTH} regions, which is the limit")));
        }
        let values = op.regions().flat_map(Region::blocks).flat_map(Block::arguments).chain(op.results());
        if let Some(ty) = values.map(Value::ty).find(|&ty| is_static_tensor(ty) && ty.rank() > MOST_RANK) {
            return Err(op
                .error(format!("has a tensor of rank {}, but the limit is {MOST_RANK}", ty.rank()))
                .help("merge axes with a reshape before exporting"));
        }
    }
    Ok(())
}

/// Only the back end knows what else needs HBM, but it need not be reached to see that these do not fit.
pub fn check_signature_fits(entry: FuncOp<'_>, hbm_bytes: u64) -> Result<()> {
    let (inputs, outputs) = entry.signature();
    let inputs = inputs.into_iter().enumerate().map(|(position, ty)| (input_name(position), ty));
    let outputs = outputs.into_iter().enumerate().map(|(position, ty)| (output_name(position), ty));
    let mut tensors: Vec<(String, Type)> = inputs.chain(outputs).filter(|&(_, ty)| is_static_tensor(ty)).collect();
    let total = tensors.iter().map(|&(_, ty)| bytes(ty)).fold(0, u64::saturating_add);
    if total <= hbm_bytes {
        return Ok(());
    }
    tensors.sort_by_key(|&(_, ty)| Reverse(bytes(ty)));
    let largest = tensors.iter().map(|(name, ty)| format!("{name}: {ty} ({})", gibibytes(bytes(*ty))));
    let (total, room) = (gibibytes(total), gibibytes(hbm_bytes));
    Err(Error::new(
        entry.location(),
        format!("the model does not fit in HBM: its inputs and outputs take {total} of {room}"),
    )
    .note(format!("the largest are {}", first_few(largest)))
    .help("use narrower types or a smaller batch, or export the model in parts"))
}

fn is_static_tensor(ty: Type<'_>) -> bool {
    ty.is_tensor() && ty.is_static()
}

fn bytes(tensor: Type<'_>) -> u64 {
    let width = tensor.element().byte_width().unwrap_or(1) as u64;
    tensor.shape().into_iter().map(|extent| extent as u64).fold(width, u64::saturating_mul)
}

fn gibibytes(bytes: u64) -> String {
    format!("{:.2} GiB", bytes as f64 / f64::from(1 << 30))
}
