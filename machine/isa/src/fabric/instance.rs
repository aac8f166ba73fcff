//! The machines that can be rented, and the groupings that each can run.

use itertools::Itertools;

use crate::{CollectiveKind, Groups};

#[derive(Clone, Debug, PartialEq)]
pub struct Instance {
    pub name: &'static str,
    pub chips: usize,
    /// A chip's devices have consecutive numbers.
    pub devices_per_chip: usize,
    pub wiring: Wiring,
    /// The numbers of devices that AWS's runtime loads a program on, beside whole machines.
    pub degrees: &'static [usize],
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Wiring {
    Ring,
    /// The chips count row by row.
    Torus {
        side: usize,
    },
}

pub(super) const TRN1: Instance = Instance {
    name: "trn1.32xlarge",
    chips: 16,
    devices_per_chip: 2,
    wiring: Wiring::Torus { side: 4 },
    degrees: &[1, 2, 8, 16, 32],
};

pub(super) const INF2: Instance = Instance {
    name: "inf2.48xlarge",
    chips: 12,
    devices_per_chip: 2,
    wiring: Wiring::Ring,
    degrees: &[1, 2, 4, 8, 24],
};

pub(super) const TRN2: Instance = Instance {
    name: "trn2.48xlarge",
    chips: 16,
    devices_per_chip: 4,
    wiring: Wiring::Torus { side: 4 },
    degrees: &[1, 2, 4, 8, 16, 32, 64],
};

impl Instance {
    pub fn devices(&self) -> usize {
        self.chips * self.devices_per_chip
    }

    /// Chips count on from one machine to the next.
    pub(super) fn chip_of(&self, device: i64) -> usize {
        device as usize / self.devices_per_chip
    }

    /// The rule that a program on so many devices breaks.
    pub fn refuses_degree(&self, devices: usize) -> Option<String> {
        let is_loaded = self.degrees.contains(&devices) || devices.is_multiple_of(self.devices());
        let degrees = self.degrees.iter().format(", ");
        (!is_loaded).then(|| format!("it loads a program on {degrees} devices or on whole machines, not on {devices}"))
    }

    /// The first rule that a collective in a program on `devices` breaks.
    pub fn refuses(&self, kind: CollectiveKind, groups: Groups, devices: usize) -> Option<String> {
        if kind == CollectiveKind::Permute {
            return self.refuses_pairs(groups);
        }
        if let Some(idle) = (0..devices as i64).find(|device| !groups.devices.contains(device)) {
            return Some(format!("every device must be in a group, but {idle} is in none"));
        }
        for group in groups.iter() {
            let size = self.devices() as i64;
            let by_machine = group.iter().sorted().map(|device| (device / size, device % size)).into_group_map();
            let Ok(local) = by_machine.values().all_equal_value() else {
                return Some(format!("a group must have the same devices of each machine, but {group:?} has not"));
            };
            // A program that is one group gets whichever chips suit it.
            let chips = local.iter().map(|&device| self.chip_of(device)).dedup().collect_vec();
            if groups.size < devices && !self.form_a_cycle(&chips) {
                return Some(format!("the chips of a group must form a cycle of links, but those of {group:?} do not"));
            }
        }
        None
    }

    fn refuses_pairs(&self, pairs: Groups) -> Option<String> {
        if let Some(end) = pairs.iter().find(|pair| pairs.iter().all(|other| other[0] != pair[1])) {
            return Some(format!("the pairs of a permute must form cycles, but device {} sends to none", end[1]));
        }
        let far = pairs.iter().find(|pair| !self.are_linked(self.chip_of(pair[0]), self.chip_of(pair[1])))?;
        Some(format!("a permute must send over one link, but devices {} and {} have none between them", far[0], far[1]))
    }

    fn are_linked(&self, first: usize, second: usize) -> bool {
        let apart = |a: usize, b: usize, round: usize| a.abs_diff(b).min(round - a.abs_diff(b));
        let (a, b) = (first % self.chips, second % self.chips);
        match self.wiring {
            // Machines are joined at like-placed chips.
            _ if first / self.chips != second / self.chips => a == b,
            Wiring::Ring => apart(a, b, self.chips) <= 1,
            Wiring::Torus { side } => apart(a / side, b / side, side) + apart(a % side, b % side, side) <= 1,
        }
    }

    /// Whether some order of `chips`, which are of one machine, has a link from each to the next and from the last back.
    fn form_a_cycle(&self, chips: &[usize]) -> bool {
        self.closes(chips[0], chips[0], &chips[1..])
    }

    fn closes(&self, first: usize, last: usize, rest: &[usize]) -> bool {
        if rest.is_empty() {
            return self.are_linked(last, first);
        }
        rest.iter().filter(|&&next| self.are_linked(last, next)).any(|&next| {
            let others = rest.iter().copied().filter(|&other| other != next).collect_vec();
            self.closes(first, next, &others)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(kind: CollectiveKind, devices: impl IntoIterator<Item = i64>, size: usize) -> Option<String> {
        TRN2.refuses(kind, Groups { devices: &Vec::from_iter(devices), size }, 64)
    }

    #[test]
    fn the_groupings_that_aws_uses_are_allowed() {
        for size in [4, 16, 64] {
            let strided = (0..size).flat_map(|first| (first..64).step_by(size as usize));
            assert_eq!(refusal(CollectiveKind::AllGather, 0..64, size as usize), None);
            assert_eq!(refusal(CollectiveKind::AllGather, strided, 64 / size as usize), None);
        }
    }

    #[test]
    fn each_rule_is_named() {
        let every_other_chip = (0..8).flat_map(|first| (first..64).step_by(8));
        assert!(refusal(CollectiveKind::AllGather, every_other_chip, 8).unwrap().contains("cycle of links"));
        assert!(refusal(CollectiveKind::AllGather, 0..32, 4).unwrap().contains("32 is in none"));
        assert!(refusal(CollectiveKind::Permute, [0, 1, 1, 2], 2).unwrap().contains("2 sends to none"));
        assert!(refusal(CollectiveKind::Permute, [0, 8, 8, 0], 2).unwrap().contains("over one link"));
        assert_eq!(refusal(CollectiveKind::Permute, [0, 12, 12, 0], 2), None);
        assert!(TRN1.refuses_degree(4).is_some() && INF2.refuses_degree(4).is_none());
    }
}
