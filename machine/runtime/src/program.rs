//! Programs, and their runs on a device.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use anyhow::{Result, ensure};
use floe_executable::{Executable, Tensor};
use floe_simulator::{Checked, Host, Run, Simulator};
use floe_tensors::TensorType;

use crate::buffer::{Buffer, Contents};
use crate::device::{Device, Lease};

/// An executable that its target can run. It belongs to no device.
pub struct Program {
    name: String,
    checked: Checked,
}

impl Program {
    pub fn new(name: String, executable: Arc<Executable>) -> Result<Arc<Self>> {
        Ok(Arc::new(Self { name, checked: Checked::new(executable)? }))
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn executable(&self) -> &Arc<Executable> {
        self.checked.executable()
    }

    pub fn simulator(&self) -> Simulator<'_> {
        self.checked.simulator()
    }

    pub fn constant_bytes(&self) -> u64 {
        self.executable().constants.iter().map(|constant| constant.data.len() as u64).sum()
    }

    /// What a launch and its teardown add to each run's latency.
    pub fn launch_ns(&self) -> f64 {
        self.checked.target().timing.launch_ns
    }

    /// Puts its constants in the HBM of `device`.
    pub fn load(self: &Arc<Self>, device: &Device) -> Result<Loaded> {
        let (own, theirs) = (self.checked.target().name, device.target().name);
        ensure!(own == theirs, "`{}` is compiled for {own}, but device {} is of {theirs}", self.name, device.id());
        let constants = device.lease(self.constant_bytes(), format!("the constants of `{}`", self.name))?;
        Ok(Loaded { program: self.clone(), device: device.clone(), _constants: constants })
    }

    /// Loads it on a new device of its own target.
    pub fn load_alone(self: &Arc<Self>) -> Result<Loaded> {
        self.load(&Device::new(0, self.checked.target()))
    }
}

/// A program on a device. Several threads may run it at once.
pub struct Loaded {
    program: Arc<Program>,
    device: Device,
    _constants: Lease,
}

pub enum Argument<'a> {
    Kept(&'a Buffer),
    /// The run may overwrite it, and it is deleted once the run has started.
    Donated(&'a Buffer),
    /// Bytes on the host, which count as HBM only during the run. Borrowed ones are never changed.
    Host(Cow<'a, [u8]>),
}

/// What a run is given beside its arguments.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub instruction_limit: u64,
    pub random_key: u64,
    pub host: Option<&'a dyn Host>,
    /// Another thread may set it to stop the run.
    pub interrupt: Option<&'a AtomicBool>,
    /// Another thread may watch the number of executed instructions in it.
    pub counter: Option<&'a AtomicU64>,
}

impl Default for Launch<'_> {
    fn default() -> Self {
        let instruction_limit = Simulator::DEFAULT_INSTRUCTION_LIMIT;
        Self { instruction_limit, random_key: 0, host: None, interrupt: None, counter: None }
    }
}

pub struct Finished {
    pub outputs: Vec<Buffer>,
    /// Simulated, without the launch.
    pub latency_ns: f64,
}

impl Finished {
    /// Moves the outputs to the host.
    pub fn into_bytes(self) -> Result<Vec<Vec<u8>>> {
        self.outputs.into_iter().map(Buffer::into_bytes).collect()
    }
}

/// An argument's bytes, for the length of a run.
enum Held<'a> {
    Shared(Arc<Contents>),
    Loose(Cow<'a, [u8]>),
}

impl Loaded {
    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    /// A run that is refused leaves its donated buffers as they were.
    pub fn run(&self, arguments: Vec<Argument>, launch: Launch) -> Result<Finished> {
        let (name, executable) = (&self.program.name, self.program.executable());
        let shared = self.check(&arguments)?;
        let mut leases = vec![self.device.lease(self.workspace(&arguments), format!("a run of `{name}`"))?];
        let mut held: Vec<Held> =
            arguments.into_iter().zip(shared).map(|(argument, shared)| hold(argument, shared, &mut leases)).collect();
        let inputs = held.iter_mut().map(|held| match held {
            Held::Shared(contents) => Cow::Borrowed(&***contents),
            Held::Loose(data) => std::mem::take(data),
        });
        let Run { outputs, latency_ns } = self.simulator(launch).run_on(inputs.collect())?;

        let types: Vec<TensorType> = executable.outputs.iter().map(type_of).collect();
        let wanted = types.iter().map(|ty| (ty.bytes(), format!("{ty} from `{name}`"))).collect();
        let contents = outputs.into_iter().zip(Lease::exchange(&self.device, leases, wanted));
        let buffer = |(ty, (data, lease))| Buffer::holding(&self.device, ty, Contents { data, lease });
        Ok(Finished { outputs: types.into_iter().zip(contents).map(buffer).collect(), latency_ns })
    }

    /// The contents of each argument that is a buffer, once all are what the program takes.
    fn check(&self, arguments: &[Argument]) -> Result<Vec<Option<Arc<Contents>>>> {
        let (inputs, device) = (&self.program.executable().inputs, self.device.id());
        ensure!(arguments.len() == inputs.len(), "the program takes {} inputs, not {}", inputs.len(), arguments.len());
        let check = |(argument, input): (&Argument, &Tensor)| {
            let (Argument::Kept(buffer) | Argument::Donated(buffer)) = argument else { return Ok(None) };
            let (name, wanted, home) = (&input.name, type_of(input), buffer.device());
            ensure!(*buffer.ty() == wanted, "`{name}` must be {wanted}, but is {}", buffer.ty());
            ensure!(*home == self.device, "`{name}` is on device {}, but the program is on device {device}", home.id());
            Ok(Some(buffer.contents()?))
        };
        arguments.iter().zip(inputs).map(check).collect()
    }

    /// The HBM that a run needs beside what is on the device already.
    fn workspace(&self, arguments: &[Argument]) -> u64 {
        let executable = self.program.executable();
        let outputs: HashSet<u64> = executable.outputs.iter().map(|output| output.address).collect();
        let is_in_place = |(argument, input): &(&Argument, &Tensor)| match argument {
            // An output takes the place of a copy of it.
            Argument::Kept(_) => !outputs.contains(&input.address),
            Argument::Donated(_) => true,
            Argument::Host(_) => false,
        };
        let in_place = arguments.iter().zip(&executable.inputs).filter(is_in_place).map(|(_, input)| input.bytes());
        executable.hbm_bytes.saturating_sub(in_place.sum::<u64>() + self.program.constant_bytes())
    }

    fn simulator<'a>(&'a self, launch: Launch<'a>) -> Simulator<'a> {
        let mut simulator = self
            .program
            .simulator()
            .with_instruction_limit(launch.instruction_limit)
            .with_random_key(launch.random_key);
        simulator = launch.host.map_or(simulator, |host| simulator.with_host(host));
        simulator = launch.interrupt.map_or(simulator, |flag| simulator.with_interrupt(flag));
        launch.counter.map_or(simulator, |counter| simulator.with_counter(counter))
    }
}

/// A donated buffer gives the run its bytes and its lease, unless something else still reads it.
fn hold<'a>(argument: Argument<'a>, shared: Option<Arc<Contents>>, leases: &mut Vec<Lease>) -> Held<'a> {
    match (argument, shared) {
        (Argument::Host(data), _) => Held::Loose(data),
        (Argument::Kept(_), Some(contents)) => Held::Shared(contents),
        (Argument::Donated(buffer), Some(contents)) => {
            buffer.delete();
            Arc::try_unwrap(contents).map_or_else(Held::Shared, |Contents { data, lease }| {
                leases.push(lease);
                Held::Loose(data.into())
            })
        }
        (_, None) => unreachable!("the check has read every buffer"),
    }
}

fn type_of(tensor: &Tensor) -> TensorType {
    TensorType::new(tensor.element, tensor.shape.clone(), tensor.complex)
}
