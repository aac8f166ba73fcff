//! The calls on a device, on its description and on its memory.

use std::ffi::c_int;

use crate::abi::{Address, Handle, Lent, NamedValue, Out, Release, Text, calls, release_nothing};
use crate::client::Device;

/// A figure that a device may lack.
#[repr(C)]
struct Figure {
    value: u64,
    is_set: bool,
}

const UNKNOWN: Figure = Figure { value: 0, is_set: false };
const NO_ATTRIBUTES: &[NamedValue] = &[];

calls! {
    23 => fn id(device: Handle<Device>, id: Out<c_int>) { id.set(device.id()) }
    24 => fn process_index(_device: Handle<Device>, index: Out<c_int>) { index.set(0) }
    25 => fn attributes_of_description(_device: Handle<Device>, count: Out<usize>, first: Out<Address>) {
        count.set(0);
        first.set(Address::NULL)
    }
    26 => fn kind(device: Handle<Device>, kind: Out<Text>) { kind.set(device.kind.as_str().into()) }
    27 => fn short_name(device: Handle<Device>, name: Out<Text>) { name.set(device.short_name.as_str().into()) }
    28 => fn name(device: Handle<Device>, name: Out<Text>) { name.set(device.name.as_str().into()) }

    29 => fn description(device: Handle<Device>, description: Out<Address>) { description.set(device.address()) }
    30 => fn is_addressable(_device: Handle<Device>, is_addressable: Out<bool>) { is_addressable.set(true) }
    31 => fn hardware_id(device: Handle<Device>, id: Out<c_int>) { id.set(device.id()) }
    32 => fn memories(device: Handle<Device>, all: Out<Lent<Address>>) { all.set(device.alone[..].into()) }
    33 => fn default_memory(device: Handle<Device>, memory: Out<Address>) { memory.set(device.address()) }
    34 => fn memory_statistics(
        device: Handle<Device>,
        in_use: Out<u64>,
        peak: Out<Figure>,
        allocations: [Out<Figure>; 2],
        limit: Out<Figure>,
        pools: [Out<Figure>; 5],
        _peak_of_pool: Out<u64>,
        has_peak_of_pool: Out<bool>,
    ) {
        let usage = device.simulated.usage();
        in_use.set(usage.in_use);
        peak.set(Figure { value: usage.peak, is_set: true });
        limit.set(Figure { value: usage.capacity, is_set: true });
        // The host's size ends at this flag, without the padding that a `Figure` has.
        has_peak_of_pool.set(false);
        allocations.iter_mut().chain(pools).for_each(|figure| figure.set(UNKNOWN))
    }
    128 => fn attributes(_device: Handle<Device>, all: Out<Lent<NamedValue>>, owner: Out<Address>, release: Out<Release>) {
        all.set(NO_ATTRIBUTES.into());
        owner.set(Address::NULL);
        release.set(release_nothing)
    }

    35 => fn memory_id(memory: Handle<Device>, id: Out<c_int>) { id.set(memory.id()) }
    36 => fn memory_kind(_memory: Handle<Device>, kind: Out<Text>) { kind.set(Device::MEMORY_KIND.into()) }
    97 => fn memory_kind_id(_memory: Handle<Device>, id: Out<c_int>) { id.set(0) }
    37 => fn memory_short_name(memory: Handle<Device>, name: Out<Text>) { name.set(memory.memory_name.as_str().into()) }
    38 => fn memory_name(memory: Handle<Device>, name: Out<Text>) { name.set(memory.memory_name.as_str().into()) }
    39 => fn devices_of_memory(memory: Handle<Device>, all: Out<Lent<Address>>) { all.set(memory.alone[..].into()) }
}
