//! A tensor in a device's HBM.

use std::ops::Deref;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{error, fmt};

use anyhow::{Result, ensure};
use floe_simulator::copy_of;
use floe_tensors::TensorType;

use crate::device::{Device, Lease};

/// Its bytes never change. It can be deleted or donated while another thread's run still reads them.
pub struct Buffer {
    device: Device,
    ty: TensorType,
    contents: Mutex<Option<Arc<Contents>>>,
}

/// The bytes of a buffer, which keep their HBM for as long as anything reads them.
pub struct Contents {
    pub(crate) data: Vec<u8>,
    pub(crate) lease: Lease,
}

impl Deref for Contents {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.data
    }
}

impl Buffer {
    /// Holds what `fill` gives, which is not asked for unless the device has room.
    pub fn new(device: &Device, ty: TensorType, fill: impl FnOnce() -> Result<Vec<u8>>) -> Result<Self> {
        let lease = device.lease(ty.bytes(), format!("{ty} from the host"))?;
        let data = fill()?;
        ensure!(data.len() as u64 == ty.bytes(), "{ty} takes {} bytes, not {}", ty.bytes(), data.len());
        Ok(Self::holding(device, ty, Contents { data, lease }))
    }

    pub(crate) fn holding(device: &Device, ty: TensorType, contents: Contents) -> Self {
        Self { device: device.clone(), ty, contents: Some(Arc::new(contents)).into() }
    }

    pub fn device(&self) -> &Device {
        &self.device
    }

    pub fn ty(&self) -> &TensorType {
        &self.ty
    }

    pub fn contents(&self) -> Result<Arc<Contents>, Deleted> {
        self.slot().clone().ok_or_else(|| Deleted(self.ty.clone()))
    }

    /// Moves its bytes to the host.
    pub fn into_bytes(self) -> Result<Vec<u8>> {
        let contents = self.contents()?;
        drop(self);
        Arc::try_unwrap(contents).map(|own| own.data).or_else(|shared| Ok(copy_of(&shared)?))
    }

    pub fn copy_to(&self, device: &Device) -> Result<Self> {
        let (contents, ty) = (self.contents()?, self.ty.clone());
        let lease = device.lease(ty.bytes(), format!("{ty} from device {}", self.device.id()))?;
        Ok(Self::holding(device, ty, Contents { data: copy_of(&contents)?, lease }))
    }

    pub fn delete(&self) {
        self.slot().take();
    }

    pub fn is_deleted(&self) -> bool {
        self.slot().is_none()
    }

    fn slot(&self) -> MutexGuard<'_, Option<Arc<Contents>>> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[derive(Debug)]
pub struct Deleted(TensorType);

impl fmt::Display for Deleted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the buffer of {} has been deleted or donated", self.0)
    }
}

impl error::Error for Deleted {}
