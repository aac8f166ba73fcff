//! What the targets share.

mod commands;
mod entry;
mod tokens;

use std::cell::RefCell;

pub use commands::exercise;
use floe_compile::Compiler;
use floe_mlir::{Result, Verification};
use floe_source::Source;
pub use tokens::replace_token;

/// A context is slow to make, and never frees a type or an attribute.
const READS_PER_COMPILER: usize = 2000;

thread_local! {
    static COMPILER: RefCell<(Compiler, usize)> = RefCell::new((Compiler::new(Verification::None), 0));
}

/// Reads a model as `floe compile` does. If it is accepted, its text must be accepted too, and print the same.
pub fn read_and_print_twice(bytes: &[u8]) {
    COMPILER.with_borrow_mut(|(compiler, reads)| {
        *reads += 1;
        if reads.is_multiple_of(READS_PER_COMPILER) {
            *compiler = Compiler::new(Verification::None);
        }
        match reprint(compiler, bytes) {
            Ok(text) => match reprint(compiler, text.as_bytes()) {
                // A context renames a resource whose name it has seen before.
                Ok(_) if text.contains("dense_resource") => {}
                Ok(again) => assert!(text == again, "this:\n{text}\nprints as this:\n{again}"),
                Err(error) => panic!("this is printed, and then refused with `{error}`:\n{text}"),
            },
            // A verifier's panic is caught, and comes back as an error.
            Err(error) => assert!(!error.has_internal(), "{error:?}"),
        }
    });
}

fn reprint(compiler: &Compiler, bytes: &[u8]) -> Result<String> {
    let source = Source::new("model", bytes.to_vec());
    compiler.read(&source).map(|model| model.to_text())
}
