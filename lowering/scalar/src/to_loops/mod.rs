//! Replaces a nest, an update, a scan or a sort by a call to a scalar program: a new function of plain loops.
//!
//! It takes the ops marked `penguin.slow`, or with `all` every one, as the reference executor does. It runs before
//! selection, which then sees only a call on whole tensors. Each function is complete in itself: a scalar from around
//! the op is computed again inside it, and its scratch memory comes as extra `outs`.

mod body;
mod loops;
mod rows;

use floe_mlir::{Attribute, Builder, FuncOp, Op, Options, Pass, PassOption, Result, Value};
use floe_module::HasOptLevel;
use floe_penguin::{AnyOp, Build, FALLBACK_REASON, FALLBACK_REMEDY, LoadOp, OUT, SLOW};
use indexmap::IndexSet;
use rustc_hash::FxHashSet;

use body::Lowering;

const ALL: PassOption<bool> = PassOption::new("all", "false", "Lower every op, marked `penguin.slow` or not");

pub static PASS: Pass =
    Pass::on_module("penguin-to-loops", "Turn slow ops into calls to scalar programs", run).options(&[ALL.spec]);

fn run(module: Op<'_>, options: &Options) -> Result<()> {
    let all = options.get(&ALL)?;
    let mut symbols: FxHashSet<String> =
        module.body_block().ops().filter_map(Op::symbol_name).map(Into::into).collect();
    for function in FuncOp::all(module).collect::<Vec<_>>() {
        let chosen = |&op: &Op| computes_tensors(op) && (all || SLOW.is_on(op));
        let mut names = (0..).map(|number| format!("{}_scalar{number}", function.symbol()));
        for op in function.walk().filter(chosen).collect::<Vec<_>>() {
            let name = names.find(|name| symbols.insert(name.clone())).expect("the names never end");
            outline(op, function, &name)?;
        }
    }
    Ok(())
}

/// Whether this is an op with a body that is in no other's body.
fn computes_tensors(op: Op<'_>) -> bool {
    matches!(AnyOp::cast(op), Some(AnyOp::Nest(_) | AnyOp::Update(_) | AnyOp::Scan(_) | AnyOp::Sort(_)))
        && op.parent().is_some_and(|parent| parent.dialect() != "penguin")
}

/// What an op reads from around it.
#[derive(Default)]
struct Captures<'c> {
    tensors: IndexSet<Value<'c>>,
    /// The ops that compute its scalars, each after those that it uses.
    scalars: IndexSet<Op<'c>>,
}

impl<'c> Captures<'c> {
    fn of(op: Op<'c>) -> Result<Self> {
        let mut captures = Self::default();
        // An update's own operand is where its result starts, and not an input.
        let readers = op.walk().skip(usize::from(matches!(AnyOp::cast(op), Some(AnyOp::Update(_)))));
        for value in readers.flat_map(Op::operands).filter(|value| !value.is_defined_inside(op)) {
            captures.add(value, op)?;
        }
        Ok(captures)
    }

    fn add(&mut self, value: Value<'c>, user: Op<'c>) -> Result<()> {
        if value.ty().is_tensor() {
            self.tensors.insert(value);
            return Ok(());
        }
        let repeatable = |&op: &Op| matches!(op.dialect(), "arith" | "math") || LoadOp::cast(op).is_some();
        let Some(source) = value.defining_op().filter(repeatable) else {
            let error = user.error(format!("uses a scalar of type {} that no tensor holds", value.ty()));
            return Err(error.note_at(value.location(), "defined here").help("pass it as a tensor of rank 0"));
        };
        if !self.scalars.contains(&source) {
            source.operands().try_for_each(|operand| self.add(operand, user))?;
            self.scalars.insert(source);
        }
        Ok(())
    }
}

fn outline<'c>(op: Op<'c>, caller: FuncOp<'c>, name: &str) -> Result<()> {
    let at_call = Builder::before(op);
    let mut outs: Vec<_> = match AnyOp::cast(op) {
        Some(AnyOp::Update(update)) => vec![update.dest()],
        _ => op.results().map(|result| at_call.empty(result.ty())).collect(),
    };
    if op.result(0).ty().element_count() == 0 {
        op.replace_with(outs);
        return Ok(());
    }
    let Captures { tensors, scalars } = Captures::of(op)?;
    let ins: Vec<_> = tensors.into_iter().collect();

    let callee = FuncOp::build(Builder::before(*caller).at(op.location()), name, &[], &[]);
    let b = Builder::at_end(callee.body_block(), op.location());
    let mut lowering = Lowering::new(b, ins.iter().copied().chain(op.results()));
    scalars.into_iter().for_each(|scalar| lowering.op(b, scalar));
    match AnyOp::cast(op) {
        Some(AnyOp::Nest(nest)) => lowering.outer_nest(b, nest),
        Some(AnyOp::Update(update)) => lowering.update(b, update),
        Some(AnyOp::Scan(scan)) => lowering.scan(b, scan),
        Some(AnyOp::Sort(sort)) => lowering.sort(b, sort),
        _ => unreachable!("`{}` has no body", op.name()),
    }
    b.op("func.return").build();
    finish_signature(callee, ins.len());
    callee.set_opt_level(caller.opt_level());
    for explanation in [&FALLBACK_REASON, &FALLBACK_REMEDY] {
        op.attribute(explanation.name).into_iter().for_each(|text| explanation.set(*callee, text));
    }

    outs.extend(lowering.into_scratch().into_iter().map(|ty| at_call.empty(ty)));
    op.replace_with(at_call.scalar_call(name, &ins, &outs).results().take(op.result_count()));
    Ok(())
}

fn finish_signature(callee: FuncOp<'_>, inputs: usize) {
    let parameters: Vec<_> = callee.body_block().arguments().map(Value::ty).collect();
    callee.set_signature(&parameters, &[]);
    callee.set_private();
    for output in inputs..parameters.len() {
        callee.set_argument_attribute(output, OUT.name, Attribute::unit(callee.context()));
    }
}
