//! The flags that decide a plan, as a list of settings in the order given.
//!
//! Order matters, because the last of two wins and an account must name the loser. So flags are rows of tables
//! and not fields of a struct, and the options inside a string such as `--tensorizer-options` join the same list.

mod inert;
mod refusal;
mod spelling;
mod table;

use std::{ffi::OsString, str::FromStr};

use clap::{Arg, ArgAction, ArgMatches, Command, error::ErrorKind};
use floe_isa::{DeviceCount, Target, fabric::Instance};
use floe_options::unknown_name;
pub use spelling::{respell, take_walrus_flags};
use strum::{EnumString, VariantNames};

use crate::{Allocator, BackendLevel, CastScope, CastType, DgeLevels, Tolerance, UserLevel, Verify};

/// The planning flags of one command line. Flatten it into a `clap` parser, whose arguments [`respell`] has seen.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Flags {
    pub(crate) given: Vec<Given>,
    words: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Given {
    /// The flag and its values, as a message quotes them.
    pub flag: String,
    pub setting: Setting,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Setting {
    Target(&'static Target, &'static Instance),
    Cores(u32),
    Devices(DeviceCount),
    CastScope(Option<CastScope>),
    CastType(CastType),
    Verify(Verify),

    UserLevel(UserLevel),
    Dge(bool),
    AddDgeLevels(DgeLevels),
    RemoveDgeLevels(DgeLevels),
    OnlyDgeLevels(DgeLevels),
    LayerUnrollFactor(u32),
    Strategy(Strategy),

    Mode(String),
    NoValidation,
    AlwaysShard,
    Tolerance(Tolerance),
    Tritium(bool),
    Autotune,
    WiderAutotune,

    BackendLevel(BackendLevel),
    Allocator(Allocator),
    LoopsInBackend,
    SmtAllocation,
    KeepTransfers,
    InstructionLimit(u64),

    /// A flag of neuronx-cc that means nothing here, and why.
    Inert(&'static str),
    /// The same, inside `--tensorizer-options`, which `floe explain` lists.
    InertInTensorizer(&'static str),
    /// A flag that asks for what Floe does anyway.
    Nothing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
#[strum(parse_err_ty = String, parse_err_fn = unknown_name::<Self>)]
pub(crate) enum Strategy {
    Generic,
    #[strum(to_string = "llm-training", serialize = "nemo")]
    LlmTraining,
    Fsdp,
}

/// A row of a table of flags.
#[derive(Clone, Copy)]
struct Flag {
    /// The long name, and then its other spellings.
    names: &'static [&'static str],
    short: Option<char>,
    /// A placeholder for each value that it takes. One in brackets is optional, and must follow `=`.
    values: &'static [&'static str],
    help: &'static str,
    meaning: Meaning,
}

#[derive(Clone, Copy)]
enum Meaning {
    Sets(fn(&[&str]) -> Result<Setting, String>),
    /// Its value is a string of the options in these tables.
    Holds(&'static [&'static [Flag]]),
    /// Nothing, for the reason that its help gives.
    Inert(fn(&'static str) -> Setting),
}

impl Flag {
    fn argument(&self) -> Arg {
        let name = self.names[0];
        let argument = Arg::new(name).long(name).aliases(&self.names[1..]).action(ArgAction::Append).help(self.help);
        let argument = argument.short(self.short).hide(matches!(self.meaning, Meaning::Inert(_)));
        // An empty value stands in for none, so that clap records where each use of the flag was.
        match self.values {
            [] => argument.num_args(0).default_missing_value(""),
            [value] if value.starts_with('[') => argument
                .num_args(0..=1)
                .value_name(value.trim_matches(['[', ']']))
                .require_equals(true)
                .default_missing_value(""),
            values => argument
                .num_args(values.len())
                .value_names(values)
                .allow_negative_numbers(true)
                .allow_hyphen_values(matches!(self.meaning, Meaning::Holds(_))),
        }
    }

    fn words(&self, values: &[&str]) -> Vec<String> {
        let name = format!("--{}", self.names[0]);
        match (self.values, values) {
            ([], _) => vec![name],
            ([placeholder], [""]) if placeholder.starts_with('[') => vec![name],
            (_, [value]) => vec![format!("{name}={value}")],
            _ => [name].into_iter().chain(values.iter().map(|&value| value.to_owned())).collect(),
        }
    }

    fn read(&self, values: &[&str]) -> Result<Vec<Given>, String> {
        let name = self.names[0];
        let flag = match (self.short, self.meaning) {
            (Some(letter), _) => format!("-{letter}{}", values[0]),
            (None, Meaning::Inert(_)) => format!("--{name}"),
            (None, _) => format!("--{name} {}", values.join(" ")).trim_end().to_owned(),
        };
        let setting = match self.meaning {
            Meaning::Sets(read) => read(values).map_err(|why| format!("`{flag}` is refused: {why}"))?,
            Meaning::Inert(setting) => setting(self.help),
            Meaning::Holds(tables) => {
                return Ok(parse(tables, &format!("--{name}"), values[0].split_whitespace())?.given);
            }
        };
        Ok(vec![Given { flag, setting }])
    }
}

fn rows(tables: &'static [&'static [Flag]]) -> impl Iterator<Item = &'static Flag> {
    tables.iter().copied().flatten()
}

fn collect(tables: &'static [&'static [Flag]], matches: &ArgMatches) -> Result<Flags, String> {
    let mut uses = Vec::new();
    for flag in rows(tables) {
        let (Some(places), Some(occurrences)) =
            (matches.indices_of(flag.names[0]), matches.get_occurrences::<String>(flag.names[0]))
        else {
            continue;
        };
        for (place, values) in places.step_by(flag.values.len().max(1)).zip(occurrences) {
            let values: Vec<&str> = values.map(String::as_str).collect();
            uses.push((place, flag.read(&values)?, flag.words(&values)));
        }
    }
    uses.sort_by_key(|&(place, ..)| place);
    let (given, words): (Vec<_>, Vec<_>) = uses.into_iter().map(|(_, given, words)| (given, words)).unzip();
    Ok(Flags { given: given.concat(), words: words.concat() })
}

fn options_command(tables: &'static [&'static [Flag]]) -> Command {
    Command::new("options").no_binary_name(true).disable_help_flag(true).args(rows(tables).map(Flag::argument))
}

/// Parses the words of an option string. `holder` is what a message calls it.
fn parse(
    tables: &'static [&'static [Flag]],
    holder: &str,
    words: impl IntoIterator<Item: Into<OsString> + Clone>,
) -> Result<Flags, String> {
    let matches = options_command(tables).try_get_matches_from(words);
    let matches = matches.map_err(|error| format!("in {holder}: {}", refusal::reason(&error)))?;
    collect(tables, &matches)
}

/// The options of plane 4, as `--help` lists them.
pub fn walrus_flags_help() -> String {
    options_command(table::BACKEND).help_template("{options}").render_help().to_string()
}

impl Flags {
    /// Arguments that give these flags again.
    pub fn words(&self) -> &[String] {
        &self.words
    }

    /// The target that they ask for, which a model must know before it is verified.
    pub fn target(&self) -> Option<&'static Target> {
        self.given
            .iter()
            .rev()
            .find_map(|given| if let Setting::Target(target, _) = given.setting { Some(target) } else { None })
    }

    /// Whether they replace the module's DGE levels outright, as plane 4's `--dge-levels` does.
    pub fn replaces_dge_levels(&self) -> bool {
        self.given.iter().any(|given| matches!(given.setting, Setting::OnlyDgeLevels(_)))
    }

    /// Parses a command line that holds nothing else.
    pub fn from_words(words: impl IntoIterator<Item: Into<OsString>>) -> Result<Self, String> {
        let command = <Self as clap::Args>::augment_args(Command::new("flags").no_binary_name(true));
        let matches = command.try_get_matches_from(respell(words)).map_err(|error| refusal::reason(&error))?;
        collect(table::DRIVER, &matches)
    }
}

impl clap::FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        collect(table::DRIVER, matches).map_err(|why| clap::Error::raw(ErrorKind::ValueValidation, why + "\n"))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        let Self { given, words } = Self::from_arg_matches(matches)?;
        self.given.extend(given);
        self.words.extend(words);
        Ok(())
    }
}

impl clap::Args for Flags {
    fn augment_args(command: Command) -> Command {
        let headed = table::DRIVER.iter().zip(table::HEADINGS);
        command.args(
            headed.flat_map(|(flags, heading)| flags.iter().map(move |flag| flag.argument().help_heading(heading))),
        )
    }

    fn augment_args_for_update(command: Command) -> Command {
        Self::augment_args(command)
    }
}

/// Parses a flag's value, for a table.
fn value<T: FromStr<Err: ToString>>(text: &str) -> Result<T, String> {
    text.parse().map_err(|error: T::Err| error.to_string())
}
