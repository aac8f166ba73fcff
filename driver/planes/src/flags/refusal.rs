//! Says why `clap` refused some words, where they are not a command line and its usage and advice would mislead.

use clap::error::{ContextKind, ErrorKind};

pub fn reason(error: &clap::Error) -> String {
    let context = |kind| error.get(kind).map(ToString::to_string);
    let argument = context(ContextKind::InvalidArg).unwrap_or_default();
    let reason = match error.kind() {
        ErrorKind::DisplayHelp => {
            "it does not plan a compile; `floe compile --help` lists the flags that do".to_owned()
        }
        ErrorKind::UnknownArgument => format!("unexpected argument '{argument}' found"),
        // To clap, every value of these flags is valid but a missing one.
        ErrorKind::InvalidValue => format!("'{argument}' needs a value"),
        ErrorKind::TooManyValues => format!("'{argument}' takes no value"),
        ErrorKind::WrongNumberOfValues => format!("'{argument}' has the wrong number of values"),
        kind => kind.to_string(),
    };
    match context(ContextKind::SuggestedArg) {
        Some(similar) => format!("{reason}; did you mean '{similar}'?"),
        None => reason,
    }
}
