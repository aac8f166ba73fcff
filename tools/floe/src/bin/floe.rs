//! Compiles models for NeuronCores, and simulates them.

fn main() -> std::process::ExitCode {
    floe::cli::main()
}
