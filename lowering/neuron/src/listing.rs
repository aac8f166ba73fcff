//! A program at physical addresses, still in one order across all engines and with its control still structured.

use std::ops::Range;

use floe_executable::{Operand, Update};
use floe_isa::{Engine, Instruction, Pattern, View};
use floe_mlir::LocId;

pub struct Listing {
    pub entry: Vec<Node>,
    /// The functions that are synchronised once. They call nothing, and are not called from inside a `For`.
    pub routines: Vec<Routine>,
}

pub struct Routine {
    pub body: Vec<Node>,
    /// If it is stored for each call, and so needs no registers: the bytes of each parameter. It then has no control.
    pub repeated: Option<Vec<u64>>,
    pub location: LocId,
}

pub enum Node {
    Run(Box<Run>),
    /// Has at least two trips.
    For {
        trips: u32,
        body: Vec<Node>,
        location: LocId,
    },
    While {
        before: Vec<Node>,
        condition: Place,
        body: Vec<Node>,
        location: LocId,
    },
    If {
        condition: Place,
        then_body: Vec<Node>,
        else_body: Vec<Node>,
        location: LocId,
    },
    /// `arguments` are the addresses of the routine's parameters.
    Call {
        routine: usize,
        arguments: Vec<u64>,
        location: LocId,
    },
    /// No stream goes on until all have come this far.
    Meet {
        semaphore: u16,
        location: LocId,
    },
}

pub struct Run {
    pub instruction: Instruction<Place>,
    /// Any number. The first is expected to be met last.
    pub waits: Vec<Wait>,
    pub update: Option<Update>,
    pub spill: bool,
    pub location: LocId,
}

/// `multiple` times the index of the enclosing `For` that has `depth` others around it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Term {
    pub depth: usize,
    pub multiple: i64,
}

/// Met once the semaphore has reached `constant` plus the `terms`, which come outermost first.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub semaphore: u16,
    pub constant: i64,
    pub terms: Vec<Term>,
}

/// An operand, as it is on the first trip of its loops. It names no register yet.
#[derive(Clone)]
pub struct Place {
    pub operand: Operand,
    /// Whether no instruction ever writes its bytes, so that reading them orders nothing.
    pub read_only: bool,
    pub motion: Option<Box<Motion>>,
}

/// How an operand's address changes as the program runs.
#[derive(Clone)]
pub struct Motion {
    /// The routine's parameter that the address counts from.
    pub parameter: Option<u32>,
    /// In elements, outermost first.
    pub terms: Vec<Term>,
    /// All that it touches over the trips of its loops.
    pub swept: Pattern,
    /// If its offsets come from data: all the addresses that it may touch.
    pub reach: Option<Range<u64>>,
}

impl floe_isa::Operand for Place {
    fn view(&self) -> View<'_> {
        self.operand.view()
    }
}

impl Run {
    pub fn new(instruction: impl Into<Instruction<Place>>, location: LocId) -> Self {
        Self { instruction: instruction.into(), waits: Vec::new(), update: None, spill: false, location }
    }

    /// An instruction that does nothing, but can carry waits and an update.
    pub fn idle(engine: Engine, location: LocId) -> Self {
        Self::new(floe_isa::Wait::new().engine(engine), location)
    }

    pub fn for_each_motion<'a>(&'a self, mut visit: impl FnMut(&'a Motion)) {
        self.instruction.for_each_operand(|_, place| place.motion.as_deref().into_iter().for_each(&mut visit));
    }
}

impl From<Run> for Node {
    fn from(run: Run) -> Self {
        Self::Run(Box::new(run))
    }
}

impl Node {
    pub fn bodies(&self) -> impl Iterator<Item = &Vec<Node>> {
        let bodies = match self {
            Self::For { body, .. } => [Some(body), None],
            Self::While { before: first, body: second, .. } | Self::If { then_body: first, else_body: second, .. } => {
                [Some(first), Some(second)]
            }
            _ => [None, None],
        };
        bodies.into_iter().flatten()
    }

    pub fn bodies_mut(&mut self) -> impl Iterator<Item = &mut Vec<Node>> {
        let bodies = match self {
            Self::For { body, .. } => [Some(body), None],
            Self::While { before: first, body: second, .. } | Self::If { then_body: first, else_body: second, .. } => {
                [Some(first), Some(second)]
            }
            _ => [None, None],
        };
        bodies.into_iter().flatten()
    }

    pub fn location(&self) -> LocId {
        match self {
            Self::Run(run) => run.location,
            Self::For { location, .. }
            | Self::While { location, .. }
            | Self::If { location, .. }
            | Self::Call { location, .. }
            | Self::Meet { location, .. } => *location,
        }
    }

    /// Whether it is an instruction, or a nest of `For`s around nothing else.
    pub fn is_static(&self) -> bool {
        match self {
            Self::Run(_) => true,
            Self::For { body, .. } => body.iter().all(Self::is_static),
            _ => false,
        }
    }
}

/// Visits every instruction of `nodes`, in the order in which they are written.
pub fn for_each_run<'a>(nodes: &'a [Node], visit: &mut impl FnMut(&'a Run)) {
    for node in nodes {
        match node {
            Node::Run(run) => visit(run),
            _ => node.bodies().for_each(|body| for_each_run(body, visit)),
        }
    }
}

pub fn for_each_run_mut(nodes: &mut [Node], visit: &mut impl FnMut(&mut Run)) {
    for node in nodes {
        match node {
            Node::Run(run) => visit(run),
            _ => node.bodies_mut().for_each(|body| for_each_run_mut(body, visit)),
        }
    }
}

/// The parameters that the instructions of `engine` count addresses from, in rising order.
pub fn parameters_used(nodes: &[Node], engine: Engine) -> Vec<u32> {
    let mut parameters = Vec::new();
    for_each_run(nodes, &mut |run| {
        if run.instruction.engine() == engine {
            run.for_each_motion(|motion| parameters.extend(motion.parameter));
        }
    });
    parameters.sort_unstable();
    parameters.dedup();
    parameters
}

/// Why a program cannot be lowered. It has no MLIR location, so that the phases are tested without a context.
#[derive(Debug)]
pub struct Refusal {
    pub location: LocId,
    pub message: String,
}

impl Refusal {
    pub fn new(location: LocId, message: impl Into<String>) -> Self {
        Self { location, message: message.into() }
    }
}
