//! `mlir-opt` with Floe's dialects, passes and pipelines, and the options of plane 4.

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    floe::walrus_main(std::env::args_os().collect()).into()
}
