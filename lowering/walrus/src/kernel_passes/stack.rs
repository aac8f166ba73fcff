//! Lays the buffers of one function out in one on-chip memory, as a stack that follows its scopes.

use floe_isa::{Space, Target};
use floe_walrus::model::{BufferId, Function, Statement};
use rustc_hash::FxHashMap;

use super::each_access;

/// When a buffer gives its space back.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pop {
    AtEndOfScope,
    /// Once it has been used for the last time, and so have all above it.
    WhenDead,
}

/// Offsets count from the base of the stack.
#[derive(Default)]
pub struct Stack {
    /// Of the buffers that had no address.
    offsets: Vec<(BufferId, u64)>,
    pub height: u64,
    /// Each call, with the height of the stack there.
    pub calls: Vec<(String, u64)>,
}

impl Stack {
    pub fn of(function: &Function, space: Space, target: &Target, pop: Pop) -> Self {
        let mut stack = Self::default();
        Layout { function, space, alignment: target.alignment(space), pop, stack: &mut stack }.body(
            &function.body,
            0,
            None,
        );
        stack
    }

    /// Gives the buffers their addresses.
    pub fn place_at(&self, base: u64, function: &mut Function) {
        self.offsets.iter().for_each(|&(buffer, offset)| function[buffer].address = Some(base + offset));
    }
}

struct Layout<'a> {
    function: &'a Function,
    space: Space,
    alignment: u64,
    pop: Pop,
    stack: &'a mut Stack,
}

impl Layout<'_> {
    /// `tested` is read after the last statement.
    fn body(&mut self, body: &[Statement], base: u64, tested: Option<BufferId>) {
        let mut last_uses = FxHashMap::default();
        for position in 0..body.len() {
            each_access(&body[position..=position], |access| _ = last_uses.insert(access.buffer, position));
        }
        last_uses.extend(tested.map(|buffer| (buffer, body.len())));
        // The last use and the end of each buffer on the stack.
        let mut live: Vec<(usize, u64)> = Vec::new();
        for (position, statement) in body.iter().enumerate() {
            while live.pop_if(|&mut (last, _)| self.pop == Pop::WhenDead && last < position).is_some() {}
            let top = live.last().map_or(base, |&(_, end)| end);
            match statement {
                &Statement::Alloc(id)
                    if self.function[id].space == self.space && self.function[id].address.is_none() =>
                {
                    let end = top + self.function[id].bytes().next_multiple_of(self.alignment);
                    self.stack.offsets.push((id, top));
                    self.stack.height = self.stack.height.max(end);
                    live.push((last_uses.get(&id).copied().unwrap_or(position), end));
                }
                Statement::Call { callee, .. } => self.stack.calls.push((callee.clone(), top)),
                Statement::While { before, condition, body, .. } => {
                    self.body(before, top, Some(condition.buffer));
                    self.body(body, top, None);
                }
                _ => statement.bodies().for_each(|nested| self.body(nested, top, None)),
            }
        }
    }
}

/// Where the highest buffer of `function` that has an address in `space` ends.
pub fn placed_height(function: &Function, space: Space, target: &Target) -> u64 {
    let here = function.buffers.iter().filter(|buffer| buffer.space == space);
    let ends = here.filter_map(|buffer| Some(buffer.address? + buffer.bytes()));
    ends.max().unwrap_or(0).next_multiple_of(target.alignment(space))
}
