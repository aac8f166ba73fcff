//! About when a kernel touches each of some ranges of HBM. It is taken to go through its instructions at an even pace.

use std::ops::Range;

use floe_isa::{Engine, Space, Target, View, cost::cost};
use floe_walrus::model::{Access, BufferId, Function, IndexId, Module, Statement};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Touch {
    FirstRead,
    LastWrite,
}

pub struct Progress {
    /// Of the whole kernel.
    pub ns: f64,
    /// For each range, from the kernel's start, if it touches that.
    pub times: Vec<Option<f64>>,
}

impl Progress {
    /// `calls` run side by side, and `ranges` are their caller's.
    pub fn of(calls: &[&Statement], ranges: &[Access], touch: Touch, module: &Module, target: &Target) -> Self {
        let mut progress = Self { ns: 0.0, times: vec![None; ranges.len()] };
        for call in calls {
            let Statement::Call { callee, arguments, .. } = call else { continue };
            let function = module.function(callee).expect("reading the module checks its calls");
            let mut watched = Vec::new();
            for (&parameter, &argument) in function.parameters.iter().zip(arguments) {
                let own = ranges.iter().enumerate().filter(|(_, range)| range.buffer == argument);
                watched.extend(own.map(|(number, range)| (parameter, bytes(range, range.offset.constant), number)));
            }
            let mut walk = Walk { watched, touch, trips: Vec::new(), steps: 0, touched: vec![None; ranges.len()] };
            walk.body(&function.body);

            let mut busy = [0.0; Engine::COUNT + 1];
            add_work(function, &function.body, 1.0, target, &mut busy);
            let ns = busy.into_iter().fold(0.0, f64::max);
            progress.ns = progress.ns.max(ns);
            for (time, step) in progress.times.iter_mut().zip(walk.touched) {
                let own = step.map(|step| ns * step as f64 / walk.steps as f64);
                *time =
                    time.iter().copied().chain(own).reduce(if touch == Touch::FirstRead { f64::min } else { f64::max });
            }
        }
        progress
    }
}

/// From the first byte of an operand to its last, where it starts at the element `offset`.
fn bytes(access: &Access, offset: i64) -> Range<i64> {
    let (start, span) = (offset * access.pattern.dtype.bytes() as i64, access.pattern.byte_span(Space::Hbm));
    start + span.start..start + span.end
}

/// Adds to each engine's time, and last to that of the DMA engines.
fn add_work(
    function: &Function,
    body: &[Statement],
    repeats: f64,
    target: &Target,
    busy: &mut [f64; Engine::COUNT + 1],
) {
    for statement in body {
        match statement {
            Statement::For { trips, body, .. } => add_work(function, body, repeats * *trips as f64, target, busy),
            Statement::Instruction(instruction, _) => {
                let cost = cost(
                    &instruction.map(|access| View::unplaced(function[access.buffer].space, &access.pattern)),
                    target,
                );
                match cost.transfer {
                    Some(transfer) => {
                        busy[Engine::COUNT] += repeats * transfer.total_ns / f64::from(target.dma.engines)
                    }
                    None => busy[cost.engine as usize] += repeats * cost.busy,
                }
            }
            _ => {}
        }
    }
}

struct Walk {
    /// Each range in a parameter, with its number.
    watched: Vec<(BufferId, Range<i64>, usize)>,
    touch: Touch,
    trips: Vec<(IndexId, i64)>,
    steps: u64,
    /// For each range, the step at which it is touched.
    touched: Vec<Option<u64>>,
}

impl Walk {
    /// Returns whether `body` names a watched parameter.
    fn body(&mut self, body: &[Statement]) -> bool {
        body.iter().fold(false, |is_named, statement| self.statement(statement) | is_named)
    }

    fn statement(&mut self, statement: &Statement) -> bool {
        /// A kernel with more steps would be refused when it is unrolled, or is meant to keep its loops.
        const MOST_STEPS: u64 = 1 << 22;
        let mut is_named = false;
        match statement {
            &Statement::For { index, trips, ref body, .. } => {
                for trip in 0..trips {
                    let before = self.steps;
                    self.trips.push((index, trip as i64));
                    is_named = self.body(body);
                    self.trips.pop();
                    if !is_named || self.steps > MOST_STEPS {
                        self.steps = self.steps.saturating_add((self.steps - before).saturating_mul(trips - 1 - trip));
                        break;
                    }
                }
            }
            Statement::Instruction(instruction, _) => {
                self.steps = self.steps.saturating_add(1);
                let trip = |index| self.trips.iter().rfind(|open| open.0 == index).map_or(0, |open| open.1);
                instruction.for_each_operand(|field, access| {
                    let counts = field.role.writes() == (self.touch == Touch::LastWrite);
                    for (_, range, number) in self.watched.iter().filter(|watched| counts && watched.0 == access.buffer)
                    {
                        let own = bytes(access, access.offset.evaluate(trip));
                        let meets =
                            instruction.indirection().is_some() || own.start < range.end && range.start < own.end;
                        if meets && (self.touch == Touch::LastWrite || self.touched[*number].is_none()) {
                            self.touched[*number] = Some(self.steps);
                        }
                        is_named = true;
                    }
                });
            }
            _ => {}
        }
        is_named
    }
}
