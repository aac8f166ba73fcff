//! The calls on an executable, and on one that is loaded.

use std::ffi::c_int;
use std::sync::Arc;

use crate::abi::{
    Address, Array, Event, ExecuteOptions, Form, Handle, Lent, Out, Owned, ProgramRoom, Release, Text, calls,
    release_nothing,
};
use crate::client::Buffer;
use crate::executable::{Footprint, LoadedExecutable};

/// The host owns each that it asks for.
pub type Executable = Arc<crate::executable::Executable>;

calls! {
    40 => fn destroy(executable: Owned<Executable>) { executable.destroy() }
    41 => fn name(executable: Handle<Executable>, name: Out<Text>) { name.set(executable.compiled.program.name().into()) }
    42 => fn replicas(executable: Handle<Executable>, count: Out<usize>) { count.set(executable.replicas) }
    43 => fn partitions(executable: Handle<Executable>, count: Out<usize>) { count.set(executable.partitions) }
    44 => fn outputs(executable: Handle<Executable>, count: Out<usize>) { count.set(executable.elements.len()) }
    /// Only its constants stay in HBM.
    45 => fn code_size(executable: Handle<Executable>, bytes: Out<u64>) {
        bytes.set(executable.compiled.program.constant_bytes())
    }
    90 => fn output_elements(executable: Handle<Executable>, elements: Out<Lent<c_int>>) {
        elements.set(executable.elements[..].into())
    }
    91 => fn output_dimensions(executable: Handle<Executable>, count: Out<usize>, dims: Out<Address>, ranks: Out<Address>) {
        count.set(executable.ranks.len());
        dims.set(Address::of(executable.dims.as_ptr()));
        ranks.set(Address::of(executable.ranks.as_ptr()))
    }
    96 => fn memory_statistics(executable: Handle<Executable>, footprint: Out<Footprint>) {
        footprint.set(Footprint::of(&executable.compiled.program))
    }
    /// The host shows this as HLO, which only the program that it sent can be, or that of one device.
    48 => fn optimized_program(executable: Handle<Executable>, program: Form<ProgramRoom>) {
        let own = executable.compiled.partitioned.as_ref().map(|partitioned| ("hlo_with_config", &partitioned.module[..]));
        let (format, code) = own.unwrap_or(("mlir", &executable.compiled.artifact));
        program.get().format.set(format.into());
        program.get().code.fill(code)?
    }

    50 => fn destroy_loaded(loaded: Owned<LoadedExecutable>) { loaded.destroy() }
    51 => fn executable(loaded: Handle<LoadedExecutable>, executable: Out<Box<Executable>>) {
        executable.set(loaded.executable.clone().into())
    }
    52 => fn devices(loaded: Handle<LoadedExecutable>, all: Out<Lent<Address>>) { all.set(loaded.addresses[..].into()) }
    130 => fn logical_ids(loaded: Handle<LoadedExecutable>, all: Out<Lent<[c_int; 2]>>) {
        all.set(loaded.logical_ids[..].into())
    }
    117 => fn assignment(loaded: Handle<LoadedExecutable>, bytes: Out<Text>, owner: Out<Address>, release: Out<Release>) {
        bytes.set(loaded.assignment[..].into());
        owner.set(Address::NULL);
        release.set(release_nothing)
    }
    53 => fn delete(loaded: Handle<LoadedExecutable>) { loaded.delete() }
    54 => fn is_deleted(loaded: Handle<LoadedExecutable>, is_deleted: Out<bool>) { is_deleted.set(loaded.is_deleted()) }

    55 => fn execute(
        loaded: Handle<LoadedExecutable>,
        options: Handle<ExecuteOptions>,
        arguments: Array<Array<Handle<Buffer>>>,
        devices: usize,
        count: usize,
        results: Array<Array<Box<Buffer>>>,
        done: Array<Box<Event>>,
    ) {
        // SAFETY: there is a list of `count` arguments for each device.
        let lists = unsafe { arguments.first(*devices).iter().map(|list| list.first(*count)) };
        let buffers: Vec<Vec<&Buffer>> = lists.map(|list| list.iter().map(|buffer| &**buffer).collect()).collect();
        let outputs = loaded.execute(&buffers, &options.kept)?;
        // SAFETY: for each device there is room for as many results as `outputs` has told, and for an event if any is wanted.
        unsafe {
            results.first(*devices).iter().zip(outputs).for_each(|(room, outputs)| room.fill(outputs.into_iter().map(Box::new)));
            if !done.is_null() {
                done.fill((0..*devices).map(|_| Box::default()));
            }
        }
    }
}
