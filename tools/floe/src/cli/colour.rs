//! Colour, which only a terminal gets, and not under `NO_COLOR`.

use anstream::{AutoStream, ColorChoice, stream::RawStream};
use anstyle::{AnsiColor, Style};

const LABELS: [(&str, Style); 5] = [
    ("error:", AnsiColor::Red.on_default().bold()),
    ("warning:", AnsiColor::Yellow.on_default().bold()),
    ("remark:", AnsiColor::Blue.on_default().bold()),
    ("note:", AnsiColor::Cyan.on_default().bold()),
    ("help:", AnsiColor::Green.on_default().bold()),
];

/// By the same rule as `--help`.
pub fn is_wanted(stream: &impl RawStream) -> bool {
    AutoStream::choice(stream) != ColorChoice::Never
}

/// Colours the label of each line of a message. A label starts its line, or follows the place.
pub fn paint(message: &str) -> String {
    let paint_line = |line: &str| {
        let mut starts = [0].into_iter().chain(line.match_indices(": ").map(|(at, _)| at + 2));
        let label_at = |at: usize| Some((at, LABELS.iter().find(|(label, _)| line[at..].starts_with(label))?));
        match starts.find_map(label_at) {
            Some((at, (label, style))) => {
                format!("{}{style}{label}{style:#}{}", &line[..at], &line[at + label.len()..])
            }
            None => line.to_owned(),
        }
    };
    message.split_inclusive('\n').map(paint_line).collect()
}
