//! Takes one engine's stream out of a synchronised listing.
//!
//! Each sequencer runs its own copy of every loop in which it has work. Routines follow the entry function. A branch
//! has a fixed target, so a caller leaves its number in a register, and the routine returns by comparing that.
//! A repeated routine is written out at its first call instead, and each later call repeats those steps.

mod registers;

use std::ops::Range;

use floe_executable::{Condition, Operand, Step, Threshold};
use floe_isa::{Branch, BranchCondition, Engine, Instruction, Register, RegisterAlu, RegisterMove, RegisterOp, Target};
use floe_mlir::LocId;
use floe_neuron::{Move, Repeat};
use itertools::izip;

use self::registers::Registers;
use crate::listing::{Listing, Node, Place, Refusal, Routine, Run, Term, Wait, for_each_run, parameters_used};

#[allow(clippy::large_enum_variant, reason = "nearly all are steps, so a box would only add to them")]
pub enum Item {
    Step(Step),
    Repeat(Repeat),
}

/// The stream of `engine`, with the location of each item.
pub fn stream(listing: &Listing, engine: Engine, target: &Target) -> Result<Vec<(Item, LocId)>, Refusal> {
    let parameters = |routine: &Routine| parameters_used(&routine.body, engine);
    let mut stream = Stream {
        engine,
        routines: &listing.routines,
        condition: floe_walrus::condition_register(target),
        registers: Registers::new(listing, engine, target)?,
        parameters: listing.routines.iter().map(parameters).collect(),
        bases: Vec::new(),
        calls: vec![Vec::new(); listing.routines.len()],
        first_copies: vec![None; listing.routines.len()],
        arguments: &[],
        steps: Vec::new(),
        location: LocId::UNKNOWN,
    };
    stream.body(&listing.entry)?;
    let mut called = listing.routines.iter().enumerate().filter(|(_, routine)| routine.repeated.is_none()).peekable();
    if called.peek().is_some() {
        let end = stream.branch(Branch::new(0));
        called.try_for_each(|(number, routine)| stream.routine(number, routine))?;
        stream.land(end);
    }
    Ok(stream.steps)
}

struct Stream<'a> {
    engine: Engine,
    routines: &'a [Routine],
    condition: Register,
    registers: Registers,
    /// For each routine, the parameters whose addresses this engine needs. The nth is in the nth free register.
    parameters: Vec<Vec<u32>>,
    /// Those of the routine being written, with their registers.
    bases: Vec<(u32, Register)>,
    /// For each routine, the positions of the branches to it.
    calls: Vec<Vec<usize>>,
    /// For each repeated routine that has been written: its positions, and the arguments that they are for.
    first_copies: Vec<Option<(Range<usize>, &'a [u64])>>,
    /// Those of the repeated routine being written.
    arguments: &'a [u64],
    steps: Vec<(Item, LocId)>,
    location: LocId,
}

impl<'a> Stream<'a> {
    fn body(&mut self, nodes: &'a [Node]) -> Result<(), Refusal> {
        for node in nodes {
            self.location = node.location();
            match node {
                Node::Run(run) if run.instruction.engine() == self.engine => self.run(run)?,
                Node::For { trips, body, .. } if self.has_work(body) => self.counted_loop(*trips, body)?,
                Node::Run(_) | Node::For { .. } => {}
                Node::While { before, body, .. } => self.while_loop(before, body)?,
                Node::If { then_body, else_body, .. } => self.conditional(then_body, else_body)?,
                Node::Call { routine, arguments, .. } => match &self.routines[*routine].repeated {
                    Some(sizes) => self.repeat(*routine, sizes, arguments)?,
                    None => self.call(*routine, arguments)?,
                },
                Node::Meet { semaphore, .. } => self.meet(*semaphore),
            }
        }
        Ok(())
    }

    /// Keeps the location, for the branches that follow.
    fn nested(&mut self, nodes: &'a [Node]) -> Result<(), Refusal> {
        let location = self.location;
        self.body(nodes).map(|()| self.location = location)
    }

    fn has_work(&self, nodes: &[Node]) -> bool {
        nodes.iter().any(|node| match node {
            Node::Run(run) => run.instruction.engine() == self.engine,
            Node::For { body, .. } => self.has_work(body),
            _ => true,
        })
    }

    fn push(&mut self, step: Step) {
        self.steps.push((Item::Step(step), self.location));
    }

    fn set(&mut self, dst: Register, value: i64) {
        self.push(Step::new(RegisterMove::new(dst).value(value).engine(self.engine)));
    }

    fn compute(&mut self, dst: Register, op: RegisterOp, lhs: Register, value: i64) {
        self.push(Step::new(RegisterAlu::new(dst, op, lhs).value((value as i32).into()).engine(self.engine)));
    }

    /// Returns its position.
    fn branch(&mut self, branch: Branch) -> usize {
        self.push(Step::new(branch.engine(self.engine)));
        self.steps.len() - 1
    }

    /// Makes the branch at `position` go to the next step.
    fn land(&mut self, position: usize) {
        let next = self.steps.len() as i64;
        let Item::Step(Step { instruction: Instruction::Branch(branch), .. }) = &mut self.steps[position].0 else {
            panic!("not a branch")
        };
        branch.target = next;
    }

    fn run(&mut self, run: &Run) -> Result<(), Refusal> {
        let is_idle = matches!(run.instruction, Instruction::Wait(_));
        let (own, others) = run.waits.split_at(run.waits.len().min(if is_idle { 2 } else { 1 }));
        for pair in others.chunks(2).rev() {
            let step = self.waiting(pair)?;
            self.push(step);
        }
        let step = if is_idle {
            self.waiting(own)?
        } else {
            self.registers.release_scratch();
            let instruction = run.instruction.try_map(|place| self.operand(place))?;
            Step { wait: own.first().map(|wait| self.condition(wait)).transpose()?, ..Step::new(instruction) }
        };
        self.push(Step { update: run.update, spill: run.spill, ..step });
        Ok(())
    }

    /// A step that only waits, for at most two things.
    fn waiting(&mut self, waits: &[Wait]) -> Result<Step, Refusal> {
        self.registers.release_scratch();
        let mut idle = floe_isa::Wait::new().engine(self.engine);
        let mut condition = |position: usize| waits.get(position).map(|wait| self.condition(wait)).transpose();
        let wait = condition(0)?;
        if let Some(Condition { semaphore, threshold }) = condition(1)? {
            idle = match threshold {
                Threshold::Constant(count) => idle.threshold(count.into()),
                Threshold::Register(register) => idle.threshold_register(register),
            };
            idle.semaphore = Some(semaphore.into());
        }
        Ok(Step { wait, ..Step::new(idle) })
    }

    fn condition(&mut self, &Wait { semaphore, constant, ref terms }: &Wait) -> Result<Condition, Refusal> {
        let threshold = match self.sum(terms)? {
            None => Threshold::Constant(constant as u32),
            Some(sum) if constant == 0 => Threshold::Register(sum),
            Some(sum) => {
                let total = self.registers.scratch(self.location)?;
                self.compute(total, RegisterOp::Add, sum, constant);
                Threshold::Register(total)
            }
        };
        Ok(Condition { semaphore, threshold })
    }

    fn operand(&mut self, place: &Place) -> Result<Operand, Refusal> {
        let Some(motion) = &place.motion else { return Ok(place.operand.clone()) };
        let base = self.bases.iter().find(|(parameter, _)| Some(*parameter) == motion.parameter).map(|&(_, base)| base);
        let start = motion.parameter.and_then(|parameter| self.arguments.get(parameter as usize));
        let address = place.operand.address + start.unwrap_or(&0);
        Ok(Operand { address, base, offset: self.sum(&motion.terms)?, ..place.operand.clone() })
    }

    /// A register that holds the sum of `terms`, if there are any.
    fn sum(&mut self, terms: &[Term]) -> Result<Option<Register>, Refusal> {
        if terms.is_empty() || self.registers.holding(terms).is_some() {
            return Ok(self.registers.holding(terms));
        }
        // The loops ran out of registers, so this sum is computed where it is used.
        let (sum, product) = (self.registers.scratch(self.location)?, self.registers.spare());
        for (position, term) in terms.iter().enumerate() {
            let index = self.registers.holding(&[Term { multiple: 1, ..*term }]).expect("every loop has its index");
            self.compute(if position == 0 { sum } else { product }, RegisterOp::Multiply, index, term.multiple);
            if position > 0 {
                self.push(Step::new(RegisterAlu::new(sum, RegisterOp::Add, sum).rhs(product).engine(self.engine)));
            }
        }
        Ok(Some(sum))
    }

    /// Each sum of indices that the body uses has a register, which moves on with the loop of its innermost term.
    fn counted_loop(&mut self, trips: u32, body: &'a [Node]) -> Result<(), Refusal> {
        let sums = self.sums_stepping_with(body);
        let held = self.registers.enter_loop(sums, self.location)?;
        for (terms, register) in &held {
            self.registers.release_scratch();
            let start = RegisterMove::new(*register).engine(self.engine);
            let start = RegisterMove { src: self.sum(&terms[..terms.len() - 1])?, ..start };
            self.push(Step::new(start));
        }
        let head = self.steps.len() as i64;
        self.nested(body)?;
        for (terms, register) in &held {
            self.compute(*register, RegisterOp::Add, *register, terms[terms.len() - 1].multiple);
        }
        self.branch(Branch::new(head).condition(BranchCondition::Less).lhs(held[0].1).value(trips.into()));
        self.registers.leave_loop();
        Ok(())
    }

    /// The sums, and the starts of sums, whose innermost term is the index of the loop around `body`.
    fn sums_stepping_with(&self, body: &'a [Node]) -> Vec<&'a [Term]> {
        let (mut sums, depth) = (Vec::new(), self.registers.depth());
        let mut add = |terms: &'a [Term]| {
            let start = terms.iter().position(|term| term.depth == depth).map(|last| &terms[..=last]);
            sums.extend(start.filter(|start| !sums.contains(start)));
        };
        for_each_run(body, &mut |run| {
            if run.instruction.engine() == self.engine {
                run.waits.iter().for_each(|wait| add(&wait.terms));
                run.for_each_motion(|motion| add(&motion.terms));
            }
        });
        sums
    }

    fn unless_condition(&mut self) -> usize {
        self.branch(Branch::new(0).condition(BranchCondition::Equal).lhs(self.condition))
    }

    fn while_loop(&mut self, before: &'a [Node], body: &'a [Node]) -> Result<(), Refusal> {
        let head = self.steps.len() as i64;
        self.nested(before)?;
        let exit = self.unless_condition();
        self.nested(body)?;
        self.branch(Branch::new(head));
        self.land(exit);
        Ok(())
    }

    fn conditional(&mut self, then_body: &'a [Node], else_body: &'a [Node]) -> Result<(), Refusal> {
        let otherwise = self.unless_condition();
        self.nested(then_body)?;
        let end = (!else_body.is_empty()).then(|| self.branch(Branch::new(0)));
        self.land(otherwise);
        self.nested(else_body)?;
        end.into_iter().for_each(|end| self.land(end));
        Ok(())
    }

    fn meet(&mut self, semaphore: u16) {
        let (total, idle) = (self.registers.arrivals(), floe_isa::Wait::new().engine(self.engine));
        self.push(Step::new(idle.clone()).then_add(semaphore, 1));
        self.compute(total, RegisterOp::Add, total, Engine::COUNT as i64);
        let wait = Some(Condition { semaphore, threshold: Threshold::Register(total) });
        self.push(Step { wait, ..Step::new(idle) });
    }

    fn repeat(&mut self, routine: usize, sizes: &[u64], arguments: &'a [u64]) -> Result<(), Refusal> {
        if let Some((positions, first)) = self.first_copies[routine].clone() {
            let moves = izip!(sizes, first, arguments).map(|(&bytes, &from, &to)| Move { bytes, from, to });
            self.steps.push((Item::Repeat(Repeat::new(positions, moves)), self.location));
        } else {
            let start = self.steps.len();
            self.arguments = arguments;
            self.body(&self.routines[routine].body)?;
            self.arguments = &[];
            self.first_copies[routine] = Some((start..self.steps.len(), arguments));
        }
        Ok(())
    }

    fn call(&mut self, routine: usize, arguments: &[u64]) -> Result<(), Refusal> {
        let (caller, bases) = self.registers.enter_routine(&self.parameters[routine], self.location)?;
        for (parameter, base) in bases {
            self.set(base, (arguments[parameter as usize] / Operand::BASE_UNIT) as i64);
        }
        self.registers.leave_routine();
        self.set(caller, self.calls[routine].len() as i64);
        let call = self.branch(Branch::new(0));
        self.calls[routine].push(call);
        Ok(())
    }

    fn routine(&mut self, number: usize, routine: &'a Routine) -> Result<(), Refusal> {
        self.location = routine.location;
        let calls = std::mem::take(&mut self.calls[number]);
        calls.iter().for_each(|&call| self.land(call));
        let caller;
        (caller, self.bases) = self.registers.enter_routine(&self.parameters[number], self.location)?;
        self.nested(&routine.body)?;
        self.registers.leave_routine();
        for (site, &call) in (0..).zip(&calls) {
            let back = Branch::new(call as i64 + 1);
            let is_last = site + 1 == calls.len() as i64;
            self.branch(if is_last { back } else { back.condition(BranchCondition::Equal).lhs(caller).value(site) });
        }
        Ok(())
    }
}
