//! Where each buffer is used, and over which positions it must keep its place.

use std::ops::Range;

use floe_isa::Space;
use floe_walrus::model::BufferId;

use crate::allocation::{Loop, live_totals};
use crate::lists::Lists;
use crate::program::{Action, Program};

pub struct Liveness {
    uses: Lists,
    /// Empty for a buffer that nothing uses.
    lives: Vec<Range<u32>>,
    /// The positions of the steps that are not instructions.
    marks: Vec<u32>,
    calls: Vec<u32>,
    /// The innermost loop around the steps before each mark, and then around those after the last.
    loops: Vec<Loop>,
}

impl Liveness {
    pub fn of(program: &Program) -> Self {
        let buffers = program.function.buffers.len();
        let mut lives = vec![0..0; buffers];
        let mut marks = Vec::new();
        let mut calls = Vec::new();
        let mut uses = Vec::with_capacity(3 * program.steps.len());
        // Each open loop or choice: where it starts, and the buffers from outside that it uses.
        let mut open: Vec<(u32, Vec<usize>)> = Vec::new();
        for (position, &step) in (0..).zip(&program.steps) {
            for operand in program.operands(step) {
                let buffer = operand.buffer.index();
                let life: &mut Range<u32> = &mut lives[buffer];
                if life.end > position {
                    continue;
                }
                uses.push((operand.buffer.0, position));
                let mut start = position;
                if let Some((entry, crossing)) = open.get_mut(program.notes[buffer].depth as usize) {
                    start = *entry;
                    if life.end <= start {
                        crossing.push(buffer);
                    }
                }
                *life = if life.end == 0 { start } else { life.start }..position + 1;
            }
            match program.form(step).action {
                Action::Run(_) => continue,
                Action::For { .. } | Action::While => open.push((position, Vec::new())),
                Action::If(_) => open.push((position, vec![program.operands(step)[0].buffer.index()])),
                Action::Call(..) => calls.push(position),
                Action::Test(_) | Action::Else => {}
                Action::End => {
                    let (_, crossing) = open.pop().expect("an end closes something");
                    crossing.into_iter().for_each(|buffer| lives[buffer].end = position + 1);
                }
            }
            marks.push(position);
        }
        let loops = innermost_loops(program, &marks);
        Self { uses: Lists::from_pairs(buffers, &uses), lives, marks, calls, loops }
    }

    pub fn used(&self) -> impl Iterator<Item = BufferId> {
        (0..).zip(&self.lives).filter(|(_, life)| !life.is_empty()).map(|(buffer, _)| BufferId(buffer))
    }

    /// In order, and without repeats.
    pub fn uses(&self, buffer: BufferId) -> &[u32] {
        &self.uses[buffer.index()]
    }

    /// From its first use to its last, and over the whole of any loop or choice that uses it but did not allocate it.
    pub fn life(&self, buffer: BufferId) -> Range<u32> {
        self.lives[buffer.index()].clone()
    }

    /// For each position, the sum of `size` over the buffers of `space` that are live there.
    pub fn in_use(&self, program: &Program, space: Space, size: impl Fn(BufferId) -> i64) -> Vec<i64> {
        let buffers = self.used().filter(|&buffer| program[buffer].space == space);
        let positions = 0..program.steps.len() as u32 + 1;
        live_totals(buffers.map(|buffer| (self.life(buffer), size(buffer))), &positions)
    }

    /// Whether its whole life is in one straight-line region.
    pub fn is_local(&self, buffer: BufferId) -> bool {
        let life = self.life(buffer);
        self.marks_before(life.start) == self.marks_before(life.end)
    }

    /// Whether a function that is compiled on its own runs during its life.
    pub fn outlives_a_call(&self, buffer: BufferId) -> bool {
        let life = self.life(buffer);
        self.calls.get(self.calls.partition_point(|&call| call < life.start)).is_some_and(|&call| call < life.end)
    }

    pub fn enclosing_loop(&self, buffer: BufferId) -> Loop {
        self.loops[self.marks_before(self.life(buffer).start)].clone()
    }

    /// How many steps before `position` are not instructions. Within a region, that is constant.
    pub fn marks_before(&self, position: u32) -> usize {
        self.marks.partition_point(|&mark| mark < position)
    }
}

fn innermost_loops(program: &Program, marks: &[u32]) -> Vec<Loop> {
    // A loop is numbered when it opens, and learns its end later. Number 0 stands for none.
    let mut loops = vec![Loop::default()];
    let mut open = vec![0];
    let mut innermost = vec![0];
    for &position in marks {
        let around = open[open.len() - 1];
        match program.form(program.steps[position as usize]).action {
            Action::For { .. } | Action::While => {
                open.push(loops.len());
                loops.push(Loop { body: position + 1..position + 1, depth: loops[around].depth + 1 });
            }
            Action::If(_) => open.push(around),
            Action::End => {
                open.pop();
                if open.last() != Some(&around) {
                    loops[around].body.end = position;
                }
            }
            _ => {}
        }
        innermost.extend(open.last());
    }
    innermost.into_iter().map(|number: usize| loops[number].clone()).collect()
}
