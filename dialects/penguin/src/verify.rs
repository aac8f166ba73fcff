//! The rules that ODS cannot state.
//!
//! An op is verified after the ops inside it, so their rules may not assume that it is well formed.

use floe_mlir::{Op, Region, Result, Type, Value, bail, ensure};

use crate::build::scalar_types;
use crate::{AnyOp, Axis, Index, LoadOp, NestOp, ReduceOp, ScalarCallOp, StoreOp, UpdateOp, YieldOp, axes, plan};

pub fn verify(op: Op<'_>) -> Result<()> {
    match AnyOp::cast(op) {
        Some(AnyOp::Nest(nest)) => verify_nest(nest),
        Some(AnyOp::Reduce(reduce)) => verify_reduce(reduce),
        Some(AnyOp::Load(load)) => verify_load(load),
        Some(AnyOp::Update(update)) => verify_update(update),
        Some(AnyOp::Scan(scan)) => {
            verify_rows(op, scan.dimension())?;
            verify_combiner(op, scan.combiner(), &scalar_types(&scan.inputs()))
        }
        Some(AnyOp::Recurrence(recurrence)) => {
            let steps = NestOp::defining(recurrence.gains()).filter(|steps| in_a_body(**steps));
            let has_steps = steps.is_some_and(|it| it.results() == [recurrence.gains(), recurrence.inputs()]);
            ensure!(has_steps, op, "needs its gains and its inputs to be the two results of a local nest");
            let (start, ty) = (recurrence.start().ty(), recurrence.result().ty());
            ensure!(start == ty.element(), op, "starts from {start}, and gives {ty}");
            Ok(())
        }
        Some(AnyOp::Sort(sort)) => {
            verify_rows(op, sort.dimension())?;
            let pairs: Vec<_> = scalar_types(&sort.inputs()).into_iter().flat_map(|ty| [ty, ty]).collect();
            verify_region(op, "comparator", sort.comparator(), &pairs)?;
            verify_yield(op, "comparator", sort.comparator(), &[Type::integer(op.context(), 1)])
        }
        Some(AnyOp::Reshape(reshape)) => {
            let (from, to) = (reshape.source().ty(), reshape.result().ty());
            ensure!(from.element() == to.element(), op, "changes the type of the elements: {from} to {to}");
            let (before, after) = (from.element_count(), to.element_count());
            ensure!(before == after, op, "changes the number of elements: {before} to {after}");
            Ok(())
        }
        Some(AnyOp::ScalarCall(call)) => verify_scalar_call(call),
        Some(AnyOp::Collective(collective)) => collective.verify(),
        Some(AnyOp::Store(_) | AnyOp::Yield(_) | AnyOp::Empty(_) | AnyOp::RankId(_)) | None => Ok(()),
    }
}

fn verify_nest(nest: NestOp<'_>) -> Result<()> {
    let Some(first) = nest.results().first().map(|result| result.ty()) else { bail!(nest, "has no result") };
    for other in nest.results().into_iter().map(Value::ty) {
        let fits = |(own, whole): (i64, i64)| own == whole || (own == 1 && whole > 0);
        let is_summary = other.rank() == first.rank() && other.shape().into_iter().zip(first.shape()).all(fits);
        ensure!(is_summary, nest, "has results of different shapes: {first} and {other}");
    }
    verify_body(*nest, &nest.extents())?;
    verify_yield(*nest, "body", nest.body(), &scalar_types(&nest.results()))
}

fn verify_reduce(reduce: ReduceOp<'_>) -> Result<()> {
    ensure!(in_a_body(*reduce), reduce, "gives scalars, so it must be in the body of an op on tensors");
    ensure!(!reduce.extents().is_empty(), reduce, "has no axis");
    let types = scalar_types(&reduce.results());
    ensure!(scalar_types(&reduce.inits()) == types, reduce, "needs inits of its results' types, ({})", list(&types));
    verify_body(*reduce, &reduce.extents())?;
    verify_yield(*reduce, "body", reduce.body(), &types)?;
    verify_combiner(*reduce, reduce.combiner(), &types)
}

fn verify_load(load: LoadOp<'_>) -> Result<()> {
    let (tensor, element) = (load.tensor().ty(), load.result().ty());
    ensure!(element == tensor.element().signless(), load, "gives {element} from {tensor}");
    verify_rank(*load, &load.variables(), &load.coefficients(), tensor)?;
    verify_bounds(*load, &load.indices(), tensor)
}

fn verify_update(update: UpdateOp<'_>) -> Result<()> {
    ensure!(!in_a_body(*update), update, "cannot be in the body of another op");
    verify_body(*update, &update.extents())?;
    let Some(store) = update.body_block().last_op().and_then(StoreOp::cast) else {
        bail!(update, "needs `penguin.store` at the end of its body")
    };
    let (tensor, element) = (update.dest().ty(), store.value().ty());
    ensure!(element == tensor.element().signless(), store, "writes {element} to {tensor}");
    verify_rank(*store, &store.variables(), &store.coefficients(), tensor)?;
    if store.mask().is_none() {
        verify_bounds(*store, &store.indices(), tensor)?;
    }
    match update.combiner().first_block() {
        Some(_) => verify_combiner(*update, update.combiner(), &[element]),
        None => Ok(()),
    }
}

fn verify_scalar_call(call: ScalarCallOp<'_>) -> Result<()> {
    let fits = call.operand_count() >= call.result_count()
        && call.outs().into_iter().map(Value::ty).eq(call.results().into_iter().map(Value::ty));
    ensure!(fits, call, "needs one of the `outs` for each result, of the same type");
    Ok(())
}

/// What a scan and a sort share.
fn verify_rows(op: Op<'_>, dimension: i64) -> Result<()> {
    ensure!(!in_a_body(op), op, "cannot be in the body of another op");
    verify_one_shape(op)?;
    ensure!(op.operands().map(Value::ty).eq(op.results().map(Value::ty)), op, "needs results of its inputs' types");
    let rank = op.result(0).ty().rank();
    ensure!((0..rank as i64).contains(&dimension), op, "runs along dimension {dimension} of a tensor of rank {rank}");
    Ok(())
}

fn verify_one_shape(op: Op<'_>) -> Result<()> {
    let Some(first) = op.results().next().map(Value::ty) else { bail!(op, "has no result") };
    match op.results().map(Value::ty).find(|ty| ty.shape() != first.shape()) {
        Some(other) => bail!(op, "has results of different shapes: {first} and {other}"),
        None => Ok(()),
    }
}

fn verify_body(op: Op<'_>, extents: &[i64]) -> Result<()> {
    ensure!(extents.iter().all(|&extent| extent >= 0), op, "has a negative extent: {extents:?}");
    verify_region(op, "body", op.region(0), &vec![Type::index(op.context()); extents.len()])?;
    plan::verify(op, !in_a_body(op))
}

fn verify_combiner<'c>(op: Op<'c>, combiner: Region<'c>, types: &[Type<'c>]) -> Result<()> {
    verify_region(op, "combiner", combiner, &types.repeat(2))?;
    verify_yield(op, "combiner", combiner, types)
}

/// The region takes `arguments`, and computes on scalars.
fn verify_region<'c>(op: Op<'c>, role: &str, region: Region<'c>, arguments: &[Type<'c>]) -> Result<()> {
    let actual: Vec<_> = region.block().arguments().map(Value::ty).collect();
    ensure!(actual == arguments, op, "needs a {role} that takes ({}), not ({})", list(arguments), list(&actual));
    for inner in region.block().ops() {
        let on_scalars = || inner.results().all(|result| result.ty().bit_width().is_some());
        let allowed = match inner.dialect() {
            "arith" | "math" => on_scalars(),
            "penguin" => on_scalars() || matches!(AnyOp::cast(inner), Some(AnyOp::Nest(_) | AnyOp::Recurrence(_))),
            _ => false,
        };
        ensure!(
            allowed,
            inner,
            "is in a {role}, which holds only nests, reduces, loads, and `arith` and `math` on scalars"
        );
    }
    Ok(())
}

fn verify_yield<'c>(op: Op<'c>, role: &str, region: Region<'c>, expected: &[Type<'c>]) -> Result<()> {
    let Some(end) = region.block().last_op().and_then(YieldOp::cast) else {
        bail!(op, "needs `penguin.yield` at the end of its {role}")
    };
    let actual = scalar_types(&end.values());
    ensure!(actual == expected, op, "needs its {role} to yield ({}), not ({})", list(expected), list(&actual));
    Ok(())
}

fn verify_rank(op: Op<'_>, variables: &[Value<'_>], coefficients: &[i64], tensor: Type<'_>) -> Result<()> {
    let rank = tensor.rank();
    ensure!(coefficients.len() == rank * (variables.len() + 1), op, "needs {rank} indices for {tensor}");
    Ok(())
}

/// An index that depends on data is its builder's promise. One made of axes alone is checked.
fn verify_bounds(op: Op<'_>, indices: &[Index<'_>], tensor: Type<'_>) -> Result<()> {
    for (dimension, (index, extent)) in indices.iter().zip(tensor.shape()).enumerate() {
        let Some((least, most)) = range(index) else { continue };
        let never_runs = || op.ancestors().flat_map(axes).any(|axis| axis.extent <= 0);
        if (least < 0 || most >= extent.into()) && !never_runs() {
            bail!(op, "reaches from {least} to {most} in dimension {dimension} of {tensor}");
        }
    }
    Ok(())
}

fn range(index: &Index<'_>) -> Option<(i128, i128)> {
    index.terms.iter().try_fold((index.constant.into(), index.constant.into()), |(least, most): (i128, i128), term| {
        let reach = i128::from(term.1) * (i128::from(Axis::of(term.0)?.extent) - 1);
        Some((least.saturating_add(reach.min(0)), most.saturating_add(reach.max(0))))
    })
}

fn in_a_body(op: Op<'_>) -> bool {
    op.parent().is_some_and(|parent| parent.dialect() == "penguin")
}

fn list(types: &[Type<'_>]) -> String {
    types.iter().map(Type::to_string).collect::<Vec<_>>().join(", ")
}
