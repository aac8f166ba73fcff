//! `mlir-opt` with Floe's dialects, passes and pipelines.

fn main() -> std::process::ExitCode {
    floe::registry::registry().opt_main("Floe's walrus optimiser\n")
}
