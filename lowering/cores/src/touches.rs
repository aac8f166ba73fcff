//! The bytes of HBM that statements and functions read and write.

use std::ops::Range;

use floe_dependence::{Footprint, Site};
use floe_isa::{Columns, DMA_WORD, Dim, Indirection, Pattern, Space};
use floe_walrus::model::{Access, BufferId, Function, IndexId, Module, Statement, walk};
use rustc_hash::{FxHashMap, FxHashSet};

/// Where buffers are taken to start. A footprint that is rounded to words needs room below it to keep its shape.
const MARGIN: u64 = DMA_WORD;

/// Beyond this many parts, a pattern is rounded as it is, which may cost a barrier.
const MOST_PHASES: usize = 8;

/// One operand, over all the trips of its loops.
#[derive(Clone, PartialEq)]
pub struct Touch {
    pub buffer: BufferId,
    pub writes: bool,
    footprint: Footprint,
    /// From its first word to its last. Rounding rows of an odd length to words may carry `footprint` past that.
    words: Range<u64>,
    /// If offsets move it, and it keeps to some.
    columns: Option<Columns>,
}

impl Touch {
    pub fn conflicts_with(&self, other: &Self) -> bool {
        self.buffer == other.buffer
            && (self.writes || other.writes)
            && self.words.start < other.words.end
            && other.words.start < self.words.end
            && self.footprint.overlaps(&other.footprint)
            && !self.columns.zip(other.columns).is_some_and(|(own, theirs)| own.is_apart_from(theirs))
    }
}

pub fn any_conflict(first: &[Touch], second: &[Touch]) -> bool {
    first.iter().any(|touch| second.iter().any(|other| touch.conflicts_with(other)))
}

/// What each function of a module does to its parameters.
pub struct Effects<'a> {
    module: &'a Module,
    /// Here a touch's buffer is the position of a parameter.
    on_parameters: FxHashMap<&'a str, Vec<Touch>>,
    /// The functions that may be handed one buffer twice, and write it.
    aliased: FxHashSet<&'a str>,
}

impl<'a> Effects<'a> {
    pub fn of(module: &'a Module) -> Self {
        let mut effects = Self { module, on_parameters: FxHashMap::default(), aliased: FxHashSet::default() };
        module.functions.iter().for_each(|function| effects.summarize(function));
        for function in &module.functions {
            for (callee, arguments) in calls(&function.body) {
                let is_repeated = |buffer| arguments.iter().filter(|&&other| other == buffer).count() > 1;
                if effects.on_parameters[callee].iter().any(|it| it.writes && is_repeated(arguments[it.buffer.index()]))
                {
                    effects.mark_aliased(callee);
                }
            }
        }
        effects
    }

    pub fn function(&self, name: &str) -> &'a Function {
        self.module.function(name).expect("reading the module checks its calls")
    }

    /// Whether a write to one of its parameters may show through another.
    pub fn is_aliased(&self, function: &Function) -> bool {
        self.aliased.contains(function.name.as_str())
    }

    fn mark_aliased(&mut self, name: &'a str) {
        if self.aliased.insert(name) {
            calls(&self.function(name).body).into_iter().for_each(|(callee, _)| self.mark_aliased(callee));
        }
    }

    /// A recursive call counts as touching nothing. The back end refuses it.
    fn summarize(&mut self, function: &'a Function) {
        if self.on_parameters.contains_key(function.name.as_str()) {
            return;
        }
        self.on_parameters.insert(&function.name, Vec::new());
        calls(&function.body).into_iter().for_each(|(callee, _)| self.summarize(self.function(callee)));
        let by_position = |touch: Touch| {
            let position = function.parameters.iter().position(|&parameter| parameter == touch.buffer)?;
            Some(Touch { buffer: BufferId(position as u32), ..touch })
        };
        let touches = self.touches(function, &function.body).into_iter().filter_map(by_position).collect();
        self.on_parameters.insert(&function.name, touches);
    }

    /// Of some statements of `function`. An index of a loop around them makes an operand touch its whole buffer.
    pub fn touches(&self, function: &Function, body: &[Statement]) -> Vec<Touch> {
        let mut collector = Collector { effects: self, function, loops: Vec::new(), touches: Vec::new() };
        body.iter().for_each(|statement| collector.statement(statement));
        collector.touches
    }

    pub fn read_of(&self, function: &Function, word: &Access) -> Vec<Touch> {
        let mut collector = Collector { effects: self, function, loops: Vec::new(), touches: Vec::new() };
        collector.access(word, false, None);
        collector.touches
    }
}

/// The callee and the arguments of every call in `body`.
pub fn calls(body: &[Statement]) -> Vec<(&str, &[BufferId])> {
    let mut calls = Vec::new();
    walk(body, &mut |statement| {
        if let Statement::Call { callee, arguments, .. } = statement {
            calls.push((callee.as_str(), arguments.as_slice()));
        }
    });
    calls
}

struct Collector<'a> {
    effects: &'a Effects<'a>,
    function: &'a Function,
    loops: Vec<(IndexId, u64)>,
    touches: Vec<Touch>,
}

impl Collector<'_> {
    fn statement(&mut self, statement: &Statement) {
        match statement {
            Statement::Alloc(_) | Statement::For { trips: 0, .. } => return,
            Statement::Instruction(instruction, _) => {
                for (access, role) in instruction.operands() {
                    self.access(access, role.writes(), instruction.indirection());
                }
            }
            &Statement::For { index, trips, .. } => self.loops.push((index, trips)),
            Statement::While { condition, .. } | Statement::If { condition, .. } => self.access(condition, false, None),
            Statement::Call { callee, arguments, .. } => {
                let own = |touch: &Touch| Touch { buffer: arguments[touch.buffer.index()], ..touch.clone() };
                self.touches.extend(self.effects.on_parameters[callee.as_str()].iter().map(own));
            }
            Statement::ScalarProgram { inputs, outputs, .. } => {
                inputs.iter().for_each(|&input| self.access(&self.function.all_of(input), false, None));
                outputs.iter().for_each(|&output| self.access(&self.function.all_of(output), true, None));
            }
        }
        statement.bodies().flatten().for_each(|nested| self.statement(nested));
        if let Statement::For { .. } = statement {
            self.loops.pop();
        }
    }

    fn access(&mut self, access: &Access, writes: bool, indirection: Option<Indirection<Access>>) {
        let buffer = &self.function[access.buffer];
        if buffer.space != Space::Hbm {
            return;
        }
        let whole = 0..buffer.bytes();
        let (offset, width) = (access.offset.constant, access.pattern.dtype.bytes());
        let (parts, reach, columns) = match (self.swept(access), indirection) {
            (None, _) => (vec![(offset, access.pattern.clone())], Some(whole), None),
            (Some(swept), None) if writes => (in_phases((offset, swept)), None, None),
            (Some(swept), None) => (vec![(offset, swept)], None, None),
            (Some(swept), Some(by)) => {
                let reach = reach_by_offsets(&swept, offset, &by).filter(|it| it.end <= whole.end).unwrap_or(whole);
                let columns = Columns::of(&swept, offset as u64 * width, by.stride);
                (vec![(offset, swept)], Some(reach), columns)
            }
        };
        for (offset, pattern) in parts {
            let site = Site {
                space: Space::Hbm,
                buffer: None,
                partition: 0,
                address: MARGIN + offset as u64 * width,
                pattern: &pattern,
                reach: reach.as_ref().map(|reach| MARGIN + reach.start..MARGIN + reach.end),
            };
            let footprint = if writes { site.words() } else { site.footprint() };
            let words = Footprint::contiguous(site.footprint().hull()).rounded_to(DMA_WORD).hull();
            self.touches.push(Touch { buffer: access.buffer, writes, footprint, words, columns });
        }
    }

    /// Its pattern over all the trips of its loops, if those are among the statements.
    fn swept(&self, access: &Access) -> Option<Pattern> {
        let mut swept = access.pattern.clone();
        for &(index, multiple) in &access.offset.terms {
            let &(_, trips) = self.loops.iter().find(|(open, _)| *open == index)?;
            swept.dims.push(Dim::new(multiple, trips.try_into().ok()?));
        }
        Some(swept)
    }
}

/// From the first byte that `pattern` may touch to the last, if its offsets have a limit.
fn reach_by_offsets(pattern: &Pattern, offset: i64, by: &Indirection<Access>) -> Option<Range<u64>> {
    let mut moved = pattern.clone();
    moved.dims.push(Dim::new(by.stride, by.limit?.try_into().ok()?));
    let (address, span) = (offset as u64 * pattern.dtype.bytes(), moved.byte_span(Space::Hbm));
    Some(address.saturating_add_signed(span.start)..address.saturating_add_signed(span.end))
}

/// Cuts a pattern at an offset into parts whose runs each start at one place in a word, and so round to words exactly.
fn in_phases(whole: (i64, Pattern)) -> Vec<(i64, Pattern)> {
    let (dims, per_word) = (whole.1.dims.clone(), (DMA_WORD / whole.1.dtype.bytes()).max(1) as u32);
    let mut parts = vec![whole];
    for (at, Dim { stride, count }) in dims.into_iter().enumerate() {
        let drifts = stride.abs() > 1 && stride % i64::from(per_word) != 0;
        if drifts && parts.len() < MOST_PHASES {
            let phase = |(offset, pattern): &(i64, Pattern), first: u32| {
                let mut pattern = pattern.clone();
                pattern.dims[at] = Dim::new(stride * i64::from(per_word), (count - first).div_ceil(per_word));
                (offset + stride * i64::from(first), pattern)
            };
            parts = parts.iter().flat_map(|part| (0..per_word.min(count)).map(|first| phase(part, first))).collect();
        }
    }
    parts
}
