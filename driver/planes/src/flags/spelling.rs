//! The spellings that `clap` cannot be taught, and flags that share a command line with another parser.

use std::ffi::OsString;

use super::{Flags, parse, table};
use crate::DgeLevel;

/// What `--pipeline` can list: neuronx-cc's jobs, and its names for runs of them.
const JOBS: &[&str] = &[
    "compile",
    "tensorize",
    "verify",
    "HLOToTensorizer",
    "XLAInferGoldens",
    "Frontend",
    "StaticIOTranspose",
    "WalrusDriver",
    "BIRLinker",
    "Backend",
    "Kelper",
    "NeffWrapper",
    "SaveTemps",
];

/// Rewrites `-lnc` with two dashes, and a list that takes several words as one word.
///
/// A list ends at the first word that cannot belong to it, so the model's name may follow one.
pub fn respell(words: impl IntoIterator<Item: Into<OsString>>) -> Vec<OsString> {
    let mut words = words.into_iter().map(Into::into).peekable();
    let mut respelt: Vec<OsString> = Vec::new();
    while let Some(word) = words.next_if(|word: &OsString| word != "--") {
        let text = word.to_str().unwrap_or_default();
        let name = text.split('=').next().unwrap_or_default();
        let belongs: fn(&str) -> bool = match name {
            "--pipeline" => |word| JOBS.contains(&word),
            "--internal-enable-dge-levels" | "--internal-disable-dge-levels" => |word| word.parse::<DgeLevel>().is_ok(),
            _ => {
                respelt.push(if name == "-lnc" { format!("-{text}").into() } else { word });
                continue;
            }
        };
        let has_first = name != text;
        respelt.push(word);
        if !has_first {
            respelt.extend(words.next());
        }
        while let Some(member) = words.next_if(|word| word.to_str().is_some_and(belongs)) {
            respelt.last_mut().expect("the flag is there").extend([",".as_ref(), member.as_os_str()]);
        }
    }
    respelt.extend(words);
    respelt
}

/// Takes plane 4's options out of `walrus-opt`'s arguments, and gives them with the position of the first.
pub fn take_walrus_flags(arguments: &mut Vec<OsString>) -> Result<Option<(Flags, usize)>, String> {
    let (mut taken, mut first, mut at) = (Vec::new(), None, 0);
    while at < arguments.len() {
        let text = arguments[at].to_str().unwrap_or_default();
        let name = text.split('=').next().unwrap_or_default();
        match table::WALRUS.iter().find(|flag| name.strip_prefix("--") == Some(flag.names[0])) {
            Some(flag) => {
                let words = 1 + if name == text { flag.values.len() } else { 0 };
                taken.extend(arguments.drain(at..arguments.len().min(at + words)));
                first = first.or(Some(at));
            }
            None => at += 1,
        }
    }
    first.map(|position| Ok((parse(table::BACKEND, "plane 4's options", taken)?, position))).transpose()
}
