//! Writes `docs/passes.md` from the registry.

use floe_compile::registry::registry;
use floe_mlir::{OptionSpec, Pass};
use floe_planes::{Plan, Stage};
use strum::VariantArray;

const INTRODUCTION: &str = "\
<!-- Generated from the compiler's registry by `make docs`. -->
# Passes

`penguin-opt` and `walrus-opt` know these, and MLIR's general passes. Run one as `--NAME='OPTION=VALUE OPTION'`, or in
`--pass-pipeline` as `NAME{OPTION=VALUE OPTION}`, where a pass on functions goes inside `func.func(...)`.
";

pub fn markdown() -> String {
    let mut page = format!("{INTRODUCTION}\n## Stages\n\n");
    page += "These are the pipelines with no flags. `floe explain` prints them for other flags.\n\n";
    page += "| Stage | Does | Passes |\n|---|---|---|\n";
    let plan = Plan::default();
    for &stage in Stage::VARIANTS {
        page += &format!("| `{stage}` | {} | `{}` |\n", stage.summary(), plan.passes(stage).replace(',', ", "));
    }

    page += "\n## Each pass\n\n| Pass | Runs on | Does | Options |\n|---|---|---|---|\n";
    let mut passes: Vec<&Pass> = registry().passes.concat();
    passes.sort_by_key(|pass| pass.name());
    for pass in passes {
        let options: Vec<String> = pass.options.iter().map(describe).collect();
        page += &format!("| `{}` | `{}` | {} | {} |\n", pass.name(), pass.anchor, pass.summary, options.join("<br>"));
    }
    page
}

fn describe(OptionSpec { name, default, help }: &OptionSpec) -> String {
    match *default {
        "" | "false" => format!("`{name}`: {help}"),
        _ => format!("`{name}`: {help} (default `{default}`)"),
    }
}
