//! MLIR's language server with Floe's dialects and their verifiers.

fn main() -> std::process::ExitCode {
    floe::language_server_main()
}
