//! The opt tools, which know every dialect, pass and stage, and the language server. All three are upstream's.

mod arguments;
mod run;
mod side_files;

use std::{
    env,
    ffi::OsString,
    io::{self, Write},
    process::ExitCode,
};

use floe_compile::registry::{register_stages, registry};
use floe_isa::Target;
use floe_planes::{Inherited, Plan, Stage, take_walrus_flags, walrus_flags_help};

use self::arguments::Own;

/// `arguments` start with the tool's name. It gives the exit status, and can run only once in a process.
pub fn penguin_main(mut arguments: Vec<OsString>) -> u8 {
    let example = format!("penguin-opt model.mlir --{} --{}", Stage::Hlo, Stage::HloToPenguin);
    let title = format!("Floe's penguin optimiser\n\nExample:\n  {example}\n");
    match Own::take(&mut arguments) {
        Ok(own) => start("penguin-opt", &title, arguments, own, &Plan::default()),
        Err(message) => refuse("penguin-opt", &message),
    }
}

/// As [`penguin_main`].
pub fn walrus_main(mut arguments: Vec<OsString>) -> u8 {
    let (stage, flags) = (Stage::BackEnd, walrus_flags_help());
    let title = format!(
        "Floe's walrus optimiser\n\nExample:\n  walrus-opt kernel.mlir --optlevel 6\n\n\
         These options set up --{stage}, and run it if nothing does:\n{flags}"
    );
    match Own::take(&mut arguments).and_then(|own| Ok((own, plan_back_end(&mut arguments, own.target)?))) {
        Ok((own, plan)) => start("walrus-opt", &title, arguments, own, &plan),
        Err(message) => refuse("walrus-opt", &message),
    }
}

/// It reads the process's own arguments.
pub fn language_server_main() -> ExitCode {
    let arguments = Vec::from_iter(env::args_os());
    print_version_if_asked("floe-lsp", &arguments);
    if asks_for("help", &arguments) {
        let example = r#"in VS Code's settings, "mlir.server_path": "floe-lsp""#;
        let _ = writeln!(io::stdout(), "Floe's language server, which an editor starts\n\nExample:\n  {example}\n");
    }
    registry().language_server_main()
}

fn start(tool: &str, title: &str, arguments: Vec<OsString>, own: Own, plan: &Plan) -> u8 {
    // Rust ignores this signal, and LLVM would then take a closed pipe for a fatal error.
    sigpipe::reset();
    print_version_if_asked(tool, &arguments);
    register_stages(plan);
    run::main(tool, &format!("{title}\n{}", arguments::HELP), arguments, own, plan)
}

fn refuse(tool: &str, message: &str) -> u8 {
    eprintln!("{tool}: error: {message}");
    2
}

/// Upstream's tools answer `--version` with LLVM's, which this puts Floe's before.
fn print_version_if_asked(tool: &str, arguments: &[OsString]) {
    if asks_for("version", arguments) {
        let _ = writeln!(io::stdout(), "{tool} {}", env!("CARGO_PKG_VERSION"));
    }
}

/// LLVM takes an option with one dash or two.
fn asks_for(option: &str, arguments: &[OsString]) -> bool {
    arguments.iter().any(|argument| *argument == *format!("--{option}") || *argument == *format!("-{option}"))
}

/// Replaces plane 4's options in `arguments` by the passes that they call for.
fn plan_back_end(arguments: &mut Vec<OsString>, target: Option<&'static Target>) -> Result<Plan, String> {
    let Some((flags, position)) = take_walrus_flags(arguments)? else {
        return Ok(Plan::default());
    };
    let resolution = flags.resolve(Inherited { target, cores: Some(1), ..Inherited::default() })?;
    resolution.remarks.iter().for_each(|remark| eprintln!("walrus-opt: warning: {remark}"));
    if arguments::options_of_pass(arguments, Stage::BackEnd.name()).is_none() {
        arguments.insert(position, format!("--{}", Stage::BackEnd).into());
    }
    if flags.replaces_dge_levels() {
        let target = target.map_or(String::new(), |target| format!("target={} ", target.name));
        arguments
            .insert(1, format!("--floe-set-target={target}dge-levels={}", resolution.plan.driver.dge_levels).into());
    }
    Ok(resolution.plan)
}
