//! The kernels of a sort. They order the digits of [`super::sort_keys`], and then fetch each element from its place.
//!
//! Short rows count, for each element, those that come before it. Long ones go through Batcher's bitonic network, in
//! Stone's form: a stage compares the two halves of a row and interleaves the results. Every transfer is then long, and
//! every stage has work for all partitions even if there is one row.

use floe_isa::DType::{self, F32, I32};
use floe_mlir::LocId;
use itertools::Itertools;

use super::sort_keys::{BEYOND_DIGITS, Key};
use super::{Address, Axes, Axis, Expr, Graph, Kernel, Linear, NodeId, Operator, Relation, Source, Store, TensorId};

pub struct Sort {
    /// It holds the comparator, and has no axes.
    pub graph: Graph<Operator>,
    pub keys: Vec<Key>,
    pub inputs: Vec<(TensorId, DType)>,
    /// The elements before the sorted dimension, along it, and after it.
    pub shape: [i64; 3],
}

/// One stage of the network, in the phase that merges runs of `run` elements.
#[derive(Clone, Copy)]
pub struct Stage {
    run: i64,
    opens_phase: bool,
}

impl Sort {
    /// The longest row whose [`Self::ranks`] are exact in fp32.
    pub const LONGEST_RANKED: i64 = (1i64 << 23).isqrt();

    pub fn rows(&self) -> i64 {
        self.shape[0] * self.shape[2]
    }

    pub fn length(&self) -> i64 {
        self.shape[1]
    }

    /// The length of the rows that the network takes.
    pub fn padded_length(&self) -> i64 {
        (self.length() as u64).next_power_of_two() as i64
    }

    pub fn stages(&self) -> impl Iterator<Item = Stage> + use<> {
        let phases = 0..self.padded_length().ilog2();
        phases.flat_map(|phase| (0..=phase).map(move |step| Stage { run: 1 << phase, opens_phase: step == 0 }))
    }

    fn location(&self) -> LocId {
        self.graph.here
    }

    /// A graph with an axis for each of `extents`.
    fn graph_over<const N: usize>(&self, extents: [i64; N]) -> (Graph<Operator>, [Axis; N]) {
        let mut graph = Graph::new(self.location());
        let axes = extents.map(|extent| graph.new_axis(extent));
        (graph, axes)
    }

    /// A kernel for each digit, with the elements of a row together, as counting takes them.
    pub fn digits_by_row(&self) -> Vec<Kernel> {
        let (graph, [before, along, after], digits) = self.digits();
        digits.iter().map(|&digit| Kernel::nest(graph.clone(), &[before, after, along], &[digit])).collect()
    }

    /// The same with the rows side by side, as the network takes them. If it takes longer rows, these kernels update
    /// [`Self::padding`].
    pub fn digits_by_place(&self) -> Vec<Kernel> {
        let (graph, [before, along, after], digits) = self.digits();
        let axes = Axes::from_slice(&[along, before, after]);
        let size = self.rows() * self.padded_length();
        let is_padded = self.padded_length() > self.length();
        let store = is_padded.then(|| Store::plain(Linear::row_major(&axes, &graph.extents), size));
        let kernel = |digit| Kernel {
            summaries: Vec::new(),
            graph: graph.clone(),
            axes: axes.clone(),
            results: [digit][..].into(),
            store: store.clone(),
        };
        digits.into_iter().map(|digit| kernel(digit).canonical()).collect()
    }

    fn digits(&self) -> (Graph<Operator>, [Axis; 3], Vec<NodeId>) {
        let mut graph = self.graph.clone();
        let axes @ [_, along, _] = self.shape.map(|extent| graph.new_axis(extent));
        let position = Linear::row_major(&axes, &graph.extents);
        let elements =
            self.inputs.iter().map(|&(input, dtype)| graph.load(input, position.clone(), dtype)).collect_vec();
        let place = graph.index(Linear::variable(along));
        let digits = graph.sort_digits(&self.keys, &elements, place, self.length());
        (graph, axes, digits)
    }

    /// Rows for the network, of a digit that comes after all others.
    pub fn padding(&self) -> Kernel {
        let (mut graph, axes) = self.graph_over([self.rows() * self.padded_length()]);
        let beyond = graph.constant(BEYOND_DIGITS, F32);
        Kernel::nest(graph, &axes, &[beyond])
    }

    /// The digits after `stage`. A row holds its runs interleaved: first the first element of each, and so on.
    pub fn exchange(&self, stage: Stage, digits: &[TensorId]) -> Kernel {
        let size = self.rows() * self.padded_length();
        // The merges of all rows go side by side.
        let merges = size / (2 * stage.run);
        let (mut graph, axes @ [pair, side, merge]) = self.graph_over([stage.run, 2, merges]);
        let start = Linear::variable(merge);
        // A run and the reverse of its neighbour rise and then fall, which is what the later stages need.
        let partners = if stage.opens_phase {
            [start.clone().plus_term(pair, 2 * merges), start.plus_term(pair, -2 * merges).plus(size - merges)]
        } else {
            [0, size / 2].map(|half| start.clone().plus_term(pair, merges).plus(half))
        };
        let [a, b] = partners.map(|position| load_all(&mut graph, digits, &position));

        let is_in_order = graph.precedes(&a, &b);
        let (side, zero) = (graph.index(Linear::variable(side)), graph.constant(0.0, I32));
        let is_second = graph.compared(Relation::Greater, side, zero);
        let exchanged = |(number, (&a, &b)): (usize, (&NodeId, &NodeId))| {
            // The element that comes first has the lesser first digit, whatever the others are.
            let [first, second] = match number {
                0 => [Operator::MinimumF, Operator::MaximumF].map(|extreme| graph.apply(extreme, &[a, b], F32)),
                _ => {
                    [[a, b], [b, a]].map(|[own, other]| graph.apply(Operator::Select, &[is_in_order, own, other], F32))
                }
            };
            graph.apply(Operator::Select, &[is_second, second, first], F32)
        };
        let results = a.iter().zip(&b).enumerate().map(exchanged).collect_vec();
        Kernel::nest(graph, &axes, &results)
    }

    /// Where each element of the sorted rows came from, by the last digit after the network.
    pub fn sources_by_digit(&self, last: TensorId) -> Kernel {
        let (mut graph, axes @ [row, place]) = self.graph_over([self.rows(), self.length()]);
        let digit = graph.load(last, Linear::variable(row).plus_term(place, self.rows()), F32);
        let source = graph.place_in_digit(digit, self.length());
        Kernel::nest(graph, &axes, &[source])
    }

    /// For each element, how many of its row come before it, times twice the length, plus its own place.
    pub fn ranks(&self, digits: &[TensorId]) -> Kernel {
        let (mut graph, [row, own, other]) = self.graph_over([self.rows(), self.length(), self.length()]);
        let [others, owns] = [other, own]
            .map(|place| load_all(&mut graph, digits, &Linear::variable(place).plus_term(row, self.length())));
        let precedes = graph.precedes(&others, &owns);
        let one = graph.apply(Operator::UIToFP, &[precedes], F32);
        let rank = graph.folded(Operator::AddF, Axes::from_slice(&[other]), one);
        let step = graph.constant(2.0 * self.length() as f64, F32);
        let parts = [graph.apply(Operator::MulF, &[rank, step], F32), float_index(&mut graph, Linear::variable(own))];
        let coded = graph.apply(Operator::AddF, &parts, F32);
        Kernel::nest(graph, &[row, own], &[coded])
    }

    /// Where each element of the sorted rows came from, by the `ranks`. With the wanted rank taken away, its element's
    /// place is left, and all the others are further from zero.
    pub fn sources_by_rank(&self, ranks: TensorId) -> Kernel {
        let (mut graph, [row, wanted, other]) = self.graph_over([self.rows(), self.length(), self.length()]);
        let coded = graph.load(ranks, Linear::variable(other).plus_term(row, self.length()), F32);
        let taken = float_index(&mut graph, Linear::default().plus_term(wanted, -2 * self.length()));
        let left = graph.apply(Operator::AddF, &[coded, taken], F32);
        let distance = graph.apply(Operator::AbsF, &[left], F32);
        let found = graph.folded(Operator::MinimumF, Axes::from_slice(&[other]), distance);
        let source = graph.apply(Operator::FPToSI, &[found], I32);
        Kernel::nest(graph, &[row, wanted], &[source])
    }

    /// The result for the input at `position`.
    pub fn fetched(&self, position: usize, sources: TensorId) -> Kernel {
        let (mut graph, axes @ [before, along, after]) = self.graph_over(self.shape);
        let source = graph.load(sources, Linear::row_major(&[before, after, along], &graph.extents), I32);
        // The clamp changes nothing, but shows that a row is all that it reaches.
        let source = graph.clamped(source, 0, self.length() - 1);
        let row = Linear::row_major(&axes, &graph.extents).without(along);
        let (input, dtype) = self.inputs[position];
        let address = Address { linear: row, data: vec![(source, self.shape[2])] };
        let element = graph.add(Expr::Load(Source::Tensor(input), address), dtype);
        Kernel::nest(graph, &axes, &[element])
    }
}

fn load_all(graph: &mut Graph<Operator>, digits: &[TensorId], position: &Linear) -> Vec<NodeId> {
    digits.iter().map(|&digit| graph.load(digit, position.clone(), F32)).collect()
}

fn float_index(graph: &mut Graph<Operator>, position: Linear) -> NodeId {
    let index = graph.index(position);
    graph.apply(Operator::SIToFP, &[index], F32)
}
