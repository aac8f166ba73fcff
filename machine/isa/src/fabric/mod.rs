//! The links between a target's devices: how long a collective takes on them, and which groupings they can run.
//!
//! A collective takes the least time of a few *lines*, one for each algorithm that AWS's runtime may choose. The lines
//! of trn2 are a fit to one third party's run of `nccom-test` on a trn2.48xlarge (`tonyhuangai2026/trn2-bench`).
//! `docs/devices.md` says what the others rest on.

mod instance;

use itertools::Itertools;

pub use self::instance::{Instance, Wiring};
use crate::{CollectiveKind, Groups};

#[derive(Clone, Debug, PartialEq)]
pub struct Fabric {
    /// The machines that have this chip. Times are those of the first.
    pub instances: &'static [Instance],
    /// By rising size. A group takes the first that is large enough.
    pub lines: &'static [Lines],
    pub permute: Line,
    /// Between machines, for the part of a tensor that one device holds.
    pub across: Line,
    /// The most distinct groupings in one program.
    pub groupings: usize,
}

/// For the groups of up to `devices`.
#[derive(Clone, Debug, PartialEq)]
pub struct Lines {
    pub devices: usize,
    pub all_reduce: &'static [Line],
    pub all_gather: &'static [Line],
    pub reduce_scatter: &'static [Line],
    pub all_to_all: &'static [Line],
}

/// The time of a collective is `latency_us`, and then its whole tensor at `bytes_per_ns`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Line {
    pub latency_us: f64,
    pub bytes_per_ns: f64,
}

const fn line(latency_us: f64, bytes_per_ns: f64) -> Line {
    Line { latency_us, bytes_per_ns }
}

impl Line {
    fn ns(self, bytes: f64) -> f64 {
        1e3 * self.latency_us + bytes / self.bytes_per_ns
    }
}

impl Fabric {
    /// The machine of the family that a spelling of the target names, such as `inf2`, or else the first.
    pub fn instance_of(&self, family: &str) -> &'static Instance {
        let is_named = |instance: &&Instance| instance.name.split('.').next() == Some(family);
        self.instances.iter().find(is_named).unwrap_or(&self.instances[0])
    }

    /// From when the last device has triggered a collective until all are done. `bytes` are of the whole tensor.
    pub fn ns(&self, kind: CollectiveKind, groups: Groups, bytes: u64) -> f64 {
        let (instance, bytes) = (&self.instances[0], bytes as f64);
        let machine = |&device: &i64| device as usize / instance.devices();
        let machines = groups.iter().map(|group| group.iter().map(machine).unique().count()).max().unwrap_or(1);
        if kind == CollectiveKind::Permute {
            return if machines > 1 { self.across } else { self.permute }.ns(bytes);
        }

        // The groups that meet on a chip share its links.
        let chips = groups.iter().flat_map(|group| group.iter().map(|&device| instance.chip_of(device)).unique());
        let sharers = chips.counts().into_values().max().unwrap_or(1) as f64;
        let inside = groups.size.div_ceil(machines);
        let within = |kind| self.within_machine(kind, inside, sharers * bytes);
        let across = self.across.ns(bytes / inside as f64);
        match kind {
            _ if machines == 1 => within(kind),
            _ if inside == 1 => across,
            CollectiveKind::AllReduce(op) => {
                within(CollectiveKind::ReduceScatter(op)) + across + within(CollectiveKind::AllGather)
            }
            // Nothing is combined on the way, so each device sends all that is for another machine.
            CollectiveKind::AllToAll => within(kind) + self.across.ns(bytes * (1.0 - 1.0 / machines as f64)),
            _ => within(kind) + across,
        }
    }

    fn within_machine(&self, kind: CollectiveKind, devices: usize, bytes: f64) -> f64 {
        let lines = self.lines.iter().find_or_last(|lines| devices <= lines.devices).expect("a fabric has lines");
        let lines = match kind {
            CollectiveKind::AllReduce(_) => lines.all_reduce,
            CollectiveKind::AllGather => lines.all_gather,
            CollectiveKind::ReduceScatter(_) => lines.reduce_scatter,
            CollectiveKind::AllToAll => lines.all_to_all,
            CollectiveKind::Permute => &[self.permute],
        };
        lines.iter().map(|line| line.ns(bytes)).fold(f64::INFINITY, f64::min)
    }
}

/// The one permute that AWS has published, of 32 MiB. Its latency is assumed.
const PERMUTE: Line = line(6.0, 37.5);

/// The first line is fitted to an all-gather of 32 devices in AWS's manual. The second is assumed, from 75% of two links.
const TRN1_HALVES: &[Line] = &[line(6.1, 30.8), line(20.0, 80.0)];

const TRN1_LINES: Lines = Lines {
    devices: 32,
    all_reduce: &[line(12.2, 15.4), line(40.0, 40.0)], // assumed: a scatter and a gather
    all_gather: TRN1_HALVES,
    reduce_scatter: TRN1_HALVES,
    all_to_all: &[line(12.0, 10.0)], // assumed: trn2's, scaled by the links
};

pub(crate) const TRN1: Fabric = Fabric {
    instances: &[instance::TRN1, instance::INF2],
    // The rate of a pair is in AWS's manual.
    lines: &[Lines { devices: 2, all_reduce: &[line(7.0, 56.7)], ..TRN1_LINES }, TRN1_LINES],
    permute: PERMUTE,
    across: line(15.0, 3.1), // assumed: one hop of EFA, and a device's share of its 800 Gb/s
    groupings: 16,
};

pub(crate) const TRN2: Fabric = Fabric {
    instances: &[instance::TRN2],
    lines: &[
        Lines {
            devices: 4,
            all_reduce: &[line(7.58, 35.2), line(9.99, 130.0)],
            all_gather: &[line(6.47, 262.0)],
            reduce_scatter: &[line(7.14, 185.0)],
            all_to_all: &[line(5.57, 122.0)],
        },
        Lines {
            devices: 16,
            all_reduce: &[line(8.02, 3.42), line(15.3, 21.8), line(50.2, 104.0)],
            all_gather: &[line(10.7, 57.7), line(19.7, 175.0)],
            reduce_scatter: &[line(11.8, 65.2), line(42.8, 205.0)],
            all_to_all: &[line(12.3, 28.9)],
        },
        Lines {
            devices: 64,
            all_reduce: &[line(9.47, 1.05), line(21.8, 39.2), line(50.3, 86.2), line(251.0, 179.0)],
            all_gather: &[line(20.2, 185.0), line(157.0, 423.0)],
            reduce_scatter: &[line(13.5, 72.9), line(28.4, 139.0), line(124.0, 304.0)],
            all_to_all: &[line(27.1, 27.0)],
        },
    ],
    permute: PERMUTE,
    across: line(10.0, 24.0), // assumed: the links of an UltraServer
    groupings: 16,
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::AluOp;

    const SUM: CollectiveKind = CollectiveKind::AllReduce(AluOp::Add);

    fn us(devices: impl IntoIterator<Item = i64>, size: usize, bytes: u64) -> f64 {
        TRN2.ns(SUM, Groups { devices: &Vec::from_iter(devices), size }, bytes) / 1e3
    }

    #[test]
    fn a_group_takes_the_quickest_line_of_the_next_larger_size() {
        assert_eq!(us(0..8, 8, 0), 8.02);
        assert_eq!(us(0..8, 8, 104_000_000), 1050.2);
    }

    #[test]
    fn groups_share_the_links_only_of_the_chips_that_they_meet_on() {
        let strided = (0..4).flat_map(|first| (first..16).step_by(4));
        assert_eq!(us(0..16, 4, 130_000_000), us(0..4, 4, 130_000_000));
        assert_eq!(us(strided, 4, 130_000_000), us(0..4, 4, 4 * 130_000_000));
    }

    #[test]
    fn between_machines_an_all_reduce_is_a_scatter_a_hop_and_a_gather() {
        assert_eq!(us(0..128, 128, 0), 13.5 + 10.0 + 20.2);
    }
}
