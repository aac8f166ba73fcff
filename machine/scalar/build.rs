//! Links the parts of LLVM that the JIT needs.
//!
//! inkwell is told to link nothing, so that a tool holds one LLVM: the static one that mlir-sys links. Naming the
//! same archives here lets the simulator link without MLIR.

use std::path::PathBuf;
use std::process::Command;

const PREFIX: &str = "MLIR_SYS_220_PREFIX";

fn main() {
    println!("cargo::rerun-if-env-changed={PREFIX}");
    println!("cargo::rustc-link-search={}", llvm_config(&["--libdir"]).trim());
    let libraries = llvm_config(&["--libs", "--system-libs", "mcjit", "native", "passes"]);
    for library in libraries.split_whitespace() {
        match library.strip_prefix("-l") {
            Some(name) => println!("cargo::rustc-link-lib={name}"),
            None => println!("cargo::rustc-link-lib=dylib:+verbatim={}", library.rsplit('/').next().unwrap_or(library)),
        }
    }
    println!("cargo::rustc-link-lib=stdc++");
}

fn llvm_config(arguments: &[&str]) -> String {
    let tool =
        std::env::var_os(PREFIX).map_or("llvm-config".into(), |root| PathBuf::from(root).join("bin/llvm-config"));
    match Command::new(&tool).arg("--link-static").args(arguments).output() {
        Ok(output) if output.status.success() => String::from_utf8_lossy(&output.stdout).into_owned(),
        Ok(output) => panic!("{} failed: {}", tool.display(), String::from_utf8_lossy(&output.stderr)),
        Err(error) => panic!("cannot run {}: {error}; install llvm-22-dev, or set {PREFIX}", tool.display()),
    }
}
