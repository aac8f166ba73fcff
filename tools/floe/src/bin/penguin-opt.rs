//! `mlir-opt` with Floe's dialects, passes and pipelines.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    floe::penguin_main(std::env::args_os().collect()).into()
}
