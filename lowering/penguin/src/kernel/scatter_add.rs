//! Rewrites a scatter-add of floats, whose rows may meet, as matmuls with a one-hot matrix.
//!
//! The matrix says which updates go to which slice of the table. If there are fewer updates than slices, it says
//! instead which updates go to the same slice as each other, and the first of each such group stores the group's sum.
//!
//! A matmul would multiply an infinity or a NaN by the matrix's zeros too, and spread it over every slice. So only
//! finite updates are summed that way. Two more matmuls put the others back: their factors are finite, and their
//! products overflow to the infinities that belong there. A NaN counts as both.

use floe_isa::DType;
use floe_penguin::FastMath;
use itertools::Itertools;

use super::{
    Address, Axes, Axis, AxisSet, BOOL, Expr, FloatPredicate, Graph, IntPredicate, Kernel, Linear, NodeId, Nodes,
    Operator, Relation, Source, Store, TensorId,
};
use crate::heuristics::{MOST_ONE_HOT_RESULTS, MOST_SLICES_PER_ELEMENT};

/// bf16 holds this, and its square overflows fp32.
const HUGE: f64 = (1u128 << 100) as f64;

/// An update that adds floats to whole slices of a table.
pub struct ScatterAdd {
    kernel: Kernel,
    /// The slice that an update goes to, or -1 if it is dropped.
    slice: NodeId,
    /// The axes that go through the updates of one table.
    updates: Axes,
    /// The axis that goes through its slices, and the address of an element in terms of that.
    slices: Axis,
    address: Linear,
}

/// The kernels that sum each group of updates to one slice.
pub struct Grouped {
    /// For each update, what its slice becomes.
    pub sums: Kernel,
    /// For each update, whether an earlier one goes to its slice.
    pub repeats: Kernel,
}

impl ScatterAdd {
    /// Matches `kernel` as an update that adds floats to whole slices.
    pub fn of(kernel: &Kernel) -> Option<Self> {
        let store = kernel.store.as_ref()?;
        if store.unique || kernel.graph.combining_operator(store.combined.as_slice())? != Operator::AddF {
            return None;
        }
        let mut kernel = kernel.repeatable()?;
        let graph = &mut kernel.graph;
        let linear = &store.address.linear;
        let (slice, stride) = graph.masked_offset(&store.address, store.mask, -1)?;

        let above = linear.terms().iter().map(|term| term.1).filter(|&step| step > stride).min().unwrap_or(store.size);
        let slices = graph.new_axis((above / stride).max(1));
        let address = linear.clone().plus_term(slices, stride);
        let table = in_storage_order(&address);
        if address != Linear::row_major(&table, &graph.extents) || graph.points(address.axes()) != store.size {
            return None;
        }
        let updates = kernel.axes.iter().copied().filter(|axis| !table.contains(axis)).collect();
        Some(Self { kernel, slice, updates, slices, address })
    }

    /// Whether a matrix with a row for each update is smaller than one with a row for each slice.
    pub fn has_few_updates(&self) -> bool {
        (2..self.kernel.graph.extent(self.slices)).contains(&self.update_count())
    }

    fn update_count(&self) -> i64 {
        self.kernel.graph.points(AxisSet::of(&self.updates))
    }

    /// Whether a one-hot matrix with this many rows beats storing the updates one at a time.
    fn pays(&self, rows: i64) -> bool {
        let results = rows.saturating_mul(self.kernel.graph.points(self.address.axes().without(self.slices)));
        results <= MOST_ONE_HOT_RESULTS && rows <= MOST_SLICES_PER_ELEMENT * self.address.coefficient(self.slices)
    }

    /// A nest that computes every slice of the table that starts as `dest`.
    pub fn by_slice(&self, dest: TensorId) -> Option<Kernel> {
        if !self.pays(self.kernel.graph.extent(self.slices)) {
            return None;
        }
        let mut graph = self.kernel.graph.clone();
        let slice = graph.index(Linear::variable(self.slices));
        let result = self.updated(&mut graph, slice, dest, self.address.clone().into());
        Some(nest(graph, in_storage_order(&self.address), result).canonical())
    }

    /// The nests that [`Self::storing`] reads.
    pub fn by_update(&self, dest: TensorId) -> Option<Grouped> {
        let store = self.store();
        let is_masked_by_row = store
            .mask
            .is_none_or(|mask| self.kernel.graph[mask].axes.within(self.kernel.graph.indexed_axes(&store.address)));
        let each_has_index = AxisSet::of(&self.updates).within(self.kernel.graph[self.slice].axes);
        if !self.pays(self.update_count()) || !is_masked_by_row || !each_has_index {
            return None;
        }
        let mut graph = self.kernel.graph.clone();
        let data = graph.masked_offset(&store.address, store.mask, 0).into_iter().collect();
        let sum = self.updated(&mut graph, self.slice, dest, Address { linear: store.address.linear.clone(), data });

        let (others, [other_slice]) = self.for_other_updates(&mut graph, [self.slice]);
        let [own, other] = [&self.updates, &others].map(|axes| {
            let position = Linear::row_major(axes, &graph.extents);
            graph.index(position)
        });
        let is_earlier = graph.compared(Relation::Less, other, own);
        let meets = graph.compared(Relation::Equal, other_slice, self.slice);
        let met = graph.apply(Operator::AndI, &[is_earlier, meets], BOOL);
        let repeats = graph.folded(Operator::OrI, others, met);
        Some(Grouped {
            sums: nest(graph.clone(), self.kernel.axes.clone(), sum).canonical(),
            repeats: nest(graph, self.index_axes(), repeats).canonical(),
        })
    }

    /// The update that stores the first of each group, from the results of the nests of [`Grouped`].
    pub fn storing(&self, sums: TensorId, repeats: TensorId) -> Kernel {
        let mut graph = self.kernel.graph.clone();
        let mut load = |tensor, axes: &[Axis], dtype| {
            let address = Linear::row_major(axes, &graph.extents);
            graph.add(Expr::Load(Source::Tensor(tensor), address.into()), dtype)
        };
        let sum = load(sums, &self.kernel.axes, self.dtype());
        let is_repeat = load(repeats, &self.index_axes(), BOOL);
        let yes = graph.constant(1.0, BOOL);
        let is_first = graph.apply(Operator::XOrI, &[is_repeat, yes], BOOL);
        let mask = graph.apply(Operator::AndI, &[is_first, self.store().mask.unwrap_or(yes)], BOOL);
        let store = Store { mask: Some(mask), combined: None, unique: true, ..self.store().clone() };
        Kernel { store: Some(store), ..nest(graph, self.kernel.axes.clone(), sum) }.canonical()
    }

    pub fn dtype(&self) -> DType {
        self.kernel.graph[self.kernel.results[0]].dtype
    }

    fn store(&self) -> &Store {
        self.kernel.store.as_ref().expect("a scatter stores")
    }

    fn index_axes(&self) -> Axes {
        let indexed = self.kernel.graph[self.slice].axes;
        self.kernel.axes.iter().copied().filter(|&axis| indexed.contains(axis)).collect()
    }

    /// New axes that go through the updates, and `nodes` along those.
    fn for_other_updates<const N: usize>(
        &self,
        graph: &mut Graph<Operator>,
        nodes: [NodeId; N],
    ) -> (Axes, [NodeId; N]) {
        let mut others = Axes::new();
        let mut nodes = nodes;
        for &axis in &self.updates {
            let other = graph.new_axis(graph.extent(axis));
            nodes = nodes.map(|node| graph.substituted(node, axis, &Linear::variable(other)));
            others.push(other);
        }
        (others, nodes)
    }

    /// The element of `dest` at `address`, which is in `slice`, plus every update of it.
    fn updated(&self, graph: &mut Graph<Operator>, slice: NodeId, dest: TensorId, address: Address) -> NodeId {
        let old = graph.add(Expr::Load(Source::Tensor(dest), address), self.dtype());
        let mut total = graph.converted(old, DType::F32);
        for part in [Part::Finite, Part::Above, Part::Below] {
            let (others, [other_slice, update]) = self.for_other_updates(graph, [self.slice, self.kernel.results[0]]);
            let hits = graph.compared(Relation::Equal, slice, other_slice);
            let factors = part.factors(graph, hits, update).map(|factor| graph.converted(factor, DType::F32));
            let term = graph.apply_with(Operator::MulF, &factors, DType::F32, FastMath::CONTRACT);
            let sum = graph.folded(Operator::AddF, others, term);
            total = graph.apply(Operator::AddF, &[total, sum], DType::F32);
        }
        graph.converted(total, self.dtype())
    }
}

/// The updates that one matmul accounts for.
#[derive(Clone, Copy)]
enum Part {
    Finite,
    /// Infinity and NaN.
    Above,
    /// Minus infinity and NaN.
    Below,
}

impl Part {
    fn factors(self, graph: &mut Graph<Operator>, hits: NodeId, update: NodeId) -> [NodeId; 2] {
        let dtype = graph[update].dtype;
        let mut is_short_of = |relation, infinity| {
            let infinity = graph.constant(infinity, dtype);
            graph.apply(Operator::CmpF(FloatPredicate(relation)), &[update, infinity], BOOL)
        };
        let bounded = [is_short_of(Relation::Less, f64::INFINITY), is_short_of(Relation::Greater, f64::NEG_INFINITY)];
        let (is_bounded, sign) = match self {
            Self::Above => (bounded[0], 1.0),
            Self::Below => (bounded[1], -1.0),
            Self::Finite => {
                let is_finite = graph.apply(Operator::AndI, &bounded, BOOL);
                let zero = graph.constant(0.0, dtype);
                let finite = graph.apply(Operator::Select, &[is_finite, update, zero], dtype);
                return [graph.apply(Operator::UIToFP, &[hits], dtype), finite];
            }
        };
        let yes = graph.constant(1.0, BOOL);
        let is_unbounded = graph.apply(Operator::XOrI, &[is_bounded, yes], BOOL);
        [graph.where_true(hits, HUGE), graph.where_true(is_unbounded, sign * HUGE)]
    }
}

impl Graph<Operator> {
    fn compared(&mut self, relation: Relation, left: NodeId, right: NodeId) -> NodeId {
        self.apply(Operator::CmpI(IntPredicate { relation, unsigned: false }), &[left, right], BOOL)
    }

    /// `value` where `condition` holds and zero elsewhere, in bf16.
    fn where_true(&mut self, condition: NodeId, value: f64) -> NodeId {
        let factors = [self.apply(Operator::UIToFP, &[condition], DType::BF16), self.constant(value, DType::BF16)];
        self.apply(Operator::MulF, &factors, DType::BF16)
    }
}

fn in_storage_order(address: &Linear) -> Axes {
    address.terms().iter().sorted_by_key(|term| -term.1).map(|term| term.0).collect()
}

fn nest(graph: Graph<Operator>, axes: Axes, result: NodeId) -> Kernel {
    Kernel { graph, axes, results: Nodes::from_slice(&[result]), store: None }
}
