//! Gives each core an entry function of its own, which together do what the module's one did.
//!
//! A call of a kernel with `walrus.core` goes to that core, and all other work stays on the first. Control
//! and functions that lead to such a call are *spread*: each core gets a copy, and all take the same branches.
//! The cores meet only where [`barriers`] finds that they touch the same bytes, and only the buffers that they hand over
//! there get one address for all ([`shared`]). The back end places the rest for each core apart.
//!
//! AWS's compiler wants both cores to take every branch on data. With `lockstep` all such control is spread, though
//! the second core may have nothing to do in it.

mod barriers;
mod pieces;
mod placed;
mod shared;

use floe_isa::Space;
use floe_mlir::{Error, Op, Options, Pass, PassOption, Result, ensure};
use floe_walrus::model::{Access, Function, Module, Statement, walk};
use rustc_hash::{FxHashMap, FxHashSet};

use self::barriers::divide;
use self::shared::{SharedHbm, reuse_dead_buffers};
use crate::touches::{Effects, calls};

const LOCKSTEP: PassOption<bool> = PassOption::new("lockstep", "false", "Make both cores take every branch on data");

pub static PASS: Pass =
    Pass::on_module("walrus-split-cores", "Make an entry function for each core, with barriers", run)
        .options(&[LOCKSTEP.spec]);

/// The entry of a module that has several public functions must have this name.
const MAIN: &str = "main";

fn run(op: Op<'_>, options: &Options) -> Result<()> {
    let (target, (mut module, locations)) = (floe_walrus::target_of(op)?, floe_walrus::read(op)?);
    ensure!(target.max_cores > 1, op, "is for {}, which runs a program on one core", target.name);
    let lockstep = options.get(&LOCKSTEP)?;
    if module.entries().len() > 1 || lockstep && is_best_left_on_one_core(&module) {
        return Ok(());
    }
    let entry = module.entry().expect("reading the module finds its entry");
    if let Some(other) = module.function(MAIN).filter(|function| !function.public) {
        return Err(Error::new(
            locations[other.location],
            "on two cores, only the entry function may be called `main`",
        ));
    }
    module.functions[entry].name = MAIN.to_owned();
    let spread = Spread::of(&module, target.max_cores as usize, lockstep);
    placed::check(&module, &spread, &locations)?;
    floe_walrus::write(op, &split(&module, &spread, SharedHbm::above(&module, target)), &locations);
    Ok(())
}

/// Whether a second core has no work, and could not follow the first through its branches.
fn is_best_left_on_one_core(module: &Module) -> bool {
    let hides_a_condition = |function: &Function| {
        any_statement(&function.body, |it| {
            condition_of(it).is_some_and(|word| function[word.buffer].space != Space::Hbm)
        })
    };
    module.functions.iter().all(|function| function.core == 0) && module.functions.iter().any(hides_a_condition)
}

fn condition_of(statement: &Statement) -> Option<&Access> {
    match statement {
        Statement::While { condition, .. } | Statement::If { condition, .. } => Some(condition),
        _ => None,
    }
}

fn any_statement(body: &[Statement], holds: impl Fn(&Statement) -> bool) -> bool {
    let mut found = false;
    walk(body, &mut |statement| found |= holds(statement));
    found
}

fn split(module: &Module, spread: &Spread, mut hbm: SharedHbm) -> Module {
    let mut functions = Vec::new();
    for function in &module.functions {
        // What is not spread may call a function that is, and then needs all of it.
        functions.extend((!function.public).then(|| Function { core: 0, ..function.clone() }));
        let Some(names) = spread.copies.get(function.name.as_str()) else { continue };
        // Reuse adds barriers of its own, so the function is divided again afterwards.
        let mut function = function.clone();
        let handed_over = divide(&function, spread).handed_over;
        reuse_dead_buffers(&mut function, &handed_over);
        let division = divide(&function, spread);
        hbm.place(&mut function, &division.handed_over);
        let template = Function { body: Vec::new(), ..function };
        for ((core, name), body) in (0..).zip(names.clone()).zip(division.bodies) {
            functions.push(Function { name, body, core: if template.public { core } else { 0 }, ..template.clone() });
        }
    }
    without_uncalled(functions)
}

fn without_uncalled(mut functions: Vec<Function>) -> Module {
    loop {
        let callees = functions.iter().flat_map(|function| calls(&function.body));
        let called: FxHashSet<String> = callees.map(|(callee, _)| callee.to_owned()).collect();
        let count = functions.len();
        functions.retain(|function| function.public || called.contains(&function.name));
        if functions.len() == count {
            return Module { functions };
        }
    }
}

/// Which functions all cores have a part in.
struct Spread<'a> {
    cores: usize,
    effects: Effects<'a>,
    /// For each of them, the name of each core's copy.
    copies: FxHashMap<&'a str, Vec<String>>,
    lockstep: bool,
}

impl<'a> Spread<'a> {
    fn of(module: &'a Module, cores: usize, lockstep: bool) -> Self {
        let mut spread = Self { cores, effects: Effects::of(module), copies: FxHashMap::default(), lockstep };
        let entry = &module.functions[module.entry().expect("reading the module finds its entry")];
        let name = |function: &Function, core| module.unused_name(&format!("{}_core{core}", function.name));
        spread.copies.insert(
            &entry.name,
            [entry.name.clone()].into_iter().chain((1..cores).map(|core| name(entry, core))).collect(),
        );
        while let Some(next) = module.functions.iter().find(|function| spread.is_newly_spread(function)) {
            spread.copies.insert(&next.name, (0..cores).map(|core| name(next, core)).collect());
        }
        spread
    }

    /// Barriers are found for each parameter apart, so a function that may see one through another stays whole.
    fn is_newly_spread(&self, function: &Function) -> bool {
        !function.public
            && function.core == 0
            && !self.copies.contains_key(function.name.as_str())
            && !self.effects.is_aliased(function)
            && self.reaches_further_core(&function.body)
    }

    fn reaches_further_core(&self, body: &[Statement]) -> bool {
        any_statement(body, |statement| match statement {
            Statement::Call { callee, .. } => {
                self.effects.function(callee).core > 0 || self.copies.contains_key(callee.as_str())
            }
            _ => self.lockstep && condition_of(statement).is_some(),
        })
    }

    /// Whether all cores run a copy of this control. They can agree only on a condition that is in HBM.
    fn includes(&self, function: &Function, control: &Statement) -> bool {
        let is_visible = condition_of(control).is_none_or(|word| function[word.buffer].space == Space::Hbm);
        is_visible && control.bodies().next().is_some() && self.reaches_further_core(std::slice::from_ref(control))
    }
}
