//! Inlines kernels into their callers, and unrolls static loops.
//!
//! Each trip of a loop and each call gets fresh buffers for those that it allocates, so only true dependences join
//! them. Constants are shared. A builder may keep some loops and calls, as an [`UnrollPlan`] decides. Each core gets
//! its own copy of a function that stays.
//!
//! This runs first, since the other passes see no further than the next loop or call.

use std::sync::Arc;

use floe_isa::{ScalarProgram, Space};
use floe_mlir::{Op, Options, Pass, PassOption};
use floe_options::{BackEndPass, Loops};
use floe_walrus::model::{Access, BufferId, Function, IndexId, LocId, Module, OptLevel, Role, Statement};
use rustc_hash::FxHashMap;

use crate::program::{Action, CostModel, FormId, Motion, Operand, Program, Slot};
use crate::stage::{self, Failure, Result};
use crate::unroll_plan::{UnrollPlan, Unrolling};

const LOOPS: PassOption<Loops> =
    PassOption::new("loops", "unroll", "For long loops: unroll, keep, or double, which keeps two trips or more in one");
pub const MODULAR: PassOption<bool> = PassOption::new("modular", "false", "Compile each layer once, and call it");
pub const MAX_INSTRUCTIONS: PassOption<u64> =
    PassOption::new("max-instructions", "20000000", "The most instructions that a function may unroll to");

pub static PASS: Pass = Pass::on_module(BackEndPass::Unroll.into_str(), "Inline kernels and unroll static loops", run)
    .options(&[LOOPS.spec, MODULAR.spec, MAX_INSTRUCTIONS.spec]);

fn run(op: Op<'_>, options: &Options) -> floe_mlir::Result<()> {
    let unrolling = Unrolling {
        limit: options.get(&MAX_INSTRUCTIONS)?,
        loops: options.get(&LOOPS)?,
        keeps_layers: options.get(&MODULAR)?,
    };
    let (module, locations) = floe_walrus::read(op)?;
    let costs = &Arc::new(CostModel::of(op, &module)?);
    let programs = unroll(module, costs, unrolling).map_err(|failure| failure.located(&locations))?;
    stage::write(op, programs, &locations);
    Ok(())
}

/// For each core its entry function, and then those that it still calls, each before its own callees.
pub fn unroll(mut module: Module, costs: &Arc<CostModel>, unrolling: Unrolling) -> Result<Vec<Program>> {
    module.separate_cores();
    module.share_parameters();
    let mut programs = Vec::new();
    for position in module.entry_positions() {
        let entry = &module.functions[position];
        let plan = UnrollPlan::new(&module, &module.callees_first(position), unrolling)?;
        let mut own = Vec::new();
        Unroller::function(&plan, entry, entry.opt_level.unwrap_or_default(), costs, &mut own)?;
        own.reverse();
        for callee in &mut own[1..] {
            callee.function.public = false;
        }
        programs.append(&mut own);
    }
    Ok(programs)
}

struct Unroller<'a, 'b> {
    plan: &'a UnrollPlan<'a>,
    costs: &'a Arc<CostModel>,
    finished: &'b mut Vec<Program>,
    program: Program,
    /// How many loops and choices are open.
    depth: u32,
    /// Tells the body of a kept loop from everywhere else that the same statements are unrolled.
    context: usize,
    constants: FxHashMap<(&'a str, BufferId), BufferId>,
    /// The form of each instruction that has been met, by its identity and its context.
    forms: FxHashMap<(*const Statement, usize), FormId>,
    /// Those of the next step.
    operands: Vec<Operand>,
}

/// One call of one function.
struct Frame<'a> {
    function: &'a Function,
    /// Tells it from the other calls: one more than the position of its first step, or 0 if it is not inlined.
    start: u32,
    level: OptLevel,
    depth: u32,
    /// Whether it, or a caller that it is inlined into, has put a buffer at an address on the chip.
    holds_addresses: bool,
    /// What each of the function's buffers stands for now.
    buffers: Vec<Option<BufferId>>,
    indices: Vec<Binding>,
}

/// A loop's index is `value`, and if the loop is kept, the motion's `elements` more on each trip.
#[derive(Clone, Copy)]
struct Binding {
    index: IndexId,
    value: i64,
    kept: Option<Motion>,
}

impl<'a, 'b> Unroller<'a, 'b> {
    fn function(
        plan: &'a UnrollPlan<'a>,
        function: &'a Function,
        level: OptLevel,
        costs: &'a Arc<CostModel>,
        finished: &'b mut Vec<Program>,
    ) -> Result<()> {
        let mut program = Program::new(function, costs);
        program.steps.reserve(plan.size(function) as usize);
        let parameters: Vec<_> =
            function.parameters.iter().map(|&id| program.add_buffer(function[id].clone(), 0)).collect();
        let mut unroller = Self {
            plan,
            costs,
            finished,
            program,
            depth: 0,
            context: 0,
            constants: FxHashMap::default(),
            forms: FxHashMap::default(),
            operands: Vec::new(),
        };
        unroller.body(&function.body, &mut Frame::new(function, level, 0, &parameters))?;
        unroller.program.function.parameters = parameters;
        unroller.finished.push(unroller.program);
        Ok(())
    }

    fn body(&mut self, body: &'a [Statement], frame: &mut Frame<'a>) -> Result<()> {
        body.iter().try_for_each(|statement| self.statement(statement, frame))
    }

    fn statement(&mut self, statement: &'a Statement, frame: &mut Frame<'a>) -> Result<()> {
        match statement {
            &Statement::Alloc(id) => {
                frame.admit(id)?;
                self.allocate(id, self.depth, frame);
            }
            Statement::Instruction(instruction, location) => {
                let form = *self.forms.entry((statement, self.context)).or_insert_with(|| {
                    let mut indices = 0..;
                    let slots = instruction.map(|access| frame.slot(access, indices.next().expect("it is endless")));
                    self.program.intern(Action::Run(slots))
                });
                instruction.for_each_operand(|_, access| self.operand(access, frame));
                self.push(form, *location);
            }
            &Statement::For { index, trips, ref body, location } => {
                let done = match self.plan.copies_in_kept_loop(statement) {
                    Some(copies) => self.keep_loop((index, body), trips / copies, copies, location, frame)?,
                    None => 0,
                };
                (done..trips)
                    .try_for_each(|trip| self.trip(body, Binding { index, value: trip as i64, kept: None }, frame))?;
            }
            Statement::While { before, condition, body, location } => {
                self.mark(Action::While, *location);
                self.nested(before, frame)?;
                self.operand(condition, frame);
                self.mark(Action::Test(frame.slot(condition, 0)), *location);
                self.nested(body, frame)?;
                self.mark(Action::End, *location);
            }
            Statement::If { condition, then_body, else_body, location } => {
                self.operand(condition, frame);
                self.mark(Action::If(frame.slot(condition, 0)), *location);
                self.nested(then_body, frame)?;
                self.mark(Action::Else, *location);
                self.nested(else_body, frame)?;
                self.mark(Action::End, *location);
            }
            Statement::Call { callee, arguments, location } => self.call(callee, arguments, *location, frame)?,
            Statement::ScalarProgram { callee, inputs, outputs, location } => {
                let inputs = self.whole_buffers(inputs, frame);
                let outputs = self.whole_buffers(outputs, frame);
                let call = ScalarProgram::new(self.program.scalar_programs.len() as i64, inputs, outputs);
                self.program.scalar_programs.push(callee.clone());
                self.mark(Action::Run(call.into()), *location);
            }
        }
        Ok(())
    }

    fn trip(&mut self, body: &'a [Statement], binding: Binding, frame: &mut Frame<'a>) -> Result<()> {
        frame.indices.push(binding);
        self.body(body, frame)?;
        frame.indices.pop();
        Ok(())
    }

    /// Emits a loop of `trips`, each of which runs `copies` of the original's. Returns how many of those that makes.
    fn keep_loop(
        &mut self,
        (index, body): (IndexId, &'a [Statement]),
        trips: u64,
        copies: u64,
        location: LocId,
        frame: &mut Frame<'a>,
    ) -> Result<u64> {
        let kept = Motion { index: IndexId(self.depth), trips, elements: copies as i64 };
        let outer = self.context;
        self.mark(Action::For { index: kept.index, trips }, location);
        self.depth += 1;
        self.context = self.program.steps.len();
        (0..copies as i64).try_for_each(|value| self.trip(body, Binding { index, value, kept: Some(kept) }, frame))?;
        self.depth -= 1;
        self.context = outer;
        self.mark(Action::End, location);
        Ok(trips * copies)
    }

    fn call(&mut self, name: &str, arguments: &[BufferId], location: LocId, frame: &mut Frame<'a>) -> Result<()> {
        let callee = self.plan.function(name);
        let level = callee.opt_level.unwrap_or(frame.level);
        let actual: Vec<_> = arguments.iter().map(|&argument| self.buffer(argument, frame)).collect();
        // A function that is compiled on its own takes its parameters to be apart, and the whole chip to be free.
        if !self.plan.is_kept(callee) || frame.holds_addresses || self.plan.has_aliased_arguments(callee, &actual) {
            let mut inner = Frame::new(callee, level, self.depth, &actual);
            inner.start = self.program.steps.len() as u32 + 1;
            inner.holds_addresses = frame.holds_addresses;
            return self.body(&callee.body, &mut inner);
        }
        if self.finished.iter().all(|program| program.function.name != name) {
            Unroller::function(self.plan, callee, level, self.costs, self.finished)?;
        }
        let slots = self.whole_buffers(arguments, frame);
        self.mark(Action::Call(name.to_owned(), slots), location);
        Ok(())
    }

    fn nested(&mut self, body: &'a [Statement], frame: &mut Frame<'a>) -> Result<()> {
        self.depth += 1;
        self.body(body, frame)?;
        self.depth -= 1;
        Ok(())
    }

    fn mark(&mut self, action: Action, location: LocId) {
        let form = self.program.intern(action);
        self.push(form, location);
    }

    fn push(&mut self, form: FormId, location: LocId) {
        let step = self.program.new_step(form, self.operands.drain(..), location);
        self.program.steps.push(step);
    }

    fn allocate(&mut self, id: BufferId, depth: u32, frame: &mut Frame<'a>) -> BufferId {
        let buffer = &frame.function[id];
        let fresh = if let Role::Constant(_) = buffer.role {
            let shared = self.constants.entry((&frame.function.name, id));
            *shared.or_insert_with(|| self.program.add_buffer(buffer.clone(), 0))
        } else {
            self.program.add_buffer(buffer.clone(), depth)
        };
        // The function may itself hold calls that an earlier run inlined.
        self.program.notes[fresh.index()].frame = frame.start + frame.function.hints_of(id).frame;
        *frame.buffers[id.index()].insert(fresh)
    }

    fn buffer(&mut self, id: BufferId, frame: &mut Frame<'a>) -> BufferId {
        frame.buffers[id.index()].unwrap_or_else(|| self.allocate(id, frame.depth, frame))
    }

    fn operand(&mut self, access: &Access, frame: &mut Frame<'a>) {
        let offset = access.offset.evaluate(|index| frame.binding(index).value) * access.pattern.dtype.bytes() as i64;
        let buffer = self.buffer(access.buffer, frame);
        self.operands.push(Operand { buffer, offset });
    }

    /// Adds operands that stand for whole buffers.
    fn whole_buffers(&mut self, ids: &[BufferId], frame: &mut Frame<'a>) -> Vec<Slot> {
        let whole = |&id: &BufferId| {
            let buffer = self.buffer(id, frame);
            self.operands.push(Operand { buffer, offset: 0 });
            Slot::whole(self.operands.len() - 1, &frame.function[id])
        };
        ids.iter().map(whole).collect()
    }
}

impl<'a> Frame<'a> {
    fn new(function: &'a Function, level: OptLevel, depth: u32, arguments: &[BufferId]) -> Self {
        let mut buffers = vec![None; function.buffers.len()];
        for (parameter, &argument) in function.parameters.iter().zip(arguments) {
            buffers[parameter.index()] = Some(argument);
        }
        Self { function, start: 0, level, depth, holds_addresses: false, buffers, indices: Vec::new() }
    }

    /// Notes a buffer that the function allocates, and refuses one that nothing may place.
    fn admit(&mut self, id: BufferId) -> Result<()> {
        let buffer = &self.function[id];
        let name = &self.function.name;
        match (buffer.space, buffer.address) {
            (Space::Hbm, _) => {}
            (_, Some(_)) => self.holds_addresses = true,
            (space, None) if self.level == OptLevel::SkipAllocators => {
                let message = format!("this buffer in {space} has no address, and `@{name}` is at `{}`", self.level);
                return Err(
                    Failure::new(buffer.location, message).help("place it with `at`, or use a lower `opt_level`")
                );
            }
            _ => {}
        }
        Ok(())
    }

    fn binding(&self, index: IndexId) -> Binding {
        *self.indices.iter().rfind(|binding| binding.index == index).expect("an index is in scope")
    }

    fn slot(&self, access: &Access, index: usize) -> Slot {
        Slot::new(index, access, &self.function[access.buffer], |loop_index| self.binding(loop_index).kept)
    }
}
