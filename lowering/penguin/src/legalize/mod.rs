//! Rewrites a kernel's body in the operators that the engines have, without changing its axes or its results.

mod addends;
mod bounds;
mod columns;
mod division;
mod functions;
mod integer;
mod native;
mod normalisation;
mod quotient;
mod spelled;

use floe_isa::{ActivationFunction, AluOp, DType};

use rustc_hash::FxHashMap;

pub use native::Native;

use crate::heuristics::{MOST_SHORT_SERIAL_STORES, SHORT_STORE};
use crate::kernel::range::{Range, Ranges};
use crate::kernel::{
    Address, AxisSet, BOOL, Expr, Graph, Kernel, NodeId, Nodes, Operator, Reduction, Source, Store, TensorId,
};
use crate::plan::Machine;
use crate::reason::Infeasible;

/// The offset of a point that a mask removes. A transfer skips an offset that is out of range.
const SKIPPED: i32 = -1;

pub struct Legalized {
    pub kernel: Kernel<Native>,
    /// For each gather whose offsets are known to be natural and small: how many values they may take.
    pub reaches: FxHashMap<NodeId, i64>,
}

/// In the result, an address has at most one term that depends on data, a mask is part of that term, and a store's
/// combiner is part of the body, unless it is a sum that the transfer can do. It fails if the
/// kernel stores in a way that DMA cannot.
pub fn legalize(kernel: &Kernel, machine: Machine) -> Result<Legalized, Infeasible> {
    let mut source = kernel.graph.clone();
    let mut results = kernel.results.clone();
    let mut stored_offset = None;
    let offset = |(load, _, address)| Some((load, source.masked_offset(address, None, 0)?));
    let mut offsets: FxHashMap<_, _> = kernel.loads().filter_map(offset).collect();
    let mut left_to_transfer = None;
    if let Some(store) = &kernel.store {
        stored_offset = source.masked_offset(&store.address, store.mask, SKIPPED);
        // A transfer skips whole windows, and so cannot follow a mask that varies within one.
        let indexed = source.indexed_axes(&store.address);
        let can_mask = store.mask.is_none_or(|mask| stored_offset.is_some() && source[mask].axes.within(indexed));
        if !store.unique {
            check_serial_stores(kernel, store)?;
        }
        if !can_mask {
            return Err(Infeasible::MaskWithinWindow);
        }
        let is_sum = source.combining_operator(store.combined.as_slice()) == Some(Operator::AddF);
        if machine.has_reducing_transfers() && is_sum && (store.unique || store.unique_run > 1) && !indexed.is_empty() {
            left_to_transfer = store.combined;
        } else if let Some(combined) = store.combined {
            let offset = source.masked_offset(&store.address, store.mask, 0);
            let address = Address { linear: store.address.linear.clone(), data: offset.into_iter().collect() };
            let old = source.add(Expr::Load(Source::Tensor(TensorId::UPDATED), address), source[results[0]].dtype);
            offsets.extend(offset.map(|offset| (old, offset)));
            results[0] = source.instantiate(combined, &[old, results[0]]);
        }
    }

    let mut out = Graph::new(source.here);
    out.extents.clone_from(&source.extents);
    let (ranges, done) = (Ranges::of(&source), vec![None; source.size()]);
    let uses = source.use_counts(&[&results[..], &kernel.roots()[results.len()..]].concat());
    let mut legalizer =
        Legalizer { machine, source: &source, uses, ranges, offsets, out, done, reaches: FxHashMap::default() };
    let results = legalizer.all_stored(&results);
    let store = kernel.store.as_ref().map(|store| {
        let address = legalizer.address(&store.address, stored_offset);
        let combined = left_to_transfer.map(|sum| legalizer.lower(sum));
        let offset_limit = stored_offset.and_then(|(offset, stride)| {
            let room = (store.size - 1 - address.linear.bounds(&source.extents).1) / stride;
            let range = legalizer.ranges.at(offset);
            (store.mask.is_some() || range.is_natural() && range.high <= room as f64).then_some(room + 1)
        });
        Store { mask: store.mask.map(|_| address.data[0].0), combined, address, offset_limit, ..*store }
    });
    let kernel =
        Kernel { graph: legalizer.out, axes: kernel.axes.clone(), results, summaries: kernel.summaries.clone(), store };
    Ok(Legalized { kernel, reaches: legalizer.reaches })
}

/// Checks that stores which may overlap can be sent one window at a time, and that this is worth it.
fn check_serial_stores(kernel: &Kernel, store: &Store) -> Result<(), Infeasible> {
    let graph = &kernel.graph;
    let serial = kernel.serial_axes();
    let window = serial.iter().fold(store.address.linear.clone(), |linear, axis| linear.without(axis));
    let together = AxisSet::of(&kernel.axes) - serial;
    if !(together - kernel.run_axes()).within(window.axes()) || !window.is_nested(&graph.extents) {
        return Err(Infeasible::StoresOverlap);
    }
    if graph.points(serial) > MOST_SHORT_SERIAL_STORES && graph.points(together) < SHORT_STORE {
        return Err(Infeasible::ManyShortSerialStores);
    }
    Ok(())
}

struct Legalizer<'a> {
    machine: Machine,
    source: &'a Graph<Operator>,
    /// By node of the source.
    uses: Vec<u32>,
    ranges: Ranges,
    /// By load.
    offsets: FxHashMap<NodeId, (NodeId, i64)>,
    out: Graph<Native>,
    done: Vec<Option<NodeId>>,
    reaches: FxHashMap<NodeId, i64>,
}

impl Legalizer<'_> {
    /// A node with the value of `id`, in any type that holds it.
    fn lower(&mut self, id: NodeId) -> NodeId {
        if let Some(lowered) = self.done[id.index()] {
            return lowered;
        }
        let node = &self.source[id];
        let outer_location = std::mem::replace(&mut self.out.here, node.location);
        let lowered = match &node.expr {
            Expr::Constant(bits) => self.out.add(Expr::Constant(*bits), node.dtype),
            Expr::Index(linear) => self.out.add(Expr::Index(linear.clone()), node.dtype),
            Expr::Argument(position) => self.out.add(Expr::Argument(*position), node.dtype),
            Expr::Load(Source::Local(local), address) => {
                let local = self.lower(*local);
                self.out.add(Expr::Load(Source::Local(local), address.clone()), self.out[local].dtype)
            }
            Expr::Load(tensor, address) => {
                let offset = self.offsets.get(&id).copied();
                let address = self.address(address, offset);
                let load = self.out.add(Expr::Load(*tensor, address), node.dtype);
                let range =
                    offset.map(|(offset, _)| self.ranges.at(offset)).filter(|it| it.is_natural() && it.is_small());
                if let Some(range) = range.filter(|_| *tensor != Source::Tensor(TensorId::UPDATED)) {
                    self.reaches.insert(load, range.high as i64 + 1);
                }
                load
            }
            Expr::Local { axes, body } => {
                let body = self.lower(*body);
                self.out.add(Expr::Local { axes: axes.clone(), body }, self.out[body].dtype)
            }
            Expr::Apply(operator, operands) => crate::deep(|| {
                self.integer(id, *operator, operands).unwrap_or_else(|| self.float(id, *operator, operands))
            }),
            Expr::Reduce(reduction) => self.reduce(reduction, node.dtype),
            Expr::Extract(reduction, position) => {
                let reduction = self.lower(*reduction);
                self.out.add(Expr::Extract(reduction, *position), node.dtype)
            }
        };
        self.out.here = outer_location;
        self.done[id.index()] = Some(lowered);
        lowered
    }

    /// A node with the value of `id`, in the type of `id`.
    fn stored(&mut self, id: NodeId) -> NodeId {
        let lowered = self.lower(id);
        self.out.cast(lowered, self.source[id].dtype)
    }

    fn all_stored(&mut self, nodes: &[NodeId]) -> Nodes {
        nodes.iter().map(|&node| self.stored(node)).collect()
    }

    fn address(&mut self, address: &Address, offset: Option<(NodeId, i64)>) -> Address {
        let data = offset.map(|(offset, stride)| (self.stored(offset), stride));
        Address { linear: address.linear.clone(), data: data.into_iter().collect() }
    }

    fn float(&mut self, id: NodeId, operator: Operator, operands: &[NodeId]) -> NodeId {
        let dtype = self.source[id].dtype;
        if let Some((operator, test, sides)) = spelled::by_position(self.source, id) {
            let sides = sides.map(|side| self.lower(side));
            return self.out.by_position(operator, test, sides, dtype);
        }
        if operator == Operator::ExtF {
            return self.lower(operands[0]);
        }
        if let Some((x, epsilon)) = spelled::root_plus_epsilon(self.source, &self.uses, id) {
            let x = self.lower(x);
            let root = self.out.rough_sqrt(x);
            return self.out.plus(root, epsilon);
        }
        if let Some(sum) = self.with_addends_first(id) {
            return sum;
        }
        if let Some(sum) = self.with_columns_gathered(id) {
            return sum;
        }
        let spelled = spelled::activation(self.source, &self.uses, id);
        let operands = spelled.as_ref().map_or(operands, |(_, x)| std::slice::from_ref(x));
        let operands: Nodes = operands.iter().map(|&operand| self.lower(operand)).collect();

        let known = self.out.size();
        let wide = match spelled {
            Some((function, _)) => self.out.activation(function, operands[0]),
            None => self.float_operator(id, operator, &operands),
        };
        let rounded = self.out.cast(wide, dtype);
        // A node that was there already stands for another value too, and has its flags from that.
        if rounded.index() >= known {
            self.out.set_fast_math(rounded, self.source[id].fast_math);
        }
        rounded
    }

    /// The operator of `id` on `operands`, which are lowered. The result may be wider than the type of `id`.
    fn float_operator(&mut self, id: NodeId, operator: Operator, operands: &[NodeId]) -> NodeId {
        use Operator::*;
        let dtype = self.source[id].dtype;
        let from = self.source[self.source[id].expr.operands()[0]].dtype;
        let out = &mut self.out;
        match (operator, operands) {
            (TruncF, &[x]) => x,
            (Recurrence, _) => out.add(Expr::Apply(Native::Recurrence, operands.into()), dtype),
            (Bitcast, &[x]) => out.view(x, from, dtype),
            (Select, &[predicate, chosen, other]) => out.select_as(predicate, chosen, other, dtype),
            (CmpF(predicate), &[a, b]) => out.alu(predicate.0.alu(), a, b),
            (AddF, &[a, b]) => out.alu_as(AluOp::Add, a, b, dtype),
            // An activation can add a column but not subtract one, and a column is cheap to negate.
            (SubF, &[a, b]) if out[b].axes != out[a].axes && out[b].axes.within(out[a].axes) => {
                let negated =
                    out.as_constant(b).map(|value| out.constant(-value, dtype)).unwrap_or_else(|| out.times(b, -1.0));
                out.alu_as(AluOp::Add, a, negated, dtype)
            }
            (SubF, &[a, b]) => out.alu_as(AluOp::Subtract, a, b, dtype),
            (MulF, &[a, b]) if a == b => out.activation(ActivationFunction::Square, a),
            (MulF, &[a, b]) if self.source[id].fast_math.contract && out.is_normalisation(a, b) => {
                out.multiplied_out(a, b, dtype)
            }
            (MulF, &[a, b]) => out.alu_as(AluOp::Multiply, a, b, dtype),
            (DivF, &[a, b]) => self.divide(id, a, b),
            (NegF, &[x]) => out.alu_as(AluOp::Multiply, x, -1.0, dtype),
            (MaximumF, &[a, b]) => out.alu_as(AluOp::Maximum, a, b, dtype),
            (MinimumF, &[a, b]) => out.alu_as(AluOp::Minimum, a, b, dtype),
            (AbsF, &[x]) => out.activation(ActivationFunction::Abs, x),
            (Exp, &[x]) => out.activation(ActivationFunction::Exp, x),
            (Tanh, &[x]) => out.activation(ActivationFunction::Tanh, x),
            (Erf, &[x]) => out.activation(ActivationFunction::Erf, x),
            (PowF, &[base, exponent]) => out.power(base, exponent),
            (CopySign, &[x, sign]) => out.copy_sign(x, sign),
            (Floor, &[x]) => out.floor(x),
            (Ceil, &[x]) => out.ceil(x),
            (Trunc, &[x]) => out.trunc(x),
            (Round, &[x]) => out.round_away(x),
            (RoundEven, &[x]) => out.round_even(x),
            (ExpM1, &[x]) => out.expm1(x),
            (Log, &[x]) => out.log(x),
            (Log1p, &[x]) => out.log1p(x),
            (Sqrt, &[x]) => out.sqrt(x),
            (Rsqrt, &[x]) => out.rsqrt(x),
            (Erfc, &[x]) if dtype == DType::F32 => out.erfc(x),
            (Erfc, &[x]) => out.narrow_erfc(x),
            (Sin, &[x]) => out.sin(x),
            (Cos, &[x]) => out.cos(x),
            _ => unreachable!("`{}` with {} operands passed the verifier", operator.name(), operands.len()),
        }
    }

    /// The fp32 operator that reduces exactly as `operator` does, if there is one.
    fn folding_operator(&self, operator: Operator, reduction: &Reduction) -> Option<AluOp> {
        let body = reduction.bodies[0];
        let points = self.source.points(AxisSet::of(&reduction.axes)) as f64;
        let range = self.ranges.at(body);
        let dtype = self.source[body].dtype;
        let total = Range { low: range.low * points, high: range.high * points };
        match operator {
            Operator::OrI if dtype == BOOL => Some(AluOp::Maximum),
            Operator::AndI if dtype == BOOL => Some(AluOp::Minimum),
            Operator::MaxSI if range.is_small() => Some(AluOp::Maximum),
            Operator::MinSI if range.is_small() => Some(AluOp::Minimum),
            Operator::AddI if total.is_small() && total.within(Range::of_type(dtype)) => Some(AluOp::Add),
            _ => operator.float_fold(),
        }
    }

    /// A reduction by one operator starts from its identity: see [`Graph::reduce`].
    fn reduce(&mut self, reduction: &Reduction, dtype: DType) -> NodeId {
        if let Some(factors) = self.source.matmul_factors(reduction).filter(|_| dtype.is_integer()) {
            return self.sum_of_byte_products(reduction, factors);
        }
        let axes = reduction.axes.clone();
        let operator = self.source.combining_operator(&reduction.combined);
        let Some(op) = operator.and_then(|operator| self.folding_operator(operator, reduction)) else {
            let [inits, bodies, combined] =
                [&reduction.inits, &reduction.bodies, &reduction.combined].map(|nodes| self.all_stored(nodes));
            return self.out.add(Expr::Reduce(Box::new(Reduction { axes, inits, bodies, combined })), dtype);
        };
        let identity = op.identity().expect("these operators have one");
        let [old, new] = [0, 1].map(|position| self.out.add(Expr::Argument(position), DType::F32));
        let [inits, bodies, combined] = [
            self.out.constant(identity.into(), DType::F32),
            self.lower(reduction.bodies[0]),
            self.out.alu(op, old, new),
        ]
        .map(|node| Nodes::from_slice(&[node]));
        // A maximum needs no more bits than its elements, and from bf16 to bf16 Vector takes it twice as fast.
        let is_narrow = op == AluOp::Maximum && self.out[bodies[0]].dtype == DType::BF16;
        let held = if is_narrow { DType::BF16 } else { DType::F32 };
        let folded = self.out.add(Expr::Reduce(Box::new(Reduction { axes, inits, bodies, combined })), held);
        if dtype.is_float() && !is_narrow { self.out.cast(folded, dtype) } else { folded }
    }
}
