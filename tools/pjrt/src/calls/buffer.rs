//! The calls that make buffers, and those on a buffer.

use std::ffi::c_int;

use crate::abi::{Address, Array, Event, Handle, Layout, Lent, List, Out, Owned, Room, calls};
use crate::client::{Buffer, Client, Device};
use crate::transfer;

const NO_DIMENSIONS: &[usize] = &[];

calls! {
    22 => fn from_host(
        _client: Handle<Client>,
        data: Array<u8>,
        element: c_int,
        dims: List<i64>,
        strides: List<i64>,
        _how_long_it_may_be_borrowed: c_int,
        device: Handle<Device>,
        memory: Handle<Device>,
        layout: Handle<Layout>,
        done: Out<Box<Event>>,
        buffer: Out<Box<Buffer>>,
    ) {
        transfer::check_layout(layout.get())?;
        let (device, ty) = (memory.get().unwrap_or_else(|| device), transfer::tensor_type(*element, dims)?);
        // SAFETY: the host's data has an element at each offset that its dimensions and strides give.
        let read = |offset, length| unsafe { data.part(offset, length) };
        let filled = floe_runtime::Buffer::new(&device.simulated, ty.clone(), || transfer::gather(&ty, strides, read))?;
        buffer.set(device.adopt(filled).into());
        done.set(Box::default())
    }
    70 => fn to_host(buffer: Handle<Buffer>, layout: Handle<Layout>, room: Room, done: Out<Box<Event>>) {
        transfer::check_layout(layout.get())?;
        room.fill(&buffer.simulated.contents()?)?;
        done.set(Box::default())
    }
    69 => fn copy_to_device(buffer: Handle<Buffer>, device: Handle<Device>, copy: Out<Box<Buffer>>) {
        copy.set(buffer.copy_to(device)?.into())
    }
    92 => fn copy_to_memory(buffer: Handle<Buffer>, memory: Handle<Device>, copy: Out<Box<Buffer>>) {
        copy.set(buffer.copy_to(memory)?.into())
    }

    58 => fn destroy(buffer: Owned<Buffer>) { buffer.destroy() }
    67 => fn delete(buffer: Handle<Buffer>) { buffer.simulated.delete() }
    68 => fn is_deleted(buffer: Handle<Buffer>, is_deleted: Out<bool>) { is_deleted.set(buffer.simulated.is_deleted()) }

    59 => fn element(buffer: Handle<Buffer>, element: Out<c_int>) { element.set(buffer.element) }
    60 => fn dimensions(buffer: Handle<Buffer>, dims: Out<Lent<i64>>) { dims.set(buffer.dims[..].into()) }
    61 => fn unpadded_dimensions(buffer: Handle<Buffer>, dims: Out<Lent<i64>>) { dims.set(buffer.dims[..].into()) }
    62 => fn dynamic_dimensions(_buffer: Handle<Buffer>, dims: Out<Lent<usize>>) { dims.set(NO_DIMENSIONS.into()) }
    64 => fn size(buffer: Handle<Buffer>, bytes: Out<u64>) { bytes.set(buffer.simulated.ty().bytes()) }
    65 => fn device(buffer: Handle<Buffer>, device: Out<Address>) { device.set(buffer.device.address()) }
    66 => fn memory(buffer: Handle<Buffer>, memory: Out<Address>) { memory.set(buffer.device.address()) }
    71 => fn is_on_cpu(_buffer: Handle<Buffer>, is_on_cpu: Out<bool>) { is_on_cpu.set(false) }
    72 => fn ready_event(_buffer: Handle<Buffer>, ready: Out<Box<Event>>) { ready.set(Box::default()) }
    73 => fn address(buffer: Handle<Buffer>, address: Out<Address>) {
        address.set(Address::of(buffer.simulated.contents()?.as_ptr()))
    }
}
