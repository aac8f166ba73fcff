//! The limits on a model, which are checked before any pass can spend time or stack on one that is past them.

use std::{cmp::Reverse, collections::HashMap};

use floe_mlir::{Attribute, Block, Error, FuncOp, Op, Region, Result, SideModule, Type, Value};
use floe_module::{DONATED_INPUTS, is_marked_as_donated};
use floe_tensors::{input_name, output_name};
use floe_walrus::Embedded;

use crate::tensors::first_few;

/// Passes recurse into regions, on threads with ordinary stacks. Real models nest about five deep.
const MOST_REGION_DEPTH: usize = 100;
/// NumPy's own limit.
const MOST_RANK: usize = 64;
/// Inlining takes the square of this.
const MOST_CALL_DEPTH: usize = 500;
/// What inlining may add, unless more instructions are allowed. Each function can double the ops of the last.
const MOST_INLINED_OPS: u64 = 5_000_000;
/// An executable holds every element of a constant, even where the text gives one for all.
const MOST_REPEATED_BYTES: u64 = 2 << 30;

pub fn check_structure(module: Op<'_>) -> Result<()> {
    let mut repeated_bytes = 0u64;
    for op in module.walk() {
        repeated_bytes = repeated_bytes.saturating_add(splat_bytes(op));
        if repeated_bytes > MOST_REPEATED_BYTES {
            let (total, most) = (gibibytes(repeated_bytes), gibibytes(MOST_REPEATED_BYTES));
            return Err(op
                .error(format!("brings the constants that repeat one value to {total}, but the limit is {most}"))
                .help("fill the tensor in the program, or make it an input"));
        }
        if let Some(kernel) = Embedded::of(op).and_then(|it| SideModule::parse(op.context(), it.text, it.file)) {
            check_structure(kernel.op())?;
        }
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

/// The size of those attributes of `op` that give one value for many elements, and will be written out.
fn splat_bytes(op: Op<'_>) -> u64 {
    let is_constant = op.name().ends_with(".constant");
    match op.dialect() {
        _ if is_constant && op.attribute("value").is_some_and(Attribute::is_sparse) => bytes(op.result(0).ty()),
        // Such a constant becomes a fill, and an instruction has no dense attribute.
        "stablehlo" | "chlo" if is_constant => 0,
        "walrus" | "neuron" if !is_constant => 0,
        _ => {
            let dense = op.attributes().into_iter().filter_map(|(_, attribute)| attribute.as_dense());
            dense.filter(|dense| dense.is_splat()).map(|dense| bytes(dense.ty())).fold(0, u64::saturating_add)
        }
    }
}

/// What a function comes to once its calls are inlined.
#[derive(Clone, Copy, Default)]
struct Inlined {
    ops: u64,
    region_depth: usize,
    call_depth: usize,
}

struct Calls<'c> {
    functions: HashMap<&'c str, FuncOp<'c>>,
    /// A function that is still being measured counts for nothing: recursion is for the passes to refuse.
    measured: HashMap<&'c str, Inlined>,
    stored_ops: u64,
}

pub fn check_calls(module: Op<'_>, instruction_limit: Option<u64>) -> Result<()> {
    let functions = FuncOp::all(module).map(|function| (function.symbol(), function)).collect();
    let mut calls = Calls { functions, measured: HashMap::new(), stored_ops: 0 };
    let most = instruction_limit.unwrap_or(0).max(MOST_INLINED_OPS);
    for function in FuncOp::all(module) {
        if calls.measure(function, 0)?.ops.saturating_sub(calls.stored_ops) > most {
            let message = format!("inlining the calls of `@{}` would make more than {most} ops", function.symbol());
            return Err(Error::new(function.location(), message)
                .help("repeat with a loop and not with calls, or raise `--internal-max-instruction-limit`"));
        }
    }
    Ok(())
}

impl<'c> Calls<'c> {
    fn measure(&mut self, function: FuncOp<'c>, callers: usize) -> Result<Inlined> {
        if let Some(&known) = self.measured.get(function.symbol()) {
            return Ok(known);
        }
        let mut total = Inlined::default();
        self.measured.insert(function.symbol(), total);
        for op in function.walk() {
            let name = op.attribute("callee").or_else(|| op.attribute("decomposition")).and_then(Attribute::as_symbol);
            let mut inner = Inlined::default();
            if let Some(&callee) = name.and_then(|name| self.functions.get(name)) {
                inner = if callers < MOST_CALL_DEPTH { self.measure(callee, callers + 1)? } else { inner };
                total.call_depth = total.call_depth.max(inner.call_depth + 1);
            }
            // The op, its function and the module are no depth.
            total.region_depth = total.region_depth.max(op.ancestors().skip(3).count() + inner.region_depth);
            (total.ops, self.stored_ops) = (total.ops.saturating_add(inner.ops).saturating_add(1), self.stored_ops + 1);
            if callers + total.call_depth > MOST_CALL_DEPTH {
                return Err(op.error(format!("nests calls more than {MOST_CALL_DEPTH} deep, which is the limit")));
            } else if total.region_depth > MOST_REGION_DEPTH {
                return Err(op.error(format!("nests more than {MOST_REGION_DEPTH} regions once it is inlined")));
            }
        }
        self.measured.insert(function.symbol(), total);
        Ok(total)
    }
}

/// Only the back end knows what else needs HBM, but it need not be reached to see that these do not fit.
pub fn check_signature_fits(entry: FuncOp<'_>, hbm_bytes: u64) -> Result<()> {
    let (inputs, outputs) = entry.signature();
    // An output may take the place of a donated input.
    let listed = DONATED_INPUTS.read(entry.module())?.unwrap_or_default();
    let is_kept =
        |&(position, _): &(usize, Type)| !listed.contains(&position) && !is_marked_as_donated(entry, position);
    let inputs = inputs.into_iter().enumerate().filter(is_kept).map(|(position, ty)| (input_name(position), ty));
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
