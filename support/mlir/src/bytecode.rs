//! Turns MLIR's bytecode into text.
//!
//! Upstream's reader trusts its file: one changed bit can make it crash, spin or take all memory. So it runs in a copy
//! of the process, and only text comes back.

use crate::{
    Allowance, Error, OwnedContext, Registry, Result,
    glue::{collect_bytes, ffi, floePrintBytecode, string_ref},
    isolate::isolated,
};

/// The generic form of the file `name`, with its locations. Nothing has been verified.
pub fn bytecode_to_text(registry: &Registry, bytecode: &[u8], name: &str, allowance: Allowance) -> Result<Vec<u8>> {
    let context = OwnedContext::new(registry);
    context.use_one_thread();
    // Whether an unknown op is a fault is for the reader of the text to say.
    context.melior().set_allow_unregistered_dialects(true);
    // The answer is the text or a complaint, and then a byte that says which.
    let print = || {
        let (raw, mut succeeded) = (context.context().raw(), false);
        let mut answer = collect_bytes(|write, data| {
            succeeded = ffi!(floePrintBytecode(raw, string_ref(bytecode), string_ref(name), write, data));
        });
        if !succeeded {
            answer = context.take_errors().into_iter().next().map_or(Vec::new(), |error| error.message.into());
        }
        answer.push(succeeded.into());
        answer
    };
    let answer = isolated(allowance, print)
        .map_err(|error| Error::unlocated(format!("cannot start a process to read the bytecode: {error}")))?;
    let mut answer = answer.unwrap_or_default();
    if answer.pop() == Some(1) {
        return Ok(answer);
    }
    let complaint = String::from_utf8_lossy(&answer).replace(char::is_control, " ");
    let error = Error::unlocated("the bytecode is damaged, or is not for Floe's dialects");
    let error = match complaint.as_str() {
        "" => error.note("MLIR's reader gave up, crashed, or went past its limit on time or memory"),
        _ => error.note(format!("{complaint:.300}")),
    };
    Err(error.help("export the model again, as text"))
}
