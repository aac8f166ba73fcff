//! Lets another thread stop the work in a context: no further pass starts, and a long pass may give up.

use std::{
    collections::BTreeMap,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
};

use crate::{Context, Error, Result};

/// A flag that its clones share. Once set, it stays set.
#[derive(Clone, Default)]
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Fails if it is set.
    pub fn check(&self) -> Result<()> {
        if self.is_set() { Err(Error::unlocated("interrupted")) } else { Ok(()) }
    }

    /// For code that knows nothing of MLIR.
    pub fn flag(&self) -> &AtomicBool {
        &self.0
    }
}

/// By the address of the context, since that is all that MLIR hands to a pass.
fn watched() -> MutexGuard<'static, BTreeMap<usize, Interrupt>> {
    static WATCHED: Mutex<BTreeMap<usize, Interrupt>> = Mutex::new(BTreeMap::new());
    WATCHED.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Context<'_> {
    /// The one that this context watches, or else one that is never set.
    pub fn interrupt(self) -> Interrupt {
        watched().get(&self.address()).cloned().unwrap_or_default()
    }

    pub fn watch(self, interrupt: Interrupt) {
        watched().insert(self.address(), interrupt);
    }

    pub(crate) fn stop_watching(self) {
        watched().remove(&self.address());
    }

    pub(crate) fn address(self) -> usize {
        self.raw().ptr.addr()
    }
}
