//! One run of an opt tool. The passes are upstream's to run, but files are read, limited and written as `floe` does.

use std::{
    ffi::OsString,
    io::{self, IsTerminal},
    path::Path,
};

use floe_compile::{level_of, limits, on_large_stack, registry::registry};
use floe_io::{STANDARD_STREAM, report};
use floe_mlir::{OptTool, OwnedContext, Result, catch_panic};
use floe_planes::{Level, Plan};
use floe_source::{Source, Text};

use super::{arguments::Own, side_files::SideFile};
use crate::cli::files::Reader;

/// Gives the exit status.
pub fn main(name: &str, title: &str, arguments: Vec<OsString>, own: Own, plan: &Plan) -> u8 {
    let mut source = None;
    let outcome = on_large_stack(|| catch_panic(name, || run(title, arguments, own, plan, &mut source)));
    match outcome.and_then(|joined| joined.expect("a panic has become an error")) {
        Ok(succeeded) => u8::from(!succeeded),
        Err(error) => {
            eprint!("{}", report::render_as(Some(name), "error", error.diagnostics(), source.as_ref()));
            1
        }
    }
}

/// Whether upstream succeeded. It reports its own errors. `subject` holds the input while an error would be about that.
fn run(title: &str, mut arguments: Vec<OsString>, own: Own, plan: &Plan, subject: &mut Option<Source>) -> Result<bool> {
    let side_files = SideFile::divert(&mut arguments)?;
    let tool = OptTool::new(&registry(), title, arguments);
    if own.remarks {
        tool.print_remarks();
    }
    let text = subject.insert(read(tool.input, own)?).to_text(&registry())?;
    check(&tool, &text, own, plan)?;
    // Upstream would verify the input before the target is set.
    let output = tool.run(text.bytes(), &text.name, own.target.is_none());
    *subject = None;
    side_files.into_iter().try_for_each(SideFile::deliver)?;
    if output.succeeded || tool.output == STANDARD_STREAM {
        floe_io::write(tool.output, |out| out.write_all(&output.bytes))?;
    }
    Ok(output.succeeded)
}

fn read(input: Option<&Path>, own: Own) -> Result<Source> {
    let Some(path) = input else { return Ok(Source::new("", Vec::new())) };
    if path == STANDARD_STREAM && io::stdin().is_terminal() {
        eprintln!("note: reading standard input, until Ctrl-D");
    }
    Reader { max_file_size: own.max_file_size }.model(path)
}

/// Refuses a module that is past a limit. One that is invalid is left for upstream to report, where it can.
fn check(tool: &OptTool, text: &Text, own: Own, plan: &Plan) -> Result<()> {
    let context = OwnedContext::new(&registry());
    for piece in text.split(tool.split_marker) {
        match piece.parse(&context, own.target) {
            Ok(module) => {
                limits::check_structure(module.op())?;
                if !level_of(module.op()).is_ok_and(|level| level >= Level::Walrus) {
                    limits::check_calls(module.op(), plan.backend.instruction_limit)?;
                }
            }
            Err(error) if own.target.is_some() && !tool.expects_diagnostics => return Err(error),
            Err(_) => {}
        }
    }
    Ok(())
}
