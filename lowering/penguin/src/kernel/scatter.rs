//! Rewrites a scatter whose windows may meet, which transfers could only store one at a time.
//!
//! | Form | Does | Its work follows |
//! |---|---|---|
//! | [`Scatter::by_slice`] | Compares every update with every slice of the table | The updates times the table |
//! | [`Scatter::in_groups`] | Combines those of a group that meet, so that one transfer can store the group | The updates |
//!
//! Sums of rows are matmuls with the one-hot matrix of that comparison. A matmul would multiply an infinity or a NaN by
//! the matrix's zeros too, and spread it over every slice. So only finite updates are summed that way. Two more matmuls
//! put the others back: their factors are finite, and their products overflow to the infinities that belong there. A
//! NaN counts as both.

use floe_isa::DType;
use floe_penguin::FastMath;
use itertools::Itertools;
use num_integer::Integer;

use super::{
    Address, Axes, Axis, AxisSet, BOOL, Expr, FloatPredicate, Graph, Kernel, Linear, NodeId, Operator, Relation,
    Source, Store, TensorId,
};

/// bf16 holds this, and its square overflows fp32.
const HUGE: f64 = (1u128 << 100) as f64;

/// An update whose place depends on data.
pub struct Scatter {
    kernel: Kernel,
    /// What combines an element with its updates. Without one, the last update replaces it.
    operator: Option<Operator>,
    /// The slice that an update goes to, or -1 if it is dropped, and the elements from one slice to the next.
    slice: NodeId,
    stride: i64,
    /// If the windows are whole slices: an axis that goes through those, and the address of an element in terms of it.
    slices: Option<(Axis, Linear)>,
}

/// `count` groups of `size` consecutive updates each, from the update `first` on.
#[derive(Clone, Copy)]
pub struct Groups {
    pub first: i64,
    pub count: i64,
    pub size: i64,
}

/// A scatter as two lists: of the offset of each update, and of its window.
pub struct Listed {
    pub offsets: Kernel,
    pub windows: Kernel,
    operator: Option<Operator>,
    /// The axes of `windows` that go through one window, and where their points lie in the table.
    window: Axes,
    linear: Linear,
    /// The elements that one step of an offset stands for, and those of the table.
    unit: i64,
    size: i64,
}

impl Scatter {
    pub fn of(kernel: &Kernel) -> Option<Self> {
        let store = kernel.store.as_ref().filter(|store| store.unique_run == 1)?;
        let operator = match store.combined {
            Some(combined) => {
                Some(kernel.graph.combining_operator(&[combined]).filter(|it| it.identity(DType::I32).is_some())?)
            }
            None => None,
        };
        let mut kernel = kernel.repeatable()?;
        let graph = &mut kernel.graph;
        let linear = &store.address.linear;
        let (slice, stride) = graph.masked_offset(&store.address, store.mask, -1)?;

        let above = linear.terms().iter().map(|term| term.1).filter(|&step| step > stride).min().unwrap_or(store.size);
        let axis = graph.new_axis((above / stride).max(1));
        let address = linear.clone().plus_term(axis, stride);
        let is_dense = address == Linear::row_major(&in_storage_order(&address), &graph.extents);
        let slices = (is_dense && graph.points(address.axes()) == store.size).then_some((axis, address));
        Some(Self { kernel, operator, slice, stride, slices })
    }

    pub fn dtype(&self) -> DType {
        self.kernel.graph[self.kernel.results[0]].dtype
    }

    fn store(&self) -> &Store {
        self.kernel.store.as_ref().expect("a scatter stores")
    }

    /// The axes that go through the updates which may meet.
    fn update_axes(&self) -> Axes {
        let placed = self.store().address.linear.axes();
        self.kernel.axes.iter().copied().filter(|&axis| !placed.contains(axis)).collect()
    }

    /// How many updates may meet, and among how many slices, if the windows are whole ones.
    pub fn updates_and_slices(&self) -> Option<(i64, i64)> {
        let graph = &self.kernel.graph;
        Some((graph.points(AxisSet::of(&self.update_axes())), graph.extent(self.slices.as_ref()?.0)))
    }

    /// Whether it puts one element into each row of a constant, as `one_hot` and the gradient of picking labels do.
    pub fn is_one_hot(&self) -> bool {
        self.store().background.is_some() && self.stride == 1 && self.update_axes().is_empty()
    }

    /// A nest that computes every slice of the table that starts as `dest`.
    pub fn by_slice(&self, dest: TensorId) -> Option<Kernel> {
        let (slices, address) = self.slices.as_ref()?;
        let mut graph = self.kernel.graph.clone();
        let slice = graph.index(Linear::variable(*slices));
        let old = graph.add(Expr::Load(Source::Tensor(dest), address.clone().into()), self.dtype());
        if self.operator.is_none() && self.update_axes().is_empty() {
            let hits = graph.compared(Relation::Equal, slice, self.slice);
            let element = graph.apply(Operator::Select, &[hits, self.kernel.results[0], old], self.dtype());
            return Some(Kernel::nest(graph, &in_storage_order(address), &[element]));
        }
        let total = graph.combined_hits(self.operator?, Some(old), |graph| {
            let (mut others, mut nodes) = (Axes::new(), [self.slice, self.kernel.results[0]]);
            for axis in self.update_axes() {
                let other = graph.new_axis(graph.extent(axis));
                nodes = nodes.map(|node| graph.substituted(node, axis, &Linear::variable(other)));
                others.push(other);
            }
            Candidates { axes: others, hits: graph.compared(Relation::Equal, slice, nodes[0]), update: nodes[1] }
        });
        Some(Kernel::nest(graph, &in_storage_order(address), &[total]))
    }

    /// The lists from which [`Listed`] stores in groups. `None` if two windows could overlap in part.
    pub fn in_groups(&self) -> Option<Listed> {
        let (store, mut graph) = (self.store(), self.kernel.graph.clone());
        let indexed = graph.indexed_axes(&store.address);
        let is_window = |axis: &Axis| store.address.linear.axes().contains(*axis) && !indexed.contains(*axis);
        let (window, listed): (Axes, Axes) = self.kernel.axes.iter().copied().partition(is_window);
        let linear = listed.iter().fold(store.address.linear.clone(), |linear, &axis| linear.without(axis));
        let (low, high) = store.address.linear.bounds(&graph.extents);
        let stays_in_slice = self.slices.is_some() || high - low < self.stride;
        let is_masked_whole = !graph[self.slice].axes.meets(AxisSet::of(&window));
        if !stays_in_slice || !is_masked_whole || !linear.is_nested(&graph.extents) {
            return None;
        }

        // The position in a batch becomes a part of the offset.
        let batch = store.address.linear.clone().plus_scaled(&linear, -1);
        let unit = batch.terms().iter().fold(self.stride, |unit, term| unit.gcd(&term.1));
        i32::try_from(store.size / unit).ok()?;
        let batch = graph.index(batch.divided(unit));
        let data = store.address.data.iter().copied().chain([(batch, unit)]).collect();
        let (offset, _) = graph.masked_offset(&Address { data, ..Address::default() }, store.mask, -1)?;
        Some(Listed {
            offsets: Kernel::nest(graph.clone(), &listed, &[offset]),
            windows: Kernel {
                graph,
                axes: [listed, window.clone()].concat().into(),
                store: None,
                ..self.kernel.clone()
            },
            operator: self.operator,
            window,
            linear,
            unit,
            size: store.size,
        })
    }
}

impl Listed {
    /// A graph with the window's axes, and two that go through `groups` and through one of them.
    fn graph_over(&self, groups: Groups) -> (Graph<Operator>, [Axis; 2]) {
        let mut graph = Graph::new(self.windows.graph.here);
        graph.extents.clone_from(&self.windows.graph.extents);
        let axes = [groups.count, groups.size].map(|extent| graph.new_axis(extent));
        (graph, axes)
    }

    fn dtype(&self) -> DType {
        self.windows.graph[self.windows.results[0]].dtype
    }

    /// The offset of the update at `number`. The clamp changes nothing, but shows how few bits it has.
    fn offset(&self, graph: &mut Graph<Operator>, offsets: TensorId, number: Linear) -> NodeId {
        let offset = graph.load(offsets, number, DType::I32);
        graph.clamped(offset, -1, self.size / self.unit)
    }

    /// The current element of the window at `number`.
    fn element(&self, graph: &mut Graph<Operator>, windows: TensorId, number: &Linear) -> NodeId {
        let within = Linear::row_major(&self.window, &graph.extents);
        graph.load(windows, within.plus_scaled(number, graph.points(AxisSet::of(&self.window))), self.dtype())
    }

    /// For each update of `groups`: its offset, or -1 if a later one of its group has the same.
    pub fn last_offsets(&self, offsets: TensorId, groups: Groups) -> Kernel {
        let (mut graph, [group, own]) = self.graph_over(groups);
        let other = graph.new_axis(groups.size);
        let [offset, other_offset] =
            [own, other].map(|member| self.offset(&mut graph, offsets, groups.number(group, member)));
        let [own_place, other_place] = [own, other].map(|member| graph.index(Linear::variable(member)));
        let meets = graph.compared(Relation::Equal, offset, other_offset);
        let is_later = graph.compared(Relation::Greater, other_place, own_place);
        let follows = graph.apply(Operator::AndI, &[meets, is_later], BOOL);
        let is_followed = graph.folded(Operator::OrI, Axes::from_slice(&[other]), follows);
        let dropped = graph.constant(-1.0, DType::I32);
        let result = graph.apply(Operator::Select, &[is_followed, dropped, offset], DType::I32);
        Kernel::nest(graph, &[group, own], &[result])
    }

    /// For each update of `groups`: the combination of all in its group that have its offset, or else its own window.
    pub fn totals(&self, offsets: TensorId, windows: TensorId, groups: Groups) -> Kernel {
        let (mut graph, [group, own]) = self.graph_over(groups);
        let total = match self.operator {
            None => self.element(&mut graph, windows, &groups.number(group, own)),
            Some(operator) => graph.combined_hits(operator, None, |graph| {
                let other = graph.new_axis(groups.size);
                let [own, others] =
                    [own, other].map(|member| self.offset(graph, offsets, groups.number(group, member)));
                let update = self.element(graph, windows, &groups.number(group, other));
                Candidates {
                    axes: Axes::from_slice(&[other]),
                    hits: graph.compared(Relation::Equal, own, others),
                    update,
                }
            }),
        };
        Kernel::nest(graph, &[&[group, own], &self.window[..]].concat(), &[total])
    }

    /// The update that stores the results of [`Self::totals`] at those of [`Self::last_offsets`], group after group.
    pub fn storing(&self, last_offsets: TensorId, totals: TensorId, groups: Groups) -> Kernel {
        let (mut graph, [group, own]) = self.graph_over(groups);
        let number = Groups { first: 0, ..groups }.number(group, own);
        let total = self.element(&mut graph, totals, &number);
        let offset = graph.load(last_offsets, number, DType::I32);
        let zero = graph.constant(0.0, DType::I32);
        let mask = graph.compared(Relation::GreaterEqual, offset, zero);
        let arguments = [0, 1].map(|position| graph.add(Expr::Argument(position), self.dtype()));
        let store = Store {
            address: Address { linear: self.linear.clone(), data: vec![(offset, self.unit)] },
            mask: Some(mask),
            combined: self.operator.map(|operator| graph.apply(operator, &arguments, self.dtype())),
            unique: groups.count == 1,
            unique_run: if groups.count == 1 { 1 } else { groups.size * graph.points(AxisSet::of(&self.window)) },
            size: self.size,
            background: None,
            offset_limit: None,
        };
        let axes = [&[group, own], &self.window[..]].concat().into();
        Kernel::new(graph, axes, [total][..].into(), Some(store)).canonical()
    }
}

impl Groups {
    /// The number of an update among all.
    fn number(self, group: Axis, member: Axis) -> Linear {
        Linear::variable(member).plus_term(group, self.size).plus(self.first)
    }
}

/// The updates that might go to one element: the axes through them, whether one does, and its value.
struct Candidates {
    axes: Axes,
    hits: NodeId,
    update: NodeId,
}

impl Graph<Operator> {
    /// Combines `old` with the updates that hit. Each call of `candidates` must give them along new axes.
    fn combined_hits(
        &mut self,
        operator: Operator,
        old: Option<NodeId>,
        candidates: impl Fn(&mut Self) -> Candidates,
    ) -> NodeId {
        let first = candidates(self);
        let dtype = self[first.update].dtype;
        let wide = if operator == Operator::AddF { DType::F32 } else { dtype };
        let is_for_rows = !self[first.update].axes.within(self[first.hits].axes) && !first.axes.is_empty();

        let mut terms = Vec::new();
        if operator == Operator::AddF && is_for_rows {
            let parts = [(Part::Finite, first), (Part::Above, candidates(self)), (Part::Below, candidates(self))];
            for (part, Candidates { axes, hits, update }) in parts {
                let factors = part.factors(self, hits, update).map(|factor| self.converted(factor, wide));
                let product = self.apply_with(Operator::MulF, &factors, wide, FastMath::CONTRACT);
                terms.push(self.folded(operator, axes, product));
            }
        } else {
            let identity = self.constant(operator.identity(dtype).expect("`Scatter::of` has seen to that"), wide);
            let update = self.converted(first.update, wide);
            let term = self.apply(Operator::Select, &[first.hits, update, identity], wide);
            terms.push(self.folded(operator, first.axes, term));
        }
        let total = terms.into_iter().reduce(|total, term| self.apply(operator, &[total, term], wide));
        let total = total.expect("there is a term");
        let total = match old.map(|old| self.converted(old, wide)) {
            // Adding +0 would change a -0 that nothing hits, and subtracting it does not.
            Some(old) if operator == Operator::AddF => {
                let zero = self.constant(0.0, wide);
                let negated = self.apply(Operator::SubF, &[zero, total], wide);
                self.apply(Operator::SubF, &[old, negated], wide)
            }
            Some(old) => self.apply(operator, &[old, total], wide),
            None => total,
        };
        self.converted(total, dtype)
    }

    /// `value` where `condition` holds and zero elsewhere, in bf16.
    fn where_true(&mut self, condition: NodeId, value: f64) -> NodeId {
        let factors = [self.apply(Operator::UIToFP, &[condition], DType::BF16), self.constant(value, DType::BF16)];
        self.apply(Operator::MulF, &factors, DType::BF16)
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

fn in_storage_order(address: &Linear) -> Axes {
    address.terms().iter().sorted_by_key(|term| -term.1).map(|term| term.0).collect()
}
