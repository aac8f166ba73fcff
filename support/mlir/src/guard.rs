//! Keeps panics from unwinding into C++, which would abort the process.

use std::{
    cell::Cell,
    env,
    panic::{self, AssertUnwindSafe},
    sync::Once,
};

use crate::{Error, Op, Result};

thread_local! {
    static CATCHING: Cell<bool> = const { Cell::new(false) };
    /// Where in Floe's source this thread last panicked. Only the panic hook is told.
    static ORIGIN: Cell<Option<String>> = const { Cell::new(None) };
}

/// Runs `body`, and turns a panic into an internal error that names `activity`.
pub fn catch_panic<T>(activity: &str, body: impl FnOnce() -> Result<T>) -> Result<T> {
    install_hook();
    let outer = CATCHING.replace(true);
    let outcome = panic::catch_unwind(AssertUnwindSafe(body));
    CATCHING.set(outer);
    outcome.unwrap_or_else(|payload| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let message = text.or_else(|| payload.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        let origin = ORIGIN.take().map(|origin| format!(", at {origin}")).unwrap_or_default();
        let error = Error::unlocated(format!("internal error in `{activity}`: {message}"));
        Err(error.internal().note(format!("this is a bug in Floe{origin}")))
    })
}

/// Runs `body` for a caller in C++: an error or a panic is reported to MLIR, at `op` unless it has its own place.
pub(crate) fn report_failure<T>(activity: &str, op: Op<'_>, body: impl FnOnce() -> Result<T>) -> Option<T> {
    catch_panic(activity, body).map_err(|error| error.or_at(op.location()).report(op.context())).ok()
}

fn install_hook() {
    static ONCE: Once = Once::new();
    ONCE.call_once(|| {
        let default = panic::take_hook();
        panic::set_hook(Box::new(move |info| {
            ORIGIN.set(info.location().map(ToString::to_string));
            if !CATCHING.get() || env::var_os("RUST_BACKTRACE").is_some() {
                default(info);
            }
        }));
    });
}
