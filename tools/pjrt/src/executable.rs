//! A compiled program on the devices that the host has assigned to it, and its runs.

use std::collections::HashSet;
use std::sync::{Arc, PoisonError, RwLock};

use floe_compile::{Slot, tensors::types_of};
use floe_executable::Tensor;
use floe_isa::DeviceCount;
use floe_runtime::{Argument, Finished, Host, Launch, Loaded, Program};
use floe_tensors::TensorType;
use prost::Message;

use crate::abi::Address;
use crate::client::{Buffer, Client, Device};
use crate::compile::{Compiled, Request};
use crate::error::{Error, Result};
use crate::floats::DefaultFloats;
use crate::frontend;
use crate::transfer::{self, RowMajor};

/// The parts of XLA's `CompileOptionsProto` that say where a program runs.
#[derive(Message)]
struct CompileOptions {
    #[prost(message, tag = 3)]
    build: Option<BuildOptions>,
}

#[derive(Message)]
struct BuildOptions {
    #[prost(int64, tag = 4)]
    replicas: i64,
    #[prost(int64, tag = 5)]
    partitions: i64,
    #[prost(message, tag = 9)]
    assignment: Option<Assignment>,
}

#[derive(Message)]
struct Assignment {
    #[prost(int32, tag = 1)]
    replicas: i32,
    #[prost(int32, tag = 2)]
    partitions: i32,
    #[prost(message, repeated, tag = 3)]
    by_partition: Vec<Replicas>,
}

#[derive(Message)]
struct Replicas {
    #[prost(int64, repeated, tag = 1)]
    devices: Vec<i64>,
}

/// What the host may ask about a program, wherever that runs.
pub struct Executable {
    pub compiled: Arc<Compiled>,
    pub replicas: usize,
    pub partitions: usize,
    /// Of each result, tokens included.
    pub elements: Vec<i32>,
    pub ranks: Vec<usize>,
    /// Those of all results, one after another.
    pub dims: Vec<i64>,
    pub argument_layouts: Box<[Box<RowMajor>]>,
    pub result_layouts: Box<[Box<RowMajor>]>,
    /// Empty unless the program was partitioned.
    pub argument_shardings: Protos,
    pub result_shardings: Protos,
}

/// Where some serialised messages lie, which something else keeps alive.
#[derive(Default)]
pub struct Protos {
    pub addresses: Vec<Address>,
    pub lengths: Vec<usize>,
}

impl Protos {
    fn of(protos: &[Vec<u8>]) -> Self {
        let (addresses, lengths) = protos.iter().map(|proto| (Address::of(proto.as_ptr()), proto.len())).unzip();
        Self { addresses, lengths }
    }
}

impl Executable {
    fn new(compiled: Arc<Compiled>, assignment: &Assignment) -> Self {
        let (executable, convention) = (compiled.program.executable(), &compiled.convention);
        let types_in = |slots, tensors| -> Vec<_> {
            with_tokens(slots, types_of(tensors)).map(|ty| ty.unwrap_or_else(transfer::token)).collect()
        };
        let types = types_in(&convention.results, &executable.outputs);
        let layouts = |types: &[TensorType]| types.iter().map(|ty| RowMajor::new(ty.stored_shape().len())).collect();
        let partitioned = compiled.partitioned.as_ref();
        Self {
            argument_shardings: partitioned.map(|it| Protos::of(&it.arguments)).unwrap_or_default(),
            result_shardings: partitioned.map(|it| Protos::of(&it.results)).unwrap_or_default(),
            replicas: assignment.replicas as usize,
            partitions: assignment.partitions as usize,
            elements: types.iter().map(transfer::element_code).collect(),
            ranks: types.iter().map(|ty| ty.stored_shape().len()).collect(),
            dims: types.iter().flat_map(|ty| ty.stored_shape()).map(|&extent| extent as i64).collect(),
            argument_layouts: layouts(&types_in(&convention.arguments, &executable.inputs)),
            result_layouts: layouts(&types),
            compiled,
        }
    }
}

/// The bytes of HBM that a run needs, by their use.
#[repr(C)]
pub struct Footprint {
    /// What stays loaded, which here is the constants.
    code: u64,
    arguments: u64,
    results: u64,
    /// What is both of those.
    aliased: u64,
    temporary: u64,
    on_the_host: [u64; 5],
    peak: u64,
    total: u64,
}

impl Footprint {
    pub fn of(program: &Program) -> Self {
        let (executable, code) = (program.executable(), program.constant_bytes());
        let [arguments, results] =
            [&executable.inputs, &executable.outputs].map(|all| all.iter().map(Tensor::bytes).sum::<u64>());
        let inputs: HashSet<u64> = executable.inputs.iter().map(|input| input.address).collect();
        let aliased: u64 =
            executable.outputs.iter().filter(|output| inputs.contains(&output.address)).map(Tensor::bytes).sum();
        let total = executable.hbm_bytes;
        let temporary = (total + aliased).saturating_sub(code + arguments + results);
        Self { code, arguments, results, aliased, temporary, on_the_host: [0; 5], peak: total, total }
    }
}

/// Each of `tensors` in its slot, and `None` for each token.
fn with_tokens<T>(slots: &[Slot], tensors: Vec<T>) -> impl Iterator<Item = Option<T>> {
    let mut tensors = tensors.into_iter();
    slots.iter().map(move |&slot| if slot == Slot::Token { None } else { tensors.next() })
}

pub struct LoadedExecutable {
    pub executable: Arc<Executable>,
    /// Serialised.
    pub assignment: Vec<u8>,
    /// For each of its devices: the address, and the replica and the partition.
    pub addresses: Vec<Address>,
    pub logical_ids: Vec<[i32; 2]>,
    /// `None` once the host has deleted it.
    resident: RwLock<Option<Arc<Resident>>>,
    instruction_limit: u64,
}

struct Resident {
    /// Replica by replica, as the program numbers them.
    devices: Vec<Arc<Device>>,
    loaded: Loaded,
    host: Option<Box<dyn Host + Send>>,
}

impl LoadedExecutable {
    pub fn new(client: &Client, artifact: &[u8], options: &[u8]) -> Result<Self> {
        let _floats = DefaultFloats::enter();
        let assignment = assignment(options)?;
        let (mut devices, mut logical_ids) = (Vec::new(), Vec::new());
        for replica in 0..assignment.replicas {
            for (partition, replicas) in (0..).zip(&assignment.by_partition) {
                devices.push(client.device(replicas.devices[replica as usize])?.clone());
                logical_ids.push([replica, partition]);
            }
        }
        let compiled = client.compilations.get(Request {
            artifact: artifact.into(),
            devices: DeviceCount::new(devices.len()).map_err(Error::invalid)?,
            partitioning: (assignment.partitions > 1).then(|| options.to_vec()),
        })?;
        let loaded =
            compiled.program.load_on(&Vec::from_iter(devices.iter().map(|device| device.simulated.clone())))?;
        let functions: Vec<u64> = compiled.program.executable().host_functions().collect();
        let host = if functions.is_empty() { None } else { Some(frontend().host(functions)?) };
        Ok(Self {
            executable: Executable::new(compiled, &assignment).into(),
            assignment: assignment.encode_to_vec(),
            addresses: devices.iter().map(|device| device.address()).collect(),
            logical_ids,
            resident: Some(Arc::new(Resident { devices, loaded, host })).into(),
            instruction_limit: client.instruction_limit,
        })
    }

    pub fn delete(&self) {
        self.resident.write().unwrap_or_else(PoisonError::into_inner).take();
    }

    pub fn is_deleted(&self) -> bool {
        self.resident().is_err()
    }

    fn resident(&self) -> Result<Arc<Resident>> {
        let resident = self.resident.read().unwrap_or_else(PoisonError::into_inner).clone();
        resident.ok_or_else(|| Error::invalid("the executable has been deleted".into()))
    }

    /// Takes the arguments of each device, and gives the results of each. Those at the positions `kept` are not donated.
    pub fn execute<'b>(&self, arguments: &[Vec<&'b Buffer>], kept: &[i64]) -> Result<Vec<Vec<Buffer>>> {
        let _floats = DefaultFloats::enter();
        let (resident, Compiled { program, convention, .. }) = (self.resident()?, &*self.executable.compiled);
        let (devices, count) = (resident.devices.len(), convention.arguments.len());
        if arguments.len() != devices || arguments.iter().any(|buffers| buffers.len() != count) {
            return Err(Error::invalid(format!(
                "`{}` takes {count} arguments on each of {devices} devices",
                program.name()
            )));
        }
        let launch = Launch {
            instruction_limit: self.instruction_limit,
            random_key: if program.executable().random_key.is_some() { frontend().random_key()? } else { 0 },
            host: resident.host.as_deref().map(|host| host as &dyn Host),
            ..Launch::default()
        };
        let given = |buffers: &Vec<&'b Buffer>| {
            let slots = (0..).zip(buffers).zip(&convention.arguments);
            Vec::from_iter(slots.filter_map(|((position, &buffer), slot)| match slot {
                Slot::Token => None,
                Slot::Donated if !kept.contains(&position) => Some(Argument::Donated(&buffer.simulated)),
                Slot::Donated | Slot::Tensor => Some(Argument::Kept(&buffer.simulated)),
            }))
        };
        let finished = resident.loaded.run_each(arguments.iter().map(given).collect(), launch)?;
        frontend().ran(program, finished[0].latency_ns);
        let results = |(device, finished): (&Arc<Device>, Finished)| {
            let token = || floe_runtime::Buffer::new(&device.simulated, transfer::token(), || Ok(Vec::new()));
            let results = with_tokens(&convention.results, finished.outputs);
            results.map(|result| Ok(device.adopt(result.map_or_else(token, Ok)?))).collect()
        };
        resident.devices.iter().zip(finished).map(results).collect()
    }
}

/// The devices that the options ask for, or else the first few.
fn assignment(options: &[u8]) -> Result<Assignment> {
    let malformed = |fault: String| Error::invalid(format!("the compile options are malformed: {fault}"));
    let options = CompileOptions::decode(options).map_err(|error| malformed(error.to_string()))?;
    let BuildOptions { replicas, partitions, assignment } = options.build.unwrap_or_default();
    let (replicas, partitions) = (replicas.max(1), partitions.max(1));
    DeviceCount::new(replicas.saturating_mul(partitions)).map_err(malformed)?;
    let of = |partition| Replicas { devices: (0..replicas).map(|replica| replica * partitions + partition).collect() };
    let first = || Assignment {
        replicas: replicas as i32,
        partitions: partitions as i32,
        by_partition: (0..partitions).map(of).collect(),
    };
    let assignment = assignment.unwrap_or_else(first);
    let is_whole = assignment.by_partition.len() == assignment.partitions as usize
        && assignment.by_partition.iter().all(|own| own.devices.len() == assignment.replicas as usize);
    if is_whole { Ok(assignment) } else { Err(malformed("their devices do not fill their grid".into())) }
}
