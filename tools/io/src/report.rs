//! Shows a diagnostic to a person: its place, the line of source there, its notes and its help.

use std::{borrow::Cow, collections::HashSet, fs};

use floe_mlir::{Diagnostic, Place, Position};
use floe_source::Source;

/// How many characters of a line to show on each side of the column. A constant can make a line megabytes long.
const CONTEXT: usize = 100;

/// The most diagnostics of one step that are shown. A model's layers repeat, and so do their faults.
const MOST_SHOWN: usize = 50;

/// `source` is the input that the diagnostics are about, if there is one.
pub fn render_all(severity: &str, diagnostics: &[Diagnostic], source: Option<&Source>) -> String {
    render_as(Some("floe"), severity, diagnostics, source)
}

/// Every distinct remark, however many there are, since they were asked for.
pub fn render_remarks(remarks: &[Diagnostic], source: &Source) -> String {
    distinct(remarks).into_iter().map(|remark| render(None, "remark", remark, Some(source))).collect()
}

fn distinct(diagnostics: &[Diagnostic]) -> Vec<&Diagnostic> {
    let mut seen = HashSet::new();
    diagnostics.iter().filter(|each| seen.insert((&each.place, &each.message))).collect()
}

/// As [`render_all`]. `tool` heads a message that is about no file. Without one, such a message stands bare.
pub fn render_as(tool: Option<&str>, severity: &str, diagnostics: &[Diagnostic], source: Option<&Source>) -> String {
    let mut distinct = distinct(diagnostics);
    let hidden = distinct.len().saturating_sub(MOST_SHOWN);
    if hidden > 0 {
        // Every kind of fault comes before the repeats of any.
        let mut kinds = HashSet::new();
        distinct.sort_by_cached_key(|each| !kinds.insert(&each.message));
    }
    let shown = distinct.iter().take(MOST_SHOWN);
    let mut text: String = shown.map(|diagnostic| render(tool, severity, diagnostic, source)).collect();
    if hidden > 0 {
        text += &headed(tool, "note", &format!("{hidden} more {severity}s are not shown"));
    }
    text
}

fn headed(heading: Option<&str>, severity: &str, message: &str) -> String {
    match heading {
        Some(heading) => format!("{heading}: {severity}: {message}\n"),
        None => format!("{message}\n"),
    }
}

fn render(tool: Option<&str>, severity: &str, diagnostic: &Diagnostic, source: Option<&Source>) -> String {
    let Diagnostic { place, message, notes, help, .. } = diagnostic;
    let mut text = match position(place) {
        Some(position) => located(position, severity, message, source),
        None => {
            let file = place.position.as_ref().map(|whole| &whole.file).or(source.map(|source| &source.name));
            headed(file.map(String::as_str).or(tool), severity, message)
        }
    };
    if let Some(name) = &place.name {
        text += &format!("note: in `{name}`\n");
    }
    for note in notes {
        text += &match position(&note.place).filter(|_| note.place != *place) {
            Some(position) => located(position, "note", &note.message, source),
            None => format!("note: {}\n", note.message),
        };
    }
    if let Some(help) = help {
        text += &format!("help: {help}\n");
    }
    text
}

/// MLIR gives line 0 to a file as a whole.
fn position(place: &Place) -> Option<&Position> {
    place.position.as_ref().filter(|position| position.line > 0)
}

fn located(position: &Position, severity: &str, message: &str, source: Option<&Source>) -> String {
    let excerpt = contents(&position.file, source).and_then(|bytes| excerpt(&bytes, position));
    format!("{position}: {severity}: {message}\n{}", excerpt.unwrap_or_default())
}

/// A location may also name the model's Python, or the file that an earlier compile started from.
fn contents<'a>(file: &str, source: Option<&'a Source>) -> Option<Cow<'a, [u8]>> {
    match source {
        Some(source) if source.name == file => Some(Cow::from(&source.bytes)),
        _ => fs::metadata(file).ok()?.is_file().then(|| fs::read(file).ok())?.map(Cow::from),
    }
}

/// The line at `position`, and a caret under its column.
fn excerpt(file: &[u8], position: &Position) -> Option<String> {
    let line = file.split(|&byte| byte == b'\n').nth(position.line as usize - 1)?.trim_ascii_end();
    let column = (position.column.saturating_sub(1) as usize).min(line.len());
    let (start, end) = (column.saturating_sub(CONTEXT), line.len().min(column + CONTEXT));
    let show = |bytes| String::from_utf8_lossy(bytes).replace(char::is_control, " ");
    let ellipsis = |cut| if cut { "..." } else { "" };
    let before = format!("{}{}", ellipsis(start > 0), show(&line[start..column]));
    let indent = " ".repeat(before.chars().count());
    Some(format!("{before}{}{}\n{indent}^\n", show(&line[column..end]), ellipsis(end < line.len())))
}
