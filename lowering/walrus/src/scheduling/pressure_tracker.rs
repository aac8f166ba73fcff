//! Decides when a scheduler may *open* a buffer, by running the first instruction that uses it.
//!
//! Opening buffers early is what lets iterations overlap, but it can fill a memory with work that cannot finish. So,
//! as in the banker's algorithm, the tracker admits only what leaves a way out: running all that remains in program
//! order must still fit. It asks for more than that, because loads are always ready and would otherwise take all the
//! spare room: the buffers that an opening jumps over must keep room to be double-buffered.
//!
//! Buffers are numbered by their first uses, and pressure is tracked only at those.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::Time;
use crate::allocation::LiveRange;
use crate::heuristics::{LONGEST_JUMP, MOST_EXTRA_PERCENT};
use crate::lists::Lists;

/// How much room an opening must leave for the buffers that it jumps over.
#[derive(Clone, Copy)]
pub struct Margin {
    /// What they count for, of their sizes.
    pub unopened_percent: i64,
    /// The most that this adds to their sizes, of the limit. Large buffers would otherwise let nothing pass.
    pub most_kept_percent: i64,
    /// What may be committed, of the limit.
    pub limit_percent: i64,
}

struct Entry {
    size: i64,
    /// The first buffer that starts after this one's last use.
    end: usize,
    uses_left: usize,
    /// When the uses so far are all complete.
    done: Time,
    is_open: bool,
    /// The most that may be in use where this buffer starts.
    limit: i64,
    /// How much greater the commitment is here than at the buffer before.
    change: Commitment,
}

/// What program order would need at some point.
#[derive(Clone, Copy, Default)]
struct Commitment {
    open: i64,
    unopened: i64,
}

impl Commitment {
    fn add(&mut self, other: Self, times: i64) {
        self.open += times * other.open;
        self.unopened += times * other.unopened;
    }
}

/// The state of one memory.
pub struct PressureTracker {
    /// With a last entry that is never opened.
    entries: Vec<Entry>,
    /// For each instruction, the buffers that it uses.
    used_by: Lists,
    /// The first buffer that is not open.
    oldest: usize,
    /// At `oldest`.
    commitment: Commitment,
    /// The open buffers that have not been released.
    in_use: i64,
    releases: BinaryHeap<Reverse<(Time, i64)>>,
    /// The earliest instruction that was refused since room was last made. Later ones may not pass it.
    refused: u32,
}

impl PressureTracker {
    /// `ranges` are in order of their first uses, which count from `first_position`. Program order must respect
    /// `limits`, which has one for each range.
    pub fn new(ranges: &[LiveRange], limits: &[u64], first_position: u32, instructions: usize) -> Self {
        let entry = |size, end, uses_left, limit| Entry {
            size,
            end,
            uses_left,
            done: 0,
            is_open: false,
            limit,
            change: Commitment::default(),
        };
        let mut entries = Vec::with_capacity(ranges.len() + 1);
        let mut uses = Vec::new();
        for (index, (range, &limit)) in (0..).zip(ranges.iter().zip(limits)) {
            let end = ranges.partition_point(|other| other.uses[0] < range.live().end);
            entries.push(entry(range.size.into(), end, range.uses.len(), limit as i64));
            uses.extend(range.uses.iter().map(|position| (position - first_position, index)));
        }
        entries.push(entry(0, 0, 0, 0));
        let used_by = Lists::from_pairs(instructions, &uses);
        let releases = BinaryHeap::new();
        let mut tracker = Self {
            entries,
            used_by,
            oldest: 0,
            commitment: Commitment::default(),
            in_use: 0,
            releases,
            refused: u32::MAX,
        };
        for buffer in 0..ranges.len() {
            tracker.commit(buffer, buffer, Commitment { open: 0, unopened: 1 });
        }
        tracker
    }

    /// Adds `copies` of `buffer` to the commitment, from buffer `from` to the end of its life.
    fn commit(&mut self, buffer: usize, from: usize, copies: Commitment) {
        let Entry { size, end, .. } = self.entries[buffer];
        if end <= self.oldest {
            return;
        }
        if from <= self.oldest { &mut self.commitment } else { &mut self.entries[from].change }.add(copies, size);
        self.entries[end].change.add(copies, -size);
    }

    fn unopened(&self, instruction: u32) -> impl Iterator<Item = usize> {
        let used = self.used_by[instruction as usize].iter().map(|&buffer| buffer as usize);
        used.filter(|&buffer| !self.entries[buffer].is_open)
    }

    pub fn would_open(&self, instruction: u32) -> bool {
        self.unopened(instruction).next().is_some()
    }

    /// Whether `instruction` may run now.
    pub fn admits(&mut self, instruction: u32, margin: Margin) -> bool {
        let Some(latest) = self.unopened(instruction).last() else { return true };
        let size: i64 = self.unopened(instruction).map(|buffer| self.entries[buffer].size).sum();
        let admitted = instruction < self.refused
            && self.in_use + size <= self.entries[self.oldest].limit.max(self.entries[latest].limit)
            && latest - self.oldest <= LONGEST_JUMP
            && (self.all_fit_up_to(latest) || self.leaves_room_before(latest, size, margin));
        if !admitted {
            self.refused = self.refused.min(instruction);
        }
        admitted
    }

    /// Whether every buffer up to `latest` could be opened now.
    fn all_fit_up_to(&self, latest: usize) -> bool {
        let mut total = self.in_use;
        self.entries[self.oldest..=latest].iter().filter(|entry| !entry.is_open).all(|entry| {
            total += entry.size;
            total <= entry.limit
        })
    }

    fn leaves_room_before(&self, latest: usize, size: i64, margin: Margin) -> bool {
        let mut commitment = self.commitment;
        commitment.add(self.entries[self.oldest].change, -1);
        (self.oldest..latest).zip(&self.entries[self.oldest..]).all(|(passed, entry)| {
            let extra = (self.entries[latest].end - passed).min(MOST_EXTRA_PERCENT) as i64;
            commitment.add(entry.change, 1);
            let kept = (margin.unopened_percent - 100 + extra) * commitment.unopened;
            100 * (commitment.open + size + commitment.unopened) + kept.min(margin.most_kept_percent * entry.limit)
                <= margin.limit_percent * entry.limit
        })
    }

    /// Records that `instruction` runs, and is complete at `done`.
    pub fn run(&mut self, instruction: u32, done: Time) {
        for index in 0..self.used_by[instruction as usize].len() {
            let buffer = self.used_by[instruction as usize][index] as usize;
            if !self.entries[buffer].is_open {
                self.open(buffer);
            }
            let entry = &mut self.entries[buffer];
            entry.done = entry.done.max(done);
            entry.uses_left -= 1;
            if entry.uses_left == 0 {
                self.releases.push(Reverse((entry.done, entry.size)));
                self.commit(buffer, self.oldest, Commitment { open: -1, unopened: 0 });
            }
        }
    }

    fn open(&mut self, buffer: usize) {
        self.commit(buffer, buffer, Commitment { open: 0, unopened: -1 });
        self.commit(buffer, self.oldest, Commitment { open: 1, unopened: 0 });
        self.entries[buffer].is_open = true;
        self.in_use += self.entries[buffer].size;
        self.refused = u32::MAX;
        while self.entries[self.oldest].is_open {
            self.oldest += 1;
            self.commitment.add(self.entries[self.oldest].change, 1);
        }
    }

    /// Frees the buffers that are finished with by `now`. Returns when the next will be.
    pub fn release_until(&mut self, now: Time) -> Option<Time> {
        while let Some(&Reverse((time, size))) = self.releases.peek() {
            if time > now {
                return Some(time);
            }
            self.releases.pop();
            self.in_use -= size;
            self.refused = u32::MAX;
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::heuristics::{COMPUTE_MARGIN, LOAD_MARGIN};

    /// Buffer `n` has size 2, and is used by instructions `2n` and `2n + 1`.
    fn tracker(limit: u64) -> PressureTracker {
        let uses: Vec<[u32; 2]> = (0..6).map(|buffer| [2 * buffer, 2 * buffer + 1]).collect();
        let ranges: Vec<_> = uses.iter().map(|uses| LiveRange { size: 2, uses }).collect();
        PressureTracker::new(&ranges, &[limit; 6], 0, 12)
    }

    #[test]
    fn a_jump_leaves_room_to_double_buffer_what_it_passes() {
        let mut tracker = tracker(8);
        assert!(tracker.admits(8, LOAD_MARGIN));
        tracker.run(8, 1);
        assert!(tracker.admits(6, COMPUTE_MARGIN));
        assert!(!tracker.admits(6, LOAD_MARGIN));
        assert!(tracker.admits(0, LOAD_MARGIN));
    }

    #[test]
    fn room_returns_when_the_last_use_is_complete() {
        let mut tracker = tracker(2);
        tracker.run(0, 10);
        tracker.run(1, 20);
        assert_eq!(tracker.release_until(19), Some(20));
        assert!(!tracker.admits(2, LOAD_MARGIN));
        assert_eq!(tracker.release_until(20), None);
        assert!(tracker.admits(2, LOAD_MARGIN));
    }
}
