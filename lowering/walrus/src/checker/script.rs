//! Numbers the ways through a function's choices, so that few runs enter every arm.
//!
//! A choice has as many ways as its two arms together. A body has as many as its widest choice, since one run serves
//! all that follow each other.

use rustc_hash::FxHashMap;

use super::name;
use crate::program::{Action, Program};

pub struct Scripts {
    /// For the serial number of each choice, the ways through each of its arms.
    arms: FxHashMap<u32, [u64; 2]>,
    pub count: u64,
}

impl Scripts {
    pub fn of(program: &Program) -> Self {
        let mut arms = FxHashMap::default();
        let mut open = Vec::new();
        let mut ways = 1;
        for &step in &program.steps {
            match program.form(step).action {
                Action::For { .. } | Action::While | Action::If(_) => {
                    open.push((step.serial, std::mem::replace(&mut ways, 1), None));
                }
                Action::Else => open.last_mut().expect("a choice is open").2 = Some(std::mem::replace(&mut ways, 1)),
                Action::End => {
                    let (serial, around, then) = open.pop().expect("a body is open");
                    arms.extend(then.map(|then| (serial, [then, ways])));
                    ways = (ways + then.unwrap_or(0)).max(around);
                }
                _ => {}
            }
        }
        Self { arms, count: ways }
    }

    /// Whether `script` takes the first arm of the choice `serial`, and the script for the arm that it takes.
    pub fn choose(&self, serial: u32, script: u64) -> (bool, u64) {
        let [then, otherwise] = self.arms[&serial];
        // Each choice starts at another way, so that neighbours do not all go alike.
        let way = (script + name(serial) % (then + otherwise)) % (then + otherwise);
        (way < then, way)
    }
}
