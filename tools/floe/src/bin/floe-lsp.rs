//! MLIR's language server with Floe's dialects and their verifiers.

fn main() -> std::process::ExitCode {
    floe::opt::print_version_if_asked("floe-lsp", &Vec::from_iter(std::env::args_os()));
    floe::registry::registry().language_server_main()
}
