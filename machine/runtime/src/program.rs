//! Programs, and their runs on devices.

use std::borrow::Cow;
use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use anyhow::{Result, ensure};
use floe_executable::{Executable, Tensor};
use floe_profile::units::counted;
use floe_simulator::{Checked, Host, Inputs, Run, Simulator, deal, stack};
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

    /// Puts its constants in the HBM of `device`, if it is a program for one.
    pub fn load(self: &Arc<Self>, device: &Device) -> Result<Loaded> {
        self.load_on(std::slice::from_ref(device))
    }

    /// The same for each of `devices`, which it knows by their positions.
    pub fn load_on(self: &Arc<Self>, devices: &[Device]) -> Result<Loaded> {
        let (name, wanted, given) = (&self.name, self.executable().devices.get(), devices.len());
        ensure!(wanted == given, "`{name}` is compiled for {}, not for {given}", counted(wanted as u64, "device"));
        let lease = |device: &Device| {
            let (own, theirs) = (self.checked.target().name, device.target().name);
            ensure!(own == theirs, "`{name}` is compiled for {own}, but device {} is of {theirs}", device.id());
            Ok(device.lease(self.constant_bytes(), format!("the constants of `{name}`"))?)
        };
        let constants = devices.iter().map(lease).collect::<Result<_>>()?;
        Ok(Loaded { program: self.clone(), devices: devices.to_vec(), _constants: constants })
    }

    /// Loads it on new devices of its own target.
    pub fn load_alone(self: &Arc<Self>) -> Result<Loaded> {
        let devices = (0..self.executable().devices.get()).map(|id| Device::new(id, self.checked.target()));
        self.load_on(&Vec::from_iter(devices))
    }
}

/// A program on its devices. Several threads may run it at once.
pub struct Loaded {
    program: Arc<Program>,
    devices: Vec<Device>,
    _constants: Vec<Lease>,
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
    /// Simulated, without the launch: that of the slowest device.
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

impl Held<'_> {
    fn lend(&mut self) -> Cow<'_, [u8]> {
        match self {
            Self::Shared(contents) => Cow::Borrowed(&***contents),
            Self::Loose(data) => std::mem::take(data),
        }
    }
}

impl Loaded {
    pub fn program(&self) -> &Arc<Program> {
        &self.program
    }

    /// Runs a program for one device.
    pub fn run(&self, arguments: Vec<Argument>, launch: Launch) -> Result<Finished> {
        Ok(self.run_each(vec![arguments], launch)?.remove(0))
    }

    /// Runs on bytes of the host, in which each tensor holds those of all devices one after another.
    pub fn run_stacked(&self, inputs: Inputs, launch: Launch) -> Result<Run> {
        let arguments = deal(inputs, self.program.executable())?.into_iter();
        let finished =
            self.run_each(arguments.map(|own| own.into_iter().map(Argument::Host).collect()).collect(), launch)?;
        let latency_ns = finished[0].latency_ns;
        Ok(Run { outputs: stack(finished.into_iter().map(Finished::into_bytes).collect::<Result<_>>()?)?, latency_ns })
    }

    /// Takes the arguments of each device, and gives what each has made.
    ///
    /// A run that is refused leaves its donated buffers as they were.
    pub fn run_each(&self, arguments: Vec<Vec<Argument>>, launch: Launch) -> Result<Vec<Finished>> {
        let (name, count) = (&self.program.name, self.devices.len());
        ensure!(arguments.len() == count, "`{name}` runs on {count} devices, not on {}", arguments.len());
        let (mut shared, mut leases) = (Vec::new(), Vec::new());
        for (device, own) in self.devices.iter().zip(&arguments) {
            shared.push(self.check(device, own)?);
            leases.push(vec![device.lease(self.workspace(own), format!("a run of `{name}`"))?]);
        }
        let mut held: Vec<Vec<Held>> = Vec::new();
        for ((own, shared), leases) in arguments.into_iter().zip(shared).zip(&mut leases) {
            held.push(own.into_iter().zip(shared).map(|(argument, shared)| hold(argument, shared, leases)).collect());
        }
        let inputs = held.iter_mut().map(|own| own.iter_mut().map(Held::lend).collect());
        let runs = self.simulator(launch).run_on(inputs.collect())?;

        let latency_ns = runs.iter().map(|run| run.latency_ns).fold(0.0, f64::max);
        let finish = |((device, leases), run): ((&Device, Vec<Lease>), Run)| Finished {
            outputs: self.buffers(device, leases, run.outputs),
            latency_ns,
        };
        Ok(self.devices.iter().zip(leases).zip(runs).map(finish).collect())
    }

    /// Makes buffers of a run's `outputs`, in the HBM that it held.
    fn buffers(&self, device: &Device, leases: Vec<Lease>, outputs: Vec<Vec<u8>>) -> Vec<Buffer> {
        let types: Vec<TensorType> = self.program.executable().outputs.iter().map(type_of).collect();
        let wanted = types.iter().map(|ty| (ty.bytes(), format!("{ty} from `{}`", self.program.name))).collect();
        let contents = outputs.into_iter().zip(Lease::exchange(device, leases, wanted));
        let buffer = |(ty, (data, lease))| Buffer::holding(device, ty, Contents { data, lease });
        types.into_iter().zip(contents).map(buffer).collect()
    }

    /// The contents of each argument that is a buffer, once all are what the program takes.
    fn check(&self, device: &Device, arguments: &[Argument]) -> Result<Vec<Option<Arc<Contents>>>> {
        let (inputs, id) = (&self.program.executable().inputs, device.id());
        ensure!(arguments.len() == inputs.len(), "the program takes {} inputs, not {}", inputs.len(), arguments.len());
        let check = |(argument, input): (&Argument, &Tensor)| {
            let (Argument::Kept(buffer) | Argument::Donated(buffer)) = argument else { return Ok(None) };
            let (name, wanted, home) = (&input.name, type_of(input), buffer.device());
            ensure!(*buffer.ty() == wanted, "`{name}` must be {wanted}, but is {}", buffer.ty());
            ensure!(home == device, "`{name}` is on device {}, but the program is on device {id}", home.id());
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
