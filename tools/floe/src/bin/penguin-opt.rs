//! `mlir-opt` with Floe's dialects, passes and pipelines.

fn main() -> std::process::ExitCode {
    floe::opt::penguin_main()
}
