//! Takes several devices through one program.
//!
//! A device runs alone until it comes to a collective, so the devices run side by side on the host. Its collectives
//! run in order and nothing else reaches another device, so pausing all of it there changes no time and no result.
//! A collective goes ahead once its whole party has paused at its like. If none can, the devices wait for ever.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};
use floe_datapath::{Datapath, Member, copy_of, exchange, room_for};
use floe_executable::{Executable, Operand};
use floe_isa::{Collective, CollectiveKind};
use itertools::Itertools;
use rayon::prelude::*;

use crate::machine::{Machine, Pace};

/// How many groups of devices a report of a deadlock lists.
const LISTED: usize = 8;

/// The bytes of each of a device's inputs.
pub type Inputs<'a> = Vec<Cow<'a, [u8]>>;

/// One device's way through the program.
pub trait Device<'a>: Send {
    type Pace: Pace;

    /// Goes on until its machine has ended or paused.
    fn go_on(&mut self) -> Result<()>;

    /// Its machine, which is among peers, and its data if it has any.
    fn parts(&mut self) -> (&mut Machine<'a, Self::Pace>, Option<&mut Datapath<'a>>);
}

/// Takes all of `devices` to the end of the program.
pub fn run_together<'a>(devices: &mut [impl Device<'a>], executable: &Executable) -> Result<()> {
    // The host's functions run on the caller's thread, one at a time.
    let is_parallel = devices.len() > 1 && executable.host_functions().next().is_none();
    let mut is_free = vec![true; devices.len()];
    loop {
        let go_on = |(number, (device, &is_free)): (usize, (&mut _, &bool))| match is_free {
            true => Device::go_on(device).map_err(|fault| on_device(fault, number, executable)),
            false => Ok(()),
        };
        // The first device's fault is the one reported, whichever thread comes first.
        let outcomes: Vec<Result<()>> = match is_parallel {
            true => devices.par_iter_mut().zip(&is_free).enumerate().map(go_on).collect(),
            false => devices.iter_mut().zip(&is_free).enumerate().map(go_on).collect(),
        };
        outcomes.into_iter().collect::<Result<()>>()?;
        if devices.iter_mut().all(|device| device.parts().0.arrival().is_none()) {
            return Ok(());
        }
        is_free = meet(devices, executable)?;
    }
}

fn on_device(fault: anyhow::Error, device: usize, executable: &Executable) -> anyhow::Error {
    if executable.devices.is_several() { fault.context(format!("device {device}")) } else { fault }
}

/// A device at a collective.
struct Waiter<'w> {
    collective: Collective<'w, Operand>,
    party: Vec<usize>,
    ready: f64,
    place: crate::Place,
}

/// Runs each collective whose party is complete. Returns, for each device, whether it may go on.
fn meet<'a>(devices: &mut [impl Device<'a>], executable: &Executable) -> Result<Vec<bool>> {
    let (machines, mut datapaths): (Vec<_>, Vec<_>) = devices.iter_mut().map(Device::parts).unzip();
    let mut waiters = Vec::new();
    for (device, machine) in machines.iter().enumerate() {
        waiters.push(machine.arrival().map(|(issued, ready)| {
            let collective = issued.instruction.collective().expect("a machine pauses only at collectives");
            Waiter { party: collective.party_of(device), collective, ready, place: issued.place }
        }));
    }

    let mut starts = vec![None; waiters.len()];
    for (device, waiter) in waiters.iter().enumerate() {
        let Some(waiter) = waiter.as_ref().filter(|_| starts[device].is_none()) else { continue };
        let has_come = |&member: &usize| waiters[member].as_ref().filter(|other| other.party == waiter.party);
        let Some(party) = waiter.party.iter().map(has_come).collect::<Option<Vec<_>>>() else { continue };
        for (&member, other) in waiter.party.iter().zip(&party) {
            ensure!(
                are_alike(&waiter.collective, &other.collective),
                "mismatched collectives: device {device} and device {member} meet at different ones\n  \
                 device {device}, {}\n  device {member}, {}",
                waiter.describe(executable),
                other.describe(executable)
            );
        }
        let start = party.iter().map(|member| member.ready).fold(waiter.ready, f64::max);
        waiter.party.iter().chain([&device]).for_each(|&member| starts[member] = Some(start));

        let members = waiter.party.iter().zip(&party).map(|(&device, other)| {
            Some(Member { device, datapath: datapaths[device].take()?, collective: Collective { ..other.collective } })
        });
        if let Some(mut members) = members.collect::<Option<Vec<_>>>().filter(|members| !members.is_empty()) {
            exchange(&mut members).map_err(|fault| waiter.place.blame(executable, fault))?;
        }
    }
    if starts.iter().all(Option::is_none) {
        bail!("deadlock: no collective has all of its devices\n  {}", who_waits(&waiters, executable));
    }

    drop(waiters);
    for (machine, start) in machines.into_iter().zip(&starts) {
        start.iter().for_each(|&start| machine.resume(start));
    }
    Ok(starts.iter().map(Option::is_some).collect())
}

/// Whether two collectives with the same party do the same, wherever their operands lie.
pub fn are_alike(one: &Collective<Operand>, other: &Collective<Operand>) -> bool {
    let size = |operand: &Operand| {
        let rows = if operand.space == floe_isa::Space::Hbm { 1 } else { operand.pattern.partitions() };
        (operand.pattern.dtype, operand.pattern.elements(), rows)
    };
    one.kind == other.kind
        && one.srcs.iter().map(size).eq(other.srcs.iter().map(size))
        && (one.kind != CollectiveKind::Permute || one.groups == other.groups)
}

impl Waiter<'_> {
    fn describe(&self, executable: &Executable) -> String {
        format!("{}: {}", self.place.describe(executable), self.place.step(executable))
    }
}

/// A line for the devices of each party at each instruction.
fn who_waits(waiters: &[Option<Waiter>], executable: &Executable) -> String {
    let waiting = waiters.iter().enumerate().filter_map(|(device, waiter)| Some((device, waiter.as_ref()?)));
    let firsts = waiting.unique_by(|(_, waiter)| (waiter.place, &waiter.party)).collect_vec();
    let line = |&(device, waiter): &(usize, &Waiter)| {
        let is_elsewhere = |&&member: &&usize| waiters[member].as_ref().is_none_or(|other| other.party != waiter.party);
        let absent = *waiter.party.iter().find(is_elsewhere).expect("a complete party does not wait");
        let whereabouts = match &waiters[absent] {
            Some(other) => format!("waits for devices {:?} at {}", other.party, other.place.describe(executable)),
            None => "has ended".to_owned(),
        };
        let (mnemonic, place) = (waiter.collective.kind.mnemonic(), waiter.place.describe(executable));
        format!("device {device} waits in the {mnemonic} at {place} for device {absent}, which {whereabouts}")
    };
    let more = (firsts.len() > LISTED).then(|| format!("and so do {} more", firsts.len() - LISTED));
    firsts.iter().take(LISTED).map(line).chain(more).join("\n  ")
}

/// Each device's inputs, from tensors that hold those of all devices one after another.
pub fn deal<'a>(inputs: Inputs<'a>, executable: &Executable) -> Result<Vec<Inputs<'a>>> {
    let (count, tensors) = (executable.devices.get(), &executable.inputs);
    if count == 1 {
        return Ok(vec![inputs]);
    }
    ensure!(inputs.len() == tensors.len(), "the program takes {} inputs, not {}", tensors.len(), inputs.len());
    let mut dealt = vec![Inputs::new(); count];
    for (tensor, input) in tensors.iter().zip(inputs) {
        let (each, given) = (tensor.bytes() as usize, input.len());
        ensure!(
            each * count == given,
            "`{}` takes {each} bytes on each of {count} devices, not {given} in all",
            tensor.name
        );
        for (device, own) in dealt.iter_mut().enumerate() {
            let range = device * each..(device + 1) * each;
            own.push(match &input {
                Cow::Borrowed(data) => Cow::Borrowed(&data[range]),
                Cow::Owned(data) => copy_of(&data[range])?.into(),
            });
        }
    }
    Ok(dealt)
}

/// Undoes [`deal`], for the outputs of each device.
pub fn stack(mut outputs: Vec<Vec<Vec<u8>>>) -> Result<Vec<Vec<u8>>> {
    if outputs.len() == 1 {
        return Ok(outputs.remove(0));
    }
    let stacked = |position: usize| {
        let mut data = room_for(outputs.len() * outputs[0][position].len())?;
        outputs.iter().for_each(|own| data.extend_from_slice(&own[position]));
        Ok(data)
    };
    (0..outputs[0].len()).map(stacked).collect()
}
