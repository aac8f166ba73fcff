//! Cuts each kernel that is worth it into two, one for each core.
//!
//! A kernel exists for its *stores*: the transfers that write its parameters. The first core gets those up to some
//! point in the order in which they run, and the second gets the rest. Each keeps only the work that its own stores
//! need, so what both need, such as loading shared weights, is done twice. This follows whichever axis the kernel has
//! outermost, be it rows, columns, heads or batch, and knows nothing of what the kernel computes.
//!
//! Runs on rolled kernels, before the back end, so that each half is allocated and scheduled for a core of its own.

mod cut;
mod estimate;
mod prune;

use floe_isa::{Instruction, Space, Target, Unit};
use floe_mlir::{Op, Options, Pass, Result};
use floe_walrus::model::{BufferId, Function, Module, Role, Statement, walk};
use rustc_hash::FxHashMap;

use self::cut::{count_stores, cut};
use self::estimate::estimate_ns;
use self::prune::Wanted;
use crate::touches::{Effects, any_conflict};

pub static PASS: Pass = Pass::on_module("walrus-shard", "Cut kernels into a half for each of two cores", run);

/// What a cut must save: about a barrier, and the latency of the transfers before and after it.
const LEAST_GAIN_NS: f64 = 4000.0;
/// Halves whose times are in this ratio are as even as the estimate can tell.
const EVEN: f64 = 0.98;

type Halves = [Vec<Statement>; 2];

fn run(op: Op<'_>, _: &Options) -> Result<()> {
    let (target, (module, locations)) = (floe_walrus::target_of(op)?, floe_walrus::read(op)?);
    // Whoever has put anything on the second core has chosen for themselves.
    if module.functions.iter().all(|function| function.core == 0) {
        floe_walrus::write(op, &shard(module, target), &locations);
    }
    Ok(())
}

fn shard(mut module: Module, target: &Target) -> Module {
    let effects = Effects::of(&module);
    let halves: Vec<_> = module.functions.iter().map(|function| halves(function, &effects, target)).collect();
    let mut replacements = FxHashMap::default();
    for (position, halves) in halves.into_iter().enumerate() {
        let Some(halves) = halves else { continue };
        let whole = Function { body: Vec::new(), ..module.functions[position].clone() };
        let mut names = Vec::new();
        for (core, body) in (0..).zip(halves) {
            let name = module.unused_name(&format!("{}_core{core}", whole.name));
            module.functions.push(half(&whole, name.clone(), core, body));
            names.push(name);
        }
        // An entry function that is a kernel itself stays, and calls its halves.
        module.functions[position].body = calls_of(&names, &whole.parameters, whole.location).collect();
        replacements.insert(whole.name, names);
    }
    module.functions.retain(|function| function.public || !replacements.contains_key(&function.name));
    module.functions.iter_mut().for_each(|function| replace_calls(&mut function.body, &replacements));
    module
}

fn half(whole: &Function, name: String, core: u8, body: Vec<Statement>) -> Function {
    let mut half = Function { name, core, public: false, body, ..whole.clone() };
    whole.parameters.iter().for_each(|&parameter| half[parameter].address = None);
    half
}

fn calls_of(names: &[String], arguments: &[BufferId], location: floe_mlir::LocId) -> impl Iterator<Item = Statement> {
    names.iter().map(move |name| Statement::Call { callee: name.clone(), arguments: arguments.to_vec(), location })
}

fn replace_calls(body: &mut Vec<Statement>, replacements: &FxHashMap<String, Vec<String>>) {
    for mut statement in std::mem::take(body) {
        statement.bodies_mut().for_each(|nested| replace_calls(nested, replacements));
        match &statement {
            Statement::Call { callee, arguments, location } if replacements.contains_key(callee) => {
                body.extend(calls_of(&replacements[callee], arguments, *location));
            }
            _ => body.push(statement),
        }
    }
}

/// The best cut, if it is faster than the whole and its halves can run at once.
fn halves(kernel: &Function, effects: &Effects, target: &Target) -> Option<Halves> {
    if !can_be_cut(kernel, effects) {
        return None;
    }
    let mut best = (estimate_ns(kernel, &kernel.body, target) - LEAST_GAIN_NS, None);
    // The more stores the first core has, the longer it takes and the sooner the second is done.
    let mut candidates = 1..count_stores(kernel, &kernel.body);
    while !candidates.is_empty() {
        let stores = candidates.start.midpoint(candidates.end - 1);
        let halves = halves_at(kernel, stores);
        let [first, second] = halves.each_ref().map(|half| estimate_ns(kernel, half, target));
        if first.max(second) < best.0 {
            best = (first.max(second), Some(halves));
        }
        candidates = match first / second {
            ratio if ratio < EVEN => stores + 1..candidates.end,
            ratio if ratio > 1.0 / EVEN => candidates.start..stores,
            _ => break,
        };
    }
    let on_parameters = |half: &[Statement]| {
        let touches = effects.touches(kernel, half).into_iter();
        Vec::from_iter(touches.filter(|touch| kernel.parameters.contains(&touch.buffer)))
    };
    best.1.filter(|[first, second]| !any_conflict(&on_parameters(first), &on_parameters(second)))
}

fn halves_at(kernel: &Function, stores: u64) -> Halves {
    let [mut before, mut after] = cut(kernel, stores);
    let mut first = before.clone();
    Wanted::stores_of(kernel).prune(&mut first);
    let mut wanted = Wanted::stores_of(kernel);
    wanted.prune(&mut after);
    wanted.but_no_stores().prune(&mut before);
    before.append(&mut after);
    [first, before]
}

/// Both cores must be able to repeat any of its work, and get the same.
fn can_be_cut(kernel: &Function, effects: &Effects) -> bool {
    let (mut is_plain, mut read) = (true, Vec::new());
    walk(&kernel.body, &mut |statement| match statement {
        Statement::Instruction(instruction, _) => {
            is_plain &= instruction.info().unit != Unit::Sequencer && !matches!(instruction, Instruction::Sendrecv(_));
            read.extend(
                instruction.operands().iter().filter(|(_, role)| role.reads()).map(|(access, _)| access.buffer),
            );
        }
        &Statement::Alloc(id) => {
            let buffer = &kernel[id];
            is_plain &=
                buffer.space != Space::Hbm || buffer.address.is_none() || matches!(buffer.role, Role::Constant(_));
        }
        Statement::For { .. } => {}
        _ => is_plain = false,
    });
    let is_read_back = |id| kernel.parameters.contains(&id) && read.contains(&id);
    is_plain
        && !effects.is_aliased(kernel)
        && !effects.touches(kernel, &kernel.body).iter().any(|touch| touch.writes && is_read_back(touch.buffer))
}
