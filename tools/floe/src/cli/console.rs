//! Where messages go, and which are shown. A step's error is reported here, and only its kind travels on.

use std::{
    fmt::Display,
    fs::File,
    io::{self, Write},
    path::Path,
    str::FromStr,
    sync::{Arc, atomic::AtomicU64},
};

use floe_compile::{Compiler, Progress};
use floe_io::report;
use floe_mlir::{Error, Result, catch_panic};
use floe_source::Source;

use super::{colour, status::Status};

/// A failure that the user has been told about.
pub enum Failure {
    Input,
    CommandLine,
}

pub type Outcome<T = ()> = Result<T, Failure>;

/// A level of neuronx-cc's log, which are Python's and one more. A message shows at its own level and below.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Verbosity(u8);

impl Verbosity {
    /// Steps and their times.
    pub const INFO: Self = Self(20);
    /// Notes and warnings.
    pub const USER: Self = Self(35);
    /// No setting hides an error.
    const ALWAYS: Self = Self(u8::MAX);
}

impl FromStr for Verbosity {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(match text.to_lowercase().as_str() {
            "debug" => Self(10),
            "info" => Self::INFO,
            "warning" => Self(30),
            "user" => Self::USER,
            "error" => Self(40),
            "critical" => Self(50),
            number => {
                Self(number.parse().or(Err("it must be debug, info, warning, user, error, critical or a number"))?)
            }
        })
    }
}

pub struct Console {
    pub verbosity: Verbosity,
    log: Option<(File, Verbosity)>,
    status: Arc<Status>,
}

impl Default for Console {
    fn default() -> Self {
        Self { verbosity: Verbosity::USER, log: None, status: Status::start() }
    }
}

impl Progress for Console {
    fn activity(&self, text: &str) {
        self.status.set(Some(text).filter(|_| self.verbosity <= Verbosity::USER));
    }

    fn step(&self, text: &str) {
        self.say(Verbosity::INFO, &format!("floe: {text}\n"));
    }

    fn finding(&self, text: &str) {
        self.note(text);
    }

    fn warning(&self, text: &str) {
        self.warn(text);
    }
}

impl Console {
    /// Appends messages to a file too.
    pub fn log_to(&mut self, path: &Path, verbosity: Verbosity) -> Outcome {
        let opened = File::options().create(true).append(true).open(path);
        let refusal = |error| Error::unlocated(format!("cannot write {}: {error}", path.display()));
        self.log = Some((self.attempt(None, || opened.map_err(refusal))?, verbosity));
        Ok(())
    }

    pub fn note(&self, message: impl Display) {
        self.say(Verbosity::USER, &format!("floe: note: {message}\n"));
    }

    pub fn warn(&self, message: impl Display) {
        self.say(Verbosity::USER, &format!("floe: warning: {message}\n"));
    }

    pub fn refuse(&self, message: impl Display) -> Failure {
        self.say(Verbosity::ALWAYS, &format!("floe: error: {message}\n"));
        Failure::CommandLine
    }

    /// Runs `work`, which prints no result. Once the command is slow, a terminal shows `activity` meanwhile.
    pub fn during<T>(&self, activity: &str, work: impl FnOnce() -> T) -> T {
        self.activity(activity);
        let result = work();
        self.status.set(None);
        result
    }

    /// Where a simulation counts its instructions, for the terminal to show.
    pub fn counter(&self) -> &AtomicU64 {
        &self.status.executed
    }

    /// Runs a step of a command, and reports its errors or its panic. `subject` is the file that it works on, if any.
    pub fn attempt<T>(&self, subject: Option<&Source>, step: impl FnOnce() -> Result<T>) -> Outcome<T> {
        catch_panic("floe", step).map_err(|error| {
            self.status.set(None);
            self.say(Verbosity::ALWAYS, &report::render_all("error", error.diagnostics(), subject));
            Failure::Input
        })
    }

    /// As [`Self::attempt`], with the compiler's remarks and warnings before any error.
    pub fn compile<T>(&self, compiler: &Compiler, model: &Source, step: impl FnOnce() -> Result<T>) -> Outcome<T> {
        self.attempt(Some(model), || {
            let outcome = step();
            self.say(Verbosity::ALWAYS, &report::render_remarks(&compiler.take_remarks(), model));
            self.say(Verbosity::USER, &report::render_all("warning", &compiler.take_warnings(), Some(model)));
            outcome
        })
    }

    fn say(&self, level: Verbosity, text: &str) {
        // Messages quote names from the model, which must not drive the terminal.
        let text = text.replace(|letter: char| letter.is_control() && letter != '\n', " ");
        if level >= self.verbosity {
            self.status.print_above(&if colour::is_wanted(&io::stderr()) {
                colour::paint(&text)
            } else {
                text.clone()
            });
        }
        if let Some(mut file) = self.log.as_ref().filter(|(_, verbosity)| level >= *verbosity).map(|(file, _)| file) {
            let _ = file.write_all(text.as_bytes());
        }
    }
}
