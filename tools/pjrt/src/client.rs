//! The client, its devices and their buffers, and the environment variables that set it up.

use std::env::{self, VarError};
use std::num::{NonZeroU16, NonZeroU64};
use std::str::FromStr;
use std::sync::{Arc, Weak};

use floe_isa::Target;
use floe_planes::{Flags, Inherited};
use floe_runtime::Launch;

use crate::abi::{Address, Notes};
use crate::compile::Compilations;
use crate::error::{Error, Result};
use crate::frontend;
use crate::transfer::element_code;

pub struct Client {
    pub devices: Vec<Arc<Device>>,
    /// Those of the devices, which are those of their memories too.
    pub addresses: Vec<Address>,
    pub compilations: Compilations,
    pub instruction_limit: u64,
}

impl Client {
    pub fn from_environment() -> Result<Self> {
        let in_flags = |fault: String| Error::invalid(format!("FLOE_FLAGS: {fault}"));
        let words = shlex::split(&variable("FLOE_FLAGS")?.unwrap_or_default());
        let flags =
            Flags::from_words(words.ok_or_else(|| in_flags("a quote is not closed".into()))?).map_err(in_flags)?;
        let resolution = flags.resolve(Inherited::default()).map_err(|fault| in_flags(fault.to_string()))?;
        resolution.remarks.iter().for_each(|remark| frontend().warn(&format!("FLOE_FLAGS: {remark}")));

        let count = number::<NonZeroU16>("FLOE_DEVICES", "from 1 to 65535")?.map_or(1, NonZeroU16::get);
        let devices: Vec<_> = (0..count.into()).map(|id| Device::new(id, resolution.plan.target)).collect();
        let limit = number::<NonZeroU64>("FLOE_MAX_INSTRUCTIONS", "above 0")?;
        Ok(Self {
            addresses: devices.iter().map(|device| device.address()).collect(),
            devices,
            compilations: Compilations::new(flags),
            instruction_limit: limit.map_or(Launch::default().instruction_limit, NonZeroU64::get),
        })
    }

    pub fn device(&self, id: i64) -> Result<&Arc<Device>> {
        let found = usize::try_from(id).ok().and_then(|id| self.devices.get(id));
        found.ok_or_else(|| Error::invalid(format!("there is no device {id}: FLOE_DEVICES is {}", self.devices.len())))
    }
}

/// An empty one counts as not set.
fn variable(name: &str) -> Result<Option<String>> {
    match env::var(name) {
        Ok(value) if !value.trim().is_empty() => Ok(Some(value)),
        Ok(_) | Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => Err(Error::invalid(format!("{name} is not UTF-8"))),
    }
}

fn number<T: FromStr>(name: &str, range: &str) -> Result<Option<T>> {
    let Some(text) = variable(name)? else { return Ok(None) };
    text.trim()
        .parse()
        .map(Some)
        .map_err(|_| Error::invalid(format!("{name} is `{text}`, but must be a whole number {range}")))
}

/// To the host, this one object is a device, its description, and its only memory.
#[repr(C)]
pub struct Device {
    notes: Notes,
    this: Weak<Self>,
    /// A list of itself.
    pub alone: [Address; 1],
    pub simulated: floe_runtime::Device,
    pub kind: String,
    pub name: String,
    pub short_name: String,
    pub memory_name: String,
}

impl Device {
    pub const MEMORY_KIND: &str = "device";

    fn new(id: usize, target: &'static Target) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            notes: Notes::default(),
            this: this.clone(),
            alone: [Address::of(this.as_ptr())],
            simulated: floe_runtime::Device::new(id, target),
            kind: format!("simulated {}", target.name),
            name: format!("FloeDevice(id={id})"),
            short_name: format!("floe:{id}"),
            memory_name: format!("FloeHbm(id={id})"),
        })
    }

    pub fn address(&self) -> Address {
        self.alone[0]
    }

    pub fn id(&self) -> i32 {
        self.simulated.id() as i32
    }

    /// Wraps a buffer that is on this device.
    pub fn adopt(&self, simulated: floe_runtime::Buffer) -> Buffer {
        let device = self.this.upgrade().expect("a device is only ever made in an `Arc`");
        let dims = simulated.ty().stored_shape().iter().map(|&extent| extent as i64).collect();
        Buffer { device, element: element_code(simulated.ty()), dims, simulated }
    }
}

pub struct Buffer {
    pub device: Arc<Device>,
    pub element: i32,
    pub dims: Vec<i64>,
    pub simulated: floe_runtime::Buffer,
}

impl Buffer {
    pub fn copy_to(&self, device: &Device) -> Result<Self> {
        Ok(device.adopt(self.simulated.copy_to(&device.simulated)?))
    }
}
