//! The calls on a client.

use std::ffi::c_int;

use crate::abi::{Address, Handle, Lent, List, Out, Owned, Program, Text, calls};
use crate::client::Client;
use crate::error::{Code, Error};
use crate::executable::LoadedExecutable;

calls! {
    10 => fn create(_options: [usize; 2], _key_value_store: [usize; 4], client: Out<Box<Client>>) {
        client.set(Client::from_environment()?.into())
    }
    11 => fn destroy(client: Owned<Client>) { client.destroy() }
    12 => fn platform_name(_client: Handle<Client>, name: Out<Text>) { name.set("floe".into()) }
    13 => fn process_index(_client: Handle<Client>, index: Out<c_int>) { index.set(0) }
    14 => fn platform_version(_client: Handle<Client>, version: Out<Text>) {
        version.set(concat!("Floe ", env!("CARGO_PKG_VERSION"), ", simulated").into())
    }

    15 => fn devices(client: Handle<Client>, all: Out<Lent<Address>>) { all.set(client.addresses[..].into()) }
    16 => fn addressable_devices(client: Handle<Client>, all: Out<Lent<Address>>) { all.set(client.addresses[..].into()) }
    19 => fn memories(client: Handle<Client>, all: Out<Lent<Address>>) { all.set(client.addresses[..].into()) }
    17 => fn device_by_id(client: Handle<Client>, id: c_int, device: Out<Address>) {
        device.set(client.device((*id).into())?.address())
    }
    18 => fn device_by_hardware_id(client: Handle<Client>, id: c_int, device: Out<Address>) {
        device.set(client.device((*id).into())?.address())
    }

    20 => fn compile(
        client: Handle<Client>,
        program: Handle<Program>,
        options: List<u8>,
        loaded: Out<Box<LoadedExecutable>>,
    ) {
        if *program.format != *b"mlir" {
            let format = program.format.escape_ascii();
            return Err(Error::new(Code::Unimplemented, format!("the program's format is `{format}`, and not `mlir`")));
        }
        loaded.set(LoadedExecutable::new(client, &program.code, options)?.into())
    }
}
