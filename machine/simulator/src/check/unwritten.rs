//! The report of a read that came before any write. The write that it should have waited for is still to come.

use std::ops::Range;
use std::{error, fmt};

use floe_executable::Executable;
use floe_isa::Space;

use super::access::{self, Access, Rows};
use crate::machine::{Issued, Machine, Pace};

/// How many instructions the search goes beyond those that are stored, since a loop may never end.
const MOST_REPEATED: usize = 1_000_000;

#[derive(Debug)]
pub struct UnwrittenRead {
    pub message: String,
    pub core: usize,
    pub space: Space,
    pub bytes: Range<u64>,
    pub rows: Rows,
}

impl UnwrittenRead {
    /// Goes on to the first write of the bytes, if there is one, and names it too.
    pub fn name_writer(&mut self, machine: &mut Machine<impl Pace>, executable: &Executable) {
        let later = std::iter::from_fn(|| machine.advance().ok().flatten()).flatten();
        let mut later = later.take(executable.steps().count() + MOST_REPEATED).map(|started| started.issued);
        if let Some(Issued { place, step, .. }) = later.find(|issued| self.is_written_by(issued)) {
            let writer = place.describe(executable);
            self.message += &format!("\n  it does not wait for {writer}, the first to write them\n  {writer}: {step}");
        }
    }

    fn is_written_by(&self, issued: &Issued) -> bool {
        let mut miss =
            |run: Range<u64>| (run.end <= self.bytes.start || self.bytes.end <= run.start).then_some(()).ok_or(());
        let hits = |access: &Access| {
            access.mode.writes()
                && access.operand.space == self.space
                && access.rows & self.rows != 0
                && access.try_for_each_run(&mut miss).is_err()
        };
        (self.space == Space::Hbm || issued.place.core() == self.core) && access::of(issued, None).iter().any(hits)
    }
}

impl fmt::Display for UnwrittenRead {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl error::Error for UnwrittenRead {}
