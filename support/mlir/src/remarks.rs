//! Whether passes explain their decisions. Making a remark takes time, so a pass asks first.

use std::{
    collections::BTreeSet,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::Context;

struct Listeners {
    /// Upstream's opt tool makes its own contexts, so it can only ask for all of them.
    every_context: bool,
    /// By address, since the context is all that MLIR hands to a pass.
    contexts: BTreeSet<usize>,
}

fn listeners() -> MutexGuard<'static, Listeners> {
    static LISTENERS: Mutex<Listeners> = Mutex::new(Listeners { every_context: false, contexts: BTreeSet::new() });
    LISTENERS.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn want_remarks_everywhere() {
    listeners().every_context = true;
}

impl Context<'_> {
    pub fn wants_remarks(self) -> bool {
        let listeners = listeners();
        listeners.every_context || listeners.contexts.contains(&self.address())
    }

    pub fn set_wants_remarks(self, wanted: bool) {
        let contexts = &mut listeners().contexts;
        if wanted {
            contexts.insert(self.address());
        } else {
            contexts.remove(&self.address());
        }
    }
}
