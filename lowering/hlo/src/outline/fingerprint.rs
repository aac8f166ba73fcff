//! Describes ops exactly, but for where their inputs come from and what their constants are.

use floe_hlo::stablehlo::{ConstantOp, ConvolutionOp, RngOp};
use floe_mlir::{Attribute, Block, FuncOp, Op, Region, Type, Use, Value};
use floe_module::{HasOptLevel, OptLevel};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::{auto_cast::is_product, calls::Functions};

/// Equal for two lists of ops only if they compute the same from their inputs and constants.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Structure(usize);

/// Some ops of a block, with the loose ones that they need.
pub struct Fingerprint<'c> {
    pub structure: Structure,
    /// Each comes after those that it uses.
    pub ops: Vec<Op<'c>>,
    /// The values from elsewhere that are not constants, in the order of their first use.
    pub inputs: IndexSet<Value<'c>>,
    pub constants: Vec<ConstantUse<'c>>,
    /// The number of matrix products and convolutions, those of callees included.
    pub products: usize,
    pub has_convolution: bool,
    /// Whether there is an op that must not be copied or moved, since it draws random numbers.
    pub is_random: bool,
}

pub struct ConstantUse<'c> {
    pub used: Use<'c>,
    pub tensor: Value<'c>,
    pub value: Attribute<'c>,
}

#[derive(PartialEq, Eq, Hash)]
enum Word<'c> {
    Op(&'c str),
    Attribute(&'c str, Attribute<'c>),
    Callee(Structure, Option<OptLevel>),
    /// Defines the next local value.
    Defines(Type<'c>),
    Local(usize),
    Input(usize, Type<'c>),
    Constant(Type<'c>),
    Block,
    EndOfOp,
}

/// What a call adds to a fingerprint.
#[derive(Clone, Copy)]
struct Summary {
    structure: Structure,
    products: usize,
    has_convolution: bool,
    is_random: bool,
}

pub struct Fingerprinter<'c> {
    functions: Functions<'c>,
    structures: IndexSet<Vec<Word<'c>>, FxBuildHasher>,
    /// Empty for a function that is being fingerprinted, so that recursion ends.
    summaries: FxHashMap<FuncOp<'c>, Option<Summary>>,
}

impl<'c> Fingerprinter<'c> {
    pub fn new(module: Op<'c>) -> Self {
        Self { functions: Functions::of(module), structures: IndexSet::default(), summaries: FxHashMap::default() }
    }

    pub fn callee(&self, op: Op<'c>) -> Option<FuncOp<'c>> {
        self.functions.callee(op)
    }

    pub fn fingerprint(&mut self, ops: &[Op<'c>], loose: &FxHashSet<Op<'c>>) -> Fingerprint<'c> {
        let mut draft = Draft::new(self, loose);
        ops.iter().for_each(|&op| draft.outer_op(op));
        draft.finish()
    }

    fn summary(&mut self, function: FuncOp<'c>) -> Option<Summary> {
        if let Some(&known) = self.summaries.get(&function) {
            return known;
        }
        self.summaries.insert(function, None);
        let none = FxHashSet::default();
        let mut draft = Draft::new(self, &none);
        draft.block(function.body()?);
        let Fingerprint { structure, products, has_convolution, is_random, .. } = draft.finish();
        let summary = Some(Summary { structure, products, has_convolution, is_random });
        self.summaries.insert(function, summary);
        summary
    }
}

struct Draft<'a, 'c> {
    fingerprinter: &'a mut Fingerprinter<'c>,
    loose: &'a FxHashSet<Op<'c>>,
    words: Vec<Word<'c>>,
    locals: IndexSet<Value<'c>, FxBuildHasher>,
    fingerprint: Fingerprint<'c>,
}

impl<'a, 'c> Draft<'a, 'c> {
    fn new(fingerprinter: &'a mut Fingerprinter<'c>, loose: &'a FxHashSet<Op<'c>>) -> Self {
        let (ops, inputs, constants) = Default::default();
        let fingerprint = Fingerprint {
            structure: Structure(0),
            ops,
            inputs,
            constants,
            products: 0,
            has_convolution: false,
            is_random: false,
        };
        Self { fingerprinter, loose, words: Vec::new(), locals: IndexSet::default(), fingerprint }
    }

    fn finish(self) -> Fingerprint<'c> {
        Fingerprint {
            structure: Structure(self.fingerprinter.structures.insert_full(self.words).0),
            ..self.fingerprint
        }
    }

    fn outer_op(&mut self, op: Op<'c>) {
        for operand in op.walk().flat_map(Op::operands) {
            if let Some(source) =
                operand.defining_op().filter(|op| self.loose.contains(op) && !self.locals.contains(&operand))
            {
                self.outer_op(source);
            }
        }
        self.op(op);
        self.fingerprint.ops.push(op);
    }

    fn op(&mut self, op: Op<'c>) {
        self.words.push(Word::Op(op.name()));
        let callee =
            self.fingerprinter.callee(op).and_then(|callee| Some((callee, self.fingerprinter.summary(callee)?)));
        // A callee counts by what it computes, and not by its name.
        let attributes =
            op.attributes().into_iter().filter(|(_, value)| callee.is_none() || value.as_symbol().is_none());
        self.words.extend(attributes.map(|(name, value)| Word::Attribute(name, value)));
        self.words.extend(callee.map(|(callee, summary)| Word::Callee(summary.structure, callee.opt_level())));
        let called = callee.map_or(0, |(_, summary)| summary.products);
        self.fingerprint.products =
            self.fingerprint.products.saturating_add(called).saturating_add(is_product(op).into());
        self.fingerprint.has_convolution |=
            ConvolutionOp::cast(op).is_some() || callee.is_some_and(|(_, summary)| summary.has_convolution);
        if RngOp::cast(op).is_some() || callee.is_some_and(|(_, summary)| summary.is_random) {
            self.fingerprint.is_random = true;
        }

        (0..op.operand_count()).for_each(|index| self.operand(Use { user: op, index }));
        op.regions().flat_map(Region::blocks).for_each(|block| self.block(block));
        self.words.push(Word::EndOfOp);
        op.results().for_each(|result| self.define(result));
    }

    fn block(&mut self, block: Block<'c>) {
        self.words.push(Word::Block);
        block.arguments().for_each(|argument| self.define(argument));
        block.ops().for_each(|op| self.op(op));
    }

    fn define(&mut self, value: Value<'c>) {
        self.locals.insert(value);
        self.words.push(Word::Defines(value.ty()));
    }

    fn operand(&mut self, used: Use<'c>) {
        let tensor = used.user.operand(used.index);
        let word = if let Some(number) = self.locals.get_index_of(&tensor) {
            Word::Local(number)
        } else if let Some(constant) = ConstantOp::defining(tensor) {
            self.fingerprint.constants.push(ConstantUse { used, tensor, value: constant.value() });
            Word::Constant(tensor.ty())
        } else {
            Word::Input(self.fingerprint.inputs.insert_full(tensor).0, tensor.ty())
        };
        self.words.push(word);
    }
}
