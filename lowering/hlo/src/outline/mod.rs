//! `hlo-outline-layers`: the modular flow's cut of a model into layers, so that each distinct one is compiled once.
//!
//! The layers of a block are what its markers enclose; or else its runs of repeated ops, and its repeated calls. They
//! are grouped by `factor`. Each distinct group becomes a function, and each use of it a call that is marked `no_inline`.
//! Finding layers is a heuristic, but sharing a function is not: only groups with equal [`Fingerprint`]s share one.
//!
//! It runs before anything merges or moves ops, while every layer still looks as the framework traced it, and while
//! calls and markers are still there. Layers that a cut would slow down are left to `walrus-outline-repeats`.

mod fingerprint;
mod repeats;
mod spine;

use std::{num::NonZeroUsize, ops::Range};

use floe_mlir::{
    Attribute, Block, Builder, Error, FuncOp, Mapping, Op, Options, Pass, PassOption, Region, Result, Value,
};
use indexmap::{IndexMap, IndexSet};
use itertools::{Itertools, izip};
use rustc_hash::{FxHashMap, FxHashSet};

use self::{
    fingerprint::{Fingerprint, Fingerprinter},
    spine::Spine,
};
use crate::{calls::CallOp, regions::has_scalar_regions};

const FACTOR: PassOption<NonZeroUsize> = PassOption::new("factor", "1", "The number of layers in a group");

pub static PASS: Pass =
    Pass::on_module("hlo-outline-layers", "Make each distinct group of layers a function", run).options(&[FACTOR.spec]);

fn run(module: Op<'_>, options: &Options) -> Result<()> {
    let (factor, mut fingerprinter) = (options.get(&FACTOR)?.get(), Fingerprinter::new(module));
    let mut blocks: IndexSet<Block> = FuncOp::all(module).filter(|f| f.is_public()).filter_map(FuncOp::body).collect();
    let (mut cuts, mut has_layers) = (Vec::new(), false);
    while let Some(&block) = blocks.get_index(cuts.len()) {
        let spine = Spine::of(block, &mut fingerprinter);
        let (series, postponed) = spine.series();
        has_layers |= !(series.is_empty() && postponed.is_empty());
        let groups = series.iter().flat_map(|layers| layers.chunks(factor).map(span)).collect_vec();
        let grouped: FxHashSet<usize> = groups.iter().chain(postponed.iter().flatten()).cloned().flatten().collect();
        // A layer is compiled whole, so layers are sought only in what the other ops hold or call.
        for (_, &op) in
            spine.ops.iter().enumerate().filter(|(at, op)| !grouped.contains(at) && !has_scalar_regions(**op))
        {
            blocks.extend(
                op.regions().filter_map(Region::first_block).chain(fingerprinter.callee(op).and_then(FuncOp::body)),
            );
        }
        cuts.push(Cut::plan(spine, groups, &mut fingerprinter));
    }

    if !has_layers {
        Error::unlocated("the layer unroll factor has no effect, since no repeated layers were found")
            .note(
                "a layer is a run of ops with a matrix product that repeats, a call that does, or what markers enclose",
            )
            .warn(module.context());
    }

    let mut taken: FxHashSet<String> =
        module.body_block().ops().filter_map(Op::symbol_name).map(str::to_owned).collect();
    let mut names = (0..).map(|number| format!("layers_{number}")).filter(|name| taken.insert(name.clone()));
    cuts.into_iter().for_each(|cut| cut.apply(&mut names));
    Ok(())
}

fn span(layers: &[Range<usize>]) -> Range<usize> {
    layers[0].start..layers[layers.len() - 1].end
}

/// A group of layers: consecutive ops of a spine.
struct Group<'c> {
    range: Range<usize>,
    fingerprint: Fingerprint<'c>,
    /// The number of the group's [`Module`].
    module: usize,
}

/// What the groups that are alike have in common, and so the function that they call.
struct Module {
    first_group: usize,
    /// Each result that any of the groups passes on: the position of its op in the group, and its number.
    results: IndexSet<(usize, usize)>,
    /// Whether each use of a constant differs between the groups, and so is an argument.
    varies: Vec<bool>,
}

/// The groups of one block.
struct Cut<'c> {
    spine: Spine<'c>,
    groups: Vec<Group<'c>>,
    modules: Vec<Module>,
}

impl<'c> Cut<'c> {
    fn plan(spine: Spine<'c>, ranges: Vec<Range<usize>>, fingerprinter: &mut Fingerprinter<'c>) -> Self {
        let (mut groups, mut modules) = (Vec::<Group>::new(), IndexMap::new());
        for range in ranges.into_iter().sorted_by_key(|range| range.start) {
            let fingerprint = fingerprinter.fingerprint(&spine.ops[range.clone()], &spine.loose);
            let entry = modules.entry(fingerprint.structure);
            let number = entry.index();
            let varies = vec![false; fingerprint.constants.len()];
            let module = entry.or_insert(Module { first_group: groups.len(), results: IndexSet::new(), varies });
            module.results.extend(spine.passed_on(range.clone()));
            if let Some(first) = groups.get(module.first_group) {
                for (varies, own, theirs) in
                    izip!(&mut module.varies, &fingerprint.constants, &first.fingerprint.constants)
                {
                    *varies |= own.value != theirs.value;
                }
            }
            groups.push(Group { range, fingerprint, module: number });
        }
        Self { spine, groups, modules: modules.into_values().collect() }
    }

    fn apply(self, names: &mut impl Iterator<Item = String>) {
        let functions = izip!(&self.modules, names).map(|(module, name)| self.outline(module, &name)).collect_vec();
        // Loose ops are about to move behind ops that use them.
        let in_order = self.spine.block.ops().collect_vec();
        // Last first, so that no group's arguments have been replaced when its call is made.
        for group in self.groups.iter().rev() {
            self.call(group, functions[group.module]);
        }
        let replaced: FxHashSet<Op> =
            self.groups.iter().flat_map(|group| group.fingerprint.ops.iter().copied()).collect();
        for op in in_order.into_iter().rev() {
            if (replaced.contains(&op) || self.spine.loose.contains(&op)) && !op.has_uses() {
                op.erase();
            }
        }
    }

    fn arguments(&self, group: &Group<'c>) -> Vec<Value<'c>> {
        let varying =
            izip!(&group.fingerprint.constants, &self.modules[group.module].varies).filter(|&(_, &varies)| varies);
        group.fingerprint.inputs.iter().copied().chain(varying.map(|(constant, _)| constant.tensor)).collect()
    }

    fn results(&self, group: &Group<'c>) -> Vec<Value<'c>> {
        let ops = &self.spine.ops[group.range.clone()];
        self.modules[group.module].results.iter().map(|&(position, number)| ops[position].result(number)).collect()
    }

    fn outline(&self, module: &Module, name: &str) -> FuncOp<'c> {
        let group = &self.groups[module.first_group];
        let (fingerprint, first, results) =
            (&group.fingerprint, self.spine.ops[group.range.start], self.results(group));
        let [takes, gives] =
            [&self.arguments(group), &results].map(|values| values.iter().map(|value| value.ty()).collect_vec());
        let function =
            FuncOp::build(Builder::at_end(first.module().body_block(), first.location()), name, &takes, &gives);
        function.set_private();

        let b = Builder::at_end(function.body_block(), first.location());
        let mut arguments = function.body_block().arguments();
        let mut copies: Mapping = fingerprint.inputs.iter().copied().zip(arguments.by_ref()).collect();
        let copy_constant =
            |tensor: Value<'c>| b.clone_op(tensor.defining_op().expect("a constant is an op"), &mut Mapping::new());
        let constants = izip!(&fingerprint.constants, &module.varies)
            .map(|(constant, &varies)| match varies {
                true => arguments.next().expect("each constant that varies is an argument"),
                false => copy_constant(constant.tensor).result(0),
            })
            .collect_vec();
        let copied: FxHashMap<Op, Op> =
            fingerprint.ops.iter().flat_map(|&op| op.walk().zip(b.clone_op(op, &mut copies).walk())).collect();
        for (constant, value) in izip!(&fingerprint.constants, constants) {
            copied[&constant.used.user].set_operand(constant.used.index, value);
        }
        b.op("func.return").operands(results.into_iter().map(|result| copies.lookup(result))).build();
        function
    }

    /// Makes the call after the group's last op. Loose ops among the group's may use its results, so they move behind it.
    fn call(&self, group: &Group<'c>, function: FuncOp<'c>) {
        let (first, last) = (self.spine.ops[group.range.start], self.spine.ops[group.range.end - 1]);
        let b = Builder::after(last).at(first.location());
        let call = b.op(CallOp::NAME).attribute("callee", Attribute::symbol(b.context(), function.symbol()));
        let call = call.flag("no_inline", true).operands(self.arguments(group)).results(function.signature().1).build();
        let among = std::iter::successors(Some(first), |op| op.next()).take_while(|&op| op != last).collect_vec();
        among.into_iter().filter(|op| self.spine.loose.contains(op)).for_each(|op| b.move_op(op));
        izip!(self.results(group), call.results()).for_each(|(old, new)| old.replace_all_uses_with(new));
    }
}
