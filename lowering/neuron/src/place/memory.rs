//! What a program keeps in HBM.

use std::collections::BTreeMap;

use floe_isa::Space;
use floe_walrus::model::{Buffer, Function, Module, Role, Statement, walk};

use crate::listing::Refusal;

pub struct Hbm {
    /// The program uses the addresses below this.
    pub bytes: u64,
    /// The entry function's inputs and outputs. Like the constants, each has an address.
    pub parameters: Vec<Buffer>,
    /// By rising address.
    pub constants: Vec<Buffer>,
    /// Where the inputs and constants that share no byte with a buffer that can be written start, and where they end.
    read_only: BTreeMap<u64, u64>,
}

impl Hbm {
    pub fn of(module: &Module) -> Result<Self, Refusal> {
        let entry = module.entries()[0];
        let mut parameters: Vec<Buffer> = entry.parameters.iter().map(|&id| entry[id].clone()).collect();
        for output in entry.parameters.iter().map(|&id| &entry[id]) {
            if let Some(donor) = output.donor {
                parameters[donor].address = output.address;
            }
        }
        if let Some(buffer) = parameters.iter().find(|buffer| buffer.address.is_none()) {
            return Err(Refusal::new(buffer.location, unplaced(buffer)));
        }
        let in_hbm: Vec<&Buffer> = module.functions.iter().flat_map(declared_in_hbm).collect();
        let placed = || in_hbm.iter().filter_map(|&buffer| Some((buffer.address?, buffer)));
        let bytes = placed().map(|(start, buffer)| start + buffer.bytes().max(1)).max().unwrap_or(0);

        let constants = placed().filter(|(_, buffer)| matches!(buffer.role, Role::Constant(_)) && buffer.bytes() > 0);
        let mut constants: Vec<Buffer> = constants.map(|(_, buffer)| buffer.clone()).collect();
        constants.sort_by_key(|buffer| buffer.address);
        constants.dedup_by(|next, kept| (next.address, &next.role) == (kept.address, &kept.role));

        let mut given: Vec<_> = parameters.iter().filter(|it| it.role == Role::Input).chain(&constants).collect();
        given.retain(|buffer| buffer.bytes() > 0);
        let mut read_only = disjoint(given)?;
        let is_written = |buffer: &Buffer| !matches!(buffer.role, Role::Input | Role::Constant(_));
        for (start, buffer) in placed().filter(|(_, buffer)| is_written(buffer) && buffer.bytes() > 0) {
            while let Some((&first, &end)) = read_only.range(..start + buffer.bytes()).next_back()
                && end > start
            {
                read_only.remove(&first);
            }
        }
        Ok(Self { bytes, parameters, constants, read_only })
    }

    /// Whether the buffer that starts at `address` holds the same bytes throughout the program.
    pub fn is_read_only(&self, address: u64) -> bool {
        self.read_only.contains_key(&address)
    }
}

fn declared_in_hbm(function: &Function) -> Vec<&Buffer> {
    let mut buffers: Vec<&Buffer> = function.parameters.iter().map(|&id| &function[id]).collect();
    walk(&function.body, &mut |statement| match *statement {
        Statement::Alloc(id) if function[id].space == Space::Hbm => buffers.push(&function[id]),
        _ => {}
    });
    buffers
}

/// The start and the end of each buffer that is filled before the program starts.
fn disjoint(mut buffers: Vec<&Buffer>) -> Result<BTreeMap<u64, u64>, Refusal> {
    buffers.sort_by_key(|buffer| buffer.address);
    let mut ranges = BTreeMap::new();
    for buffer in buffers {
        let start = buffer.address.expect("inputs and constants have been placed");
        if let Some((other, end)) = ranges.last_key_value().filter(|&(_, &end)| end > start) {
            let message = format!("an input or a constant starts at byte {start}, inside another at {other}..{end}");
            return Err(Refusal::new(buffer.location, message));
        }
        ranges.insert(start, start + buffer.bytes());
    }
    Ok(ranges)
}

pub fn unplaced(buffer: &Buffer) -> String {
    format!("a buffer of {} bytes in {} has no address, which the back end gives it", buffer.bytes(), buffer.space)
}
