//! A device, and the account of its HBM. The bytes themselves lie in the host's memory, with whatever holds their lease.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{error, fmt};

use floe_isa::Target;
use floe_profile::units::{bytes, counted};

/// How many kinds of what is live an error lists.
const LISTED: usize = 10;

/// One logical core, with its HBM. A clone is the same device.
#[derive(Clone)]
pub struct Device(Arc<Shared>);

struct Shared {
    id: usize,
    target: &'static Target,
    ledger: Mutex<Ledger>,
}

#[derive(Default)]
struct Ledger {
    usage: Usage,
    /// How many leases there are of each size and purpose.
    live: BTreeMap<(u64, Arc<str>), u64>,
}

/// Of a device's HBM, in bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    pub in_use: u64,
    pub peak: u64,
    pub capacity: u64,
}

impl Device {
    pub fn new(id: usize, target: &'static Target) -> Self {
        Self::with_capacity(id, target, target.hbm_bytes)
    }

    pub fn with_capacity(id: usize, target: &'static Target, capacity: u64) -> Self {
        let ledger = Ledger { usage: Usage { capacity, ..Usage::default() }, ..Ledger::default() };
        Self(Arc::new(Shared { id, target, ledger: ledger.into() }))
    }

    pub fn id(&self) -> usize {
        self.0.id
    }

    pub fn target(&self) -> &'static Target {
        self.0.target
    }

    pub fn usage(&self) -> Usage {
        self.ledger().usage
    }

    pub(crate) fn lease(&self, bytes: u64, purpose: String) -> Result<Lease, OutOfHbm> {
        let mut ledger = self.ledger();
        let usage = ledger.usage;
        if bytes > usage.capacity.saturating_sub(usage.in_use) {
            let live = ledger.live.iter().filter(|((bytes, _), _)| *bytes > 0);
            let mut live: Vec<_> =
                live.map(|((bytes, purpose), &count)| (bytes * count, count, purpose.clone())).collect();
            live.sort_by_key(|&(total, ..)| Reverse(total));
            return Err(OutOfHbm { device: self.id(), bytes, purpose, usage, live });
        }
        Ok(self.enter(&mut ledger, bytes, purpose))
    }

    fn enter(&self, ledger: &mut Ledger, bytes: u64, purpose: String) -> Lease {
        let entry = (bytes, Arc::from(purpose));
        *ledger.live.entry(entry.clone()).or_default() += 1;
        ledger.usage.in_use += bytes;
        ledger.usage.peak = ledger.usage.peak.max(ledger.usage.in_use);
        Lease { device: self.clone(), entry: Some(entry) }
    }

    fn ledger(&self) -> MutexGuard<'_, Ledger> {
        self.0.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Bytes of a device's HBM, which it has back when this is dropped.
pub(crate) struct Lease {
    device: Device,
    entry: Option<(u64, Arc<str>)>,
}

impl Lease {
    /// Gives up `leases`, and in the same step takes each size for its purpose. They must be room enough.
    pub fn exchange(device: &Device, mut leases: Vec<Self>, wanted: Vec<(u64, String)>) -> Vec<Self> {
        let mut ledger = device.ledger();
        leases.iter_mut().for_each(|lease| lease.give_up(&mut ledger));
        wanted.into_iter().map(|(bytes, purpose)| device.enter(&mut ledger, bytes, purpose)).collect()
    }

    fn give_up(&mut self, ledger: &mut Ledger) {
        let Some(entry) = self.entry.take() else { return };
        ledger.usage.in_use -= entry.0;
        match ledger.live.get_mut(&entry) {
            Some(count @ 2..) => *count -= 1,
            _ => drop(ledger.live.remove(&entry)),
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let device = self.device.clone();
        self.give_up(&mut device.ledger());
    }
}

#[derive(Debug)]
pub struct OutOfHbm {
    device: usize,
    bytes: u64,
    purpose: String,
    usage: Usage,
    /// The total size and the number of each kind, largest first.
    live: Vec<(u64, u64, Arc<str>)>,
}

impl fmt::Display for OutOfHbm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { device, purpose, usage, live, .. } = self;
        let [wanted, in_use, capacity] = [self.bytes, usage.in_use, usage.capacity].map(bytes);
        write!(
            f,
            "device {device} is out of HBM: it needs {wanted} for {purpose}, and {in_use} of {capacity} is in use"
        )?;
        let (listed, rest) = live.split_at(live.len().min(LISTED));
        for (total, count, purpose) in listed {
            write!(f, "\n{:>10}  {count} x {purpose}", bytes(*total))?;
        }
        if !rest.is_empty() {
            let (total, count) = rest.iter().fold((0, 0), |sums, kind| (sums.0 + kind.0, sums.1 + kind.1));
            write!(f, "\n{:>10}  {}", bytes(total), counted(count, "other"))?;
        }
        Ok(())
    }
}

impl error::Error for OutOfHbm {}
