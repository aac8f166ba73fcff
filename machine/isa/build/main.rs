//! Generates the Rust form of `Instructions.td`.

mod enums;
mod instructions;
mod records;

use std::{env, fs, path::PathBuf};

use anyhow::Result;

fn main() -> Result<()> {
    println!("cargo::rerun-if-changed=Instructions.td");
    println!("cargo::rerun-if-changed=Schema.td");
    let (enums, instructions) = records::read(&env::var("CARGO_MANIFEST_DIR")?)?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("enums.rs"), enums::generate(&enums))?;
    fs::write(out.join("instructions.rs"), instructions::generate(&instructions, &enums))?;
    Ok(())
}

/// Joins the text that `each` makes of every item.
fn concat<T>(items: impl IntoIterator<Item = T>, each: impl FnMut(T) -> String) -> String {
    items.into_iter().map(each).collect()
}

fn camel_case(name: &str) -> String {
    concat(name.split('_'), |word| word[..1].to_uppercase() + &word[1..])
}
