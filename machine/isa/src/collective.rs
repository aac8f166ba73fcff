//! The five collectives, as one kind of instruction.

use std::fmt;
use std::slice::Chunks;

use anyhow::{Result, ensure};
use itertools::Itertools;

use crate::{AllGather, AllReduce, AllToAll, AluOp, CollectivePermute, DeviceCount, Instruction, ReduceScatter, View};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CollectiveKind {
    AllReduce(AluOp),
    AllGather,
    ReduceScatter(AluOp),
    AllToAll,
    Permute,
}

impl CollectiveKind {
    /// The operators that the DMA engines can combine by.
    pub const COMBINERS: [AluOp; 3] = [AluOp::Add, AluOp::Maximum, AluOp::Minimum];

    /// The kind with this mnemonic, if it takes such a `combiner`.
    pub fn named(mnemonic: &str, combiner: Option<AluOp>) -> Option<Self> {
        let kinds = match combiner {
            Some(op) if Self::COMBINERS.contains(&op) => vec![Self::AllReduce(op), Self::ReduceScatter(op)],
            Some(_) => return None,
            None => vec![Self::AllGather, Self::AllToAll, Self::Permute],
        };
        kinds.into_iter().find(|kind| kind.mnemonic() == mnemonic)
    }

    pub fn mnemonic(self) -> &'static str {
        match self {
            Self::AllReduce(_) => "all_reduce",
            Self::AllGather => "all_gather",
            Self::ReduceScatter(_) => "reduce_scatter",
            Self::AllToAll => "all_to_all",
            Self::Permute => "collective_permute",
        }
    }

    pub fn combiner(self) -> Option<AluOp> {
        if let Self::AllReduce(op) | Self::ReduceScatter(op) = self { Some(op) } else { None }
    }

    /// The elements that a device gets for `given`, in a group of `size`. `None` if those do not divide among it.
    pub fn result_elements(self, given: u64, size: usize) -> Option<u64> {
        let size = size as u64;
        match self {
            Self::AllReduce(_) | Self::Permute => Some(given),
            Self::AllGather => given.checked_mul(size),
            Self::ReduceScatter(_) => given.is_multiple_of(size).then(|| given / size),
            Self::AllToAll => given.is_multiple_of(size).then_some(given),
        }
    }
}

/// Groups of one size. For a permute, each is a sender and its receiver.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Groups<'a> {
    /// Group after group.
    pub devices: &'a [i64],
    pub size: usize,
}

impl<'a> Groups<'a> {
    pub fn iter(self) -> Chunks<'a, i64> {
        self.devices.chunks(self.size.max(1))
    }

    /// Refuses groups that no collective of `kind` can have, on any number of devices.
    pub fn check(self, kind: CollectiveKind) -> Result<()> {
        let (count, size) = (self.devices.len(), self.size);
        ensure!(count > 0, "it names no device");
        ensure!(size > 0 && count.is_multiple_of(size), "it lists {count} devices, which make no groups of {size}");
        self.check_within(DeviceCount::MOST.into())?;
        let repeated = |first: usize, step: usize| self.devices.iter().skip(first).step_by(step).duplicates().next();
        let (repeated, deed) = match kind {
            CollectiveKind::Permute => {
                ensure!(size == 2, "its groups are a sender and a receiver, but have {size} devices");
                repeated(0, 2).map_or((repeated(1, 2), "receives"), |sender| (Some(sender), "sends"))
            }
            _ => (repeated(0, 1), "is named"),
        };
        repeated.map_or(Ok(()), |device| Err(anyhow::anyhow!("device {device} {deed} twice")))
    }

    /// Refuses a device that is not among the first `count`.
    pub fn check_within(self, count: usize) -> Result<()> {
        match self.devices.iter().find(|&device| !(0..count as i64).contains(device)) {
            Some(device) => anyhow::bail!("it names device {device}, but they count from 0 to {}", count - 1),
            None => Ok(()),
        }
    }
}

impl fmt::Display for Groups<'_> {
    /// Writes `[[0, 1], [2, 3]]`.
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", self.iter().collect_vec())
    }
}

#[derive(Debug)]
pub struct Collective<'a, A> {
    pub kind: CollectiveKind,
    pub dsts: &'a [A],
    pub srcs: &'a [A],
    pub groups: Groups<'a>,
    pub all_cores: bool,
}

impl<A> Collective<'_, A> {
    /// The devices that must all trigger it before it starts on `device`, in their order. None, if that stays idle.
    pub fn party_of(&self, device: usize) -> Vec<usize> {
        let number = |&device: &i64| device as usize;
        let party = match self.kind {
            CollectiveKind::Permute => self.groups.devices.iter().map(number).sorted().dedup().collect(),
            _ => {
                let own = self.groups.iter().find(|group| group.contains(&(device as i64)));
                own.unwrap_or_default().iter().map(number).collect_vec()
            }
        };
        if party.contains(&device) { party } else { Vec::new() }
    }
}

impl Collective<'_, View<'_>> {
    /// The size of the whole tensors: what a gather gives, and what any other takes.
    pub fn bytes(&self) -> u64 {
        let whole = if self.kind == CollectiveKind::AllGather { self.dsts } else { self.srcs };
        whole.iter().map(|operand| operand.pattern.bytes()).fold(0, u64::saturating_add)
    }
}

impl<A: Clone> From<Collective<'_, A>> for Instruction<A> {
    fn from(Collective { kind, dsts, srcs, groups, all_cores }: Collective<A>) -> Self {
        let (dsts, srcs) = (dsts.to_vec(), srcs.to_vec());
        let group_size = (groups.size != groups.devices.len()).then_some(groups.size as i64);
        let groups = groups.devices.to_vec();
        match kind {
            CollectiveKind::AllReduce(op) => AllReduce { dsts, srcs, op, groups, group_size, all_cores }.into(),
            CollectiveKind::AllGather => AllGather { dsts, srcs, groups, group_size, all_cores }.into(),
            CollectiveKind::ReduceScatter(op) => ReduceScatter { dsts, srcs, op, groups, group_size, all_cores }.into(),
            CollectiveKind::AllToAll => AllToAll { dsts, srcs, groups, group_size, all_cores }.into(),
            CollectiveKind::Permute => CollectivePermute { dsts, srcs, pairs: groups, all_cores }.into(),
        }
    }
}

impl<A> Instruction<A> {
    pub fn collective(&self) -> Option<Collective<'_, A>> {
        use CollectiveKind::*;
        let (kind, dsts, srcs, devices, size, all_cores) = match self {
            Self::AllReduce(i) => (AllReduce(i.op), &i.dsts, &i.srcs, &i.groups, i.group_size, i.all_cores),
            Self::AllGather(i) => (AllGather, &i.dsts, &i.srcs, &i.groups, i.group_size, i.all_cores),
            Self::ReduceScatter(i) => (ReduceScatter(i.op), &i.dsts, &i.srcs, &i.groups, i.group_size, i.all_cores),
            Self::AllToAll(i) => (AllToAll, &i.dsts, &i.srcs, &i.groups, i.group_size, i.all_cores),
            Self::CollectivePermute(i) => (Permute, &i.dsts, &i.srcs, &i.pairs, Some(2), i.all_cores),
            _ => return None,
        };
        let size = size.map_or(devices.len(), |size| size.try_into().unwrap_or(0));
        Some(Collective { kind, dsts, srcs, groups: Groups { devices, size }, all_cores })
    }
}
