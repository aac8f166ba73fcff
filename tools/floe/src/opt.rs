//! The opt tools. Both are upstream's `mlir-opt`, and both know every dialect, pass and stage.

use std::{env, ffi::OsString, process::ExitCode};

use floe_planes::{Inherited, Plan, Stage, take_walrus_flags, walrus_flags_help};

use crate::registry::{register_stages, registry};

pub fn penguin_main() -> ExitCode {
    register_stages(&Plan::default());
    registry().opt_main("Floe's penguin optimiser\n", env::args_os().collect())
}

pub fn walrus_main() -> ExitCode {
    let mut arguments = env::args_os().collect();
    match plan_back_end(&mut arguments) {
        Ok(plan) => register_stages(&plan),
        Err(message) => {
            eprintln!("walrus-opt: error: {}", message.trim_start_matches("error: ").trim_end());
            return ExitCode::from(2);
        }
    }
    let (stage, flags) = (Stage::BackEnd, walrus_flags_help());
    let title =
        format!("Floe's walrus optimiser\n\nThese options set up --{stage}, and run it if nothing does:\n{flags}");
    registry().opt_main(&title, arguments)
}

/// Replaces plane 4's options in `arguments` by the passes that they call for.
fn plan_back_end(arguments: &mut Vec<OsString>) -> Result<Plan, String> {
    let Some((flags, position)) = take_walrus_flags(arguments).map_err(|error| error.to_string())? else {
        return Ok(Plan::default());
    };
    let resolution = flags.resolve(Inherited::default())?;
    resolution.remarks.iter().for_each(|remark| eprintln!("walrus-opt: warning: {remark}"));
    if !arguments.iter().any(|argument| argument.to_string_lossy().contains(Stage::BackEnd.name())) {
        arguments.insert(position, format!("--{}", Stage::BackEnd).into());
    }
    if resolution.set_by.contains_key("driver.dge_levels") {
        arguments.insert(1, format!("--floe-set-target=dge-levels={}", resolution.plan.driver.dge_levels).into());
    }
    Ok(resolution.plan)
}
