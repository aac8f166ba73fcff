//! MLIR's language server with Floe's dialects and their verifiers.

fn main() -> std::process::ExitCode {
    floe::opt::language_server_main()
}
