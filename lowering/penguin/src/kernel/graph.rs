//! The body of a loop nest as a graph of scalar expressions.
//!
//! A node does not belong to a loop. It knows the axes that it varies along, and whoever evaluates it places it as
//! far out as those allow. Equal expressions share a node, so hoisting and CSE need no pass.

use std::hash::Hash;
use std::ops::Index;

use floe_isa::DType;
use floe_mlir::LocId;
use floe_penguin::FastMath;
use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::linear::{Axes, Axis, AxisSet, Linear};

/// Booleans are bytes that hold 0 or 1. Penguin's integers are signless and take the signed types, so this is free.
pub const BOOL: DType = DType::U8;

/// Operands come before their users.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct NodeId(u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

pub type Nodes = SmallVec<[NodeId; 3]>;

/// A tensor of the function. Reshapes are looked through, since addresses are flat.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TensorId(pub u32);

impl TensorId {
    /// The tensor that an update is changing, with the stores so far.
    pub const UPDATED: Self = Self(u32::MAX);

    /// Numbers that are not in use, for scoring a kernel whose operands have yet to be made.
    pub fn stand_ins() -> impl Iterator<Item = Self> {
        (1..).map(|back| Self(Self::UPDATED.0 - back))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    Tensor(TensorId),
    /// The result of an [`Expr::Local`].
    Local(NodeId),
}

/// A row-major element position.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Address {
    pub linear: Linear,
    /// Terms that depend on data: an integer node and its stride.
    pub data: Vec<(NodeId, i64)>,
}

impl From<Linear> for Address {
    fn from(linear: Linear) -> Self {
        Self { linear, data: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Reduction {
    pub axes: Axes,
    pub inits: Nodes,
    pub bodies: Nodes,
    /// The combiner's results, in terms of [`Expr::Argument`]s: the accumulators, then the new values.
    pub combined: Nodes,
}

/// `O` is the set of operators: penguin's before legalisation, the engines' after it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Expr<O> {
    /// The bits of an `f64`, which holds every value of every type that the engines have.
    Constant(u64),
    Index(Linear),
    Load(Source, Address),
    Apply(O, Nodes),
    /// A tensor that lives on the chip: `body` at every point of `axes`.
    Local {
        axes: Axes,
        body: NodeId,
    },
    /// Stands for its first result.
    Reduce(Box<Reduction>),
    /// A later result of a variadic reduction.
    Extract(NodeId, usize),
    Argument(usize),
}

impl<O> Expr<O> {
    /// What must be evaluated for this. A combiner is not: it is a recipe that the reduction applies.
    pub fn operands(&self) -> Nodes {
        match self {
            Self::Constant(_) | Self::Index(_) | Self::Argument(_) => Nodes::new(),
            Self::Load(source, address) => {
                let local = if let Source::Local(local) = source { Some(*local) } else { None };
                address.data.iter().map(|term| term.0).chain(local).collect()
            }
            Self::Apply(_, operands) => operands.clone(),
            Self::Local { body: operand, .. } | Self::Extract(operand, _) => smallvec![*operand],
            Self::Reduce(reduction) => reduction.inits.iter().chain(&reduction.bodies).copied().collect(),
        }
    }

    /// The axes that this loops over.
    pub fn binds(&self) -> &[Axis] {
        match self {
            Self::Local { axes, .. } => axes,
            Self::Reduce(reduction) => &reduction.axes,
            _ => &[],
        }
    }

    pub fn linear(&self) -> Option<&Linear> {
        match self {
            Self::Index(linear) | Self::Load(_, Address { linear, .. }) => Some(linear),
            _ => None,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Node<O> {
    pub expr: Expr<O>,
    pub dtype: DType,
    /// The axes that the value varies along.
    pub axes: AxisSet,
    pub fast_math: FastMath,
    pub location: LocId,
}

#[derive(Clone, Debug)]
pub struct Graph<O> {
    nodes: Vec<Node<O>>,
    known: FxHashMap<(Expr<O>, DType), NodeId>,
    /// By axis.
    pub extents: Vec<i64>,
    /// The source location that new nodes get.
    pub here: LocId,
}

impl<O> Index<NodeId> for Graph<O> {
    type Output = Node<O>;
    fn index(&self, id: NodeId) -> &Node<O> {
        &self.nodes[id.index()]
    }
}

impl<O: Clone + Eq + Hash> Graph<O> {
    pub fn new(here: LocId) -> Self {
        Self { nodes: Vec::new(), known: FxHashMap::default(), extents: Vec::new(), here }
    }

    pub fn new_axis(&mut self, extent: i64) -> Axis {
        self.extents.push(extent);
        Axis(u8::try_from(self.extents.len() - 1).expect("callers keep within Axis::LIMIT"))
    }

    pub fn axes(&self) -> impl Iterator<Item = Axis> + use<O> {
        (0..self.extents.len() as u8).map(Axis)
    }

    pub fn extent(&self, axis: Axis) -> i64 {
        self.extents[axis.index()]
    }

    pub fn points(&self, axes: AxisSet) -> i64 {
        axes.iter().map(|axis| self.extent(axis)).fold(1, i64::saturating_mul)
    }

    /// The axes along which `address` moves by data.
    pub fn indexed_axes(&self, address: &Address) -> AxisSet {
        address.data.iter().fold(AxisSet::EMPTY, |axes, term| axes | self[term.0].axes)
    }

    pub fn size(&self) -> usize {
        self.nodes.len()
    }

    pub fn nodes(&self) -> impl DoubleEndedIterator<Item = (NodeId, &Node<O>)> {
        self.nodes.iter().enumerate().map(|(index, node)| (NodeId(index as u32), node))
    }

    pub fn add(&mut self, expr: Expr<O>, dtype: DType) -> NodeId {
        self.add_with(expr, dtype, FastMath::NONE)
    }

    /// A node that stands for several equal expressions has only the flags that they all have.
    pub fn add_with(&mut self, expr: Expr<O>, dtype: DType, fast_math: FastMath) -> NodeId {
        let nodes = &mut self.nodes;
        let id = *self.known.entry((expr, dtype)).or_insert_with_key(|(expr, _)| {
            let own = expr.linear().map_or(AxisSet::EMPTY, Linear::axes);
            let used = expr.operands().iter().fold(own, |axes, operand| axes | nodes[operand.index()].axes);
            let axes = used - AxisSet::of(expr.binds());
            nodes.push(Node { expr: expr.clone(), dtype, axes, fast_math, location: self.here });
            NodeId(nodes.len() as u32 - 1)
        });
        self.restrict(id, fast_math);
        id
    }

    /// Takes from `node` the flags that `allowed` lacks.
    pub fn restrict(&mut self, node: NodeId, allowed: FastMath) {
        self.set_fast_math(node, self[node].fast_math & allowed);
    }

    pub fn set_fast_math(&mut self, node: NodeId, fast_math: FastMath) {
        self.nodes[node.index()].fast_math = fast_math;
    }

    /// Whether the only user of `node` may take it without rounding it to its type.
    pub fn may_stay_wide(&self, node: NodeId) -> bool {
        self[node].dtype == DType::F32 || self[node].fast_math.contract
    }

    pub fn constant(&mut self, value: f64, dtype: DType) -> NodeId {
        self.add(Expr::Constant(value.to_bits()), dtype)
    }

    pub fn as_constant(&self, node: NodeId) -> Option<f64> {
        match self[node].expr {
            Expr::Constant(bits) => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    pub fn as_apply(&self, node: NodeId) -> Option<(O, &[NodeId])> {
        match &self[node].expr {
            Expr::Apply(operator, operands) => Some((operator.clone(), operands)),
            _ => None,
        }
    }

    /// The operator of a combiner that is nothing but that operator.
    pub fn combining_operator(&self, combined: &[NodeId]) -> Option<O> {
        let &[only] = combined else { return None };
        let (operator, &[left, right]) = self.as_apply(only)? else {
            return None;
        };
        let is_argument = |node: NodeId| matches!(self[node].expr, Expr::Argument(_));
        if left != right && is_argument(left) && is_argument(right) { Some(operator) } else { None }
    }

    /// How often each node is used by `roots` and by what they need, combiners included. Dead nodes count zero.
    pub fn use_counts(&self, roots: &[NodeId]) -> Vec<u32> {
        let mut uses = vec![0; self.size()];
        roots.iter().for_each(|root| uses[root.index()] += 1);
        for (id, node) in self.nodes().rev() {
            if uses[id.index()] > 0 {
                let combined = if let Expr::Reduce(reduction) = &node.expr { &reduction.combined[..] } else { &[] };
                node.expr.operands().iter().chain(combined).for_each(|operand| uses[operand.index()] += 1);
            }
        }
        uses
    }

    /// Whether `test` holds for `root` or for anything that it needs.
    pub fn any_under(&self, root: NodeId, test: impl Fn(&Node<O>) -> bool) -> bool {
        let uses = self.use_counts(&[root]);
        self.nodes().any(|(id, node)| uses[id.index()] > 0 && test(node))
    }
}
