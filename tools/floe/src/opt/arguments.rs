//! The options that Floe adds to both opt tools.

use std::{ffi::OsString, fmt::Display, str::FromStr};

use floe_isa::Target;

use crate::cli::files::Reader;

pub const HELP: &str = "These are as in `floe compile`:
      --target <NAME>        The target of a module that names none. It runs --floe-set-target first
      --remarks              Say at each op how it was fused and planned, or why not
      --max-file-size <GIB>  Refuse an input that is larger than this [default: 2]
";

const SET_TARGET: &str = "floe-set-target";

#[derive(Clone, Copy)]
pub struct Own {
    /// What the command line sets the target to, by whichever means.
    pub target: Option<&'static Target>,
    pub max_file_size: f64,
    pub remarks: bool,
}

impl Own {
    /// Takes them out of `arguments`, and leaves the pass that `--target` stands for.
    pub fn take(arguments: &mut Vec<OsString>) -> Result<Self, String> {
        if let Some(target) = take_last::<&Target>(arguments, "--target")? {
            arguments.insert(1, format!("--{SET_TARGET}=target={}", target.name).into());
        }
        Ok(Self {
            target: options_of_pass(arguments, SET_TARGET).and_then(target_among),
            max_file_size: take_last(arguments, "--max-file-size")?.unwrap_or(Reader::DEFAULT_GIB),
            remarks: arguments.extract_if(.., |argument| argument == "--remarks").count() > 0,
        })
    }
}

/// The options of the first `pass` that `arguments` run, as a flag of its own or in a pipeline.
pub fn options_of_pass<'a>(arguments: &'a [OsString], pass: &str) -> Option<&'a str> {
    let mut words = arguments.iter().filter_map(|argument| argument.to_str());
    while let Some(word) = words.next() {
        // LLVM takes an option with one dash or two.
        let Some(flag) = word.strip_prefix("--").or(word.strip_prefix('-')) else { continue };
        let (name, value) = flag.split_once('=').unwrap_or((flag, ""));
        if name == pass {
            return Some(value);
        }
        if matches!(name, "pass-pipeline" | "p") {
            let pipeline = if value.is_empty() { words.next()? } else { value };
            let (_, after) = pipeline.split_once(pass)?;
            let Some(options) = after.trim_start().strip_prefix('{') else { return Some("") };
            return options.split('}').next();
        }
    }
    None
}

/// The `target` among the options of `floe-set-target`. The pass itself refuses a wrong one.
fn target_among(options: &str) -> Option<&'static Target> {
    let (_, value) = options.split_once("target=")?;
    value.split(|letter: char| !letter.is_ascii_alphanumeric()).find(|word| !word.is_empty())?.parse().ok()
}

/// Removes each `NAME VALUE` and `NAME=VALUE`.
pub fn take_last<T: FromStr<Err: Display>>(arguments: &mut Vec<OsString>, name: &str) -> Result<Option<T>, String> {
    let is_option = |argument: &OsString| argument.to_string_lossy().split('=').next() == Some(name);
    let mut last = None;
    while let Some(at) = arguments.iter().position(is_option) {
        let value = match arguments.remove(at).to_string_lossy().split_once('=') {
            Some((_, value)) => value.to_owned(),
            None if at < arguments.len() => arguments.remove(at).to_string_lossy().into_owned(),
            None => return Err(format!("{name} needs a value")),
        };
        last = Some(value.parse().map_err(|why| format!("`{name} {value}` is refused: {why}"))?);
    }
    Ok(last)
}
