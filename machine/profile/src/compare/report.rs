//! A comparison for the terminal.

use std::fmt::{self, Display, Formatter};

use anstyle::{AnsiColor, Style};

use super::matching::{Appearance, OpChange};
use super::{Comparison, Contender, Figure, Unit};
use crate::Profile;
use crate::report::printable;
use crate::units::{bytes, counted, digits, flops, grouped, time};

/// Smaller changes are rounding.
const LEAST_CHANGE_US: f64 = 5e-4;

impl Display for Comparison {
    /// The precision, if there is one, is the number of ops to show. The alternate form has colour.
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        let bold = styled(f, Style::new().bold());
        for (side, Contender { name, profile }) in [("A", &self.a), ("B", &self.b)] {
            let (name, cores) = (name.replace(char::is_control, " "), counted(profile.cores as u64, "core"));
            let (times, target, bound) = (profile.times, profile.target, profile.bound().0);
            writeln!(f, "{bold}{side}{bold:#}  {name}: {times} on {cores} of {target}, bound by {bound}")?;
        }
        writeln!(f, "\n{bold}{}{bold:#}", self.verdict())?;
        self.notes.iter().try_for_each(|note| writeln!(f, "{note}"))?;
        for group in self.figures.chunk_by(|x, y| x.group == y.group) {
            writeln!(f, "\n{bold}{:24}{:>13}{:>13}{:>10}{bold:#}", group[0].group, "A", "B", "Change")?;
            group.iter().try_for_each(|figure| write_figure(f, figure))?;
        }
        self.write_ops(f, f.precision().unwrap_or(Profile::OPS_SHOWN))
    }
}

impl Comparison {
    /// The change of the latency, in a sentence.
    pub(crate) fn verdict(&self) -> String {
        let (before, after) = (self.a.profile.latency_us, self.b.profile.latency_us);
        let (from, to) = (time(before), time(after));
        match self.latency_change_percent {
            Some(0.0) => format!("Both take {from}."),
            Some(change) if change <= -50.0 && after > 0.0 => {
                format!("B is {} times as fast as A: {to} against {from}.", digits(before / after))
            }
            Some(change) if change >= 100.0 => {
                format!("B takes {} times as long as A: {to} against {from}.", digits(after / before))
            }
            Some(change) => {
                let direction = if change < 0.0 { "less" } else { "more" };
                format!("B takes {:.1}% {direction} time than A: {to} against {from}.", change.abs())
            }
            None => format!("B takes {to}, and A no time."),
        }
    }

    fn write_ops(&self, f: &mut Formatter, most: usize) -> fmt::Result {
        let changed = &self.ops[..self.ops.partition_point(|op| op.change_us.abs() >= LEAST_CHANGE_US)];
        if changed.is_empty() {
            return writeln!(f, "\nNo op's share of the critical path has changed.");
        }
        let (shown, rest) = changed.split_at(changed.len().min(most));
        let width = shown.iter().map(|op| printable(&op.op).chars().count()).fold(2, usize::max);
        let bold = styled(f, Style::new().bold());
        writeln!(f, "\n{bold}The ops whose share of the critical path changed most{bold:#}")?;
        writeln!(f, "{bold}{:>9}{:>10}{:>10}  {:width$}  Source{bold:#}", "Change", "A", "B", "Op")?;
        for op in shown {
            let us = |side: &Option<Appearance>| side.as_ref().map_or("-".into(), |it| time(it.critical_us));
            let (style, change, name) = (by_sign(f, op.change_us), signed(op.change_us), printable(&op.op));
            writeln!(
                f,
                "{style}{change:>9}{style:#}{:>10}{:>10}  {name:width$}  {}",
                us(&op.a),
                us(&op.b),
                source(op)
            )?;
        }
        if !rest.is_empty() {
            let change = signed(rest.iter().map(|op| op.change_us).sum());
            writeln!(f, "{change:>9}{:22}{}", "", counted(rest.len() as u64, "other op"))?;
        }
        Ok(())
    }
}

fn write_figure(f: &mut Formatter, figure: &Figure) -> fmt::Result {
    let show = |value: f64| match figure.unit {
        Unit::Us => time(value),
        Unit::Bytes => bytes(value as u64),
        Unit::Flops => flops(value as u64),
        Unit::Count => grouped(value as u64),
    };
    let [a, b] = [figure.a, figure.b].map(|value| value.map_or("unknown".into(), show));
    let change = match (figure.change_percent, figure.a.and(figure.b)) {
        (Some(-0.05..0.05), _) | (None, None) => return writeln!(f, "{:24}{a:>13}{b:>13}", figure.name),
        (Some(change @ 1000.0..), _) => format!("{} x", digits(1.0 + change / 100.0)),
        (Some(change), _) => format!("{change:+.1}%"),
        (None, Some(_)) => "new".into(),
    };
    let style = by_sign(f, figure.change_percent.unwrap_or(1.0));
    writeln!(f, "{:24}{a:>13}{b:>13}{style}{change:>10}{style:#}", figure.name)
}

fn source(op: &OpChange) -> String {
    match [&op.a, &op.b].map(|side| side.as_ref().map(|it| printable(&it.source))) {
        [Some(a), Some(b)] if a != b => format!("{a} -> {b}"),
        [a, b] => a.or(b).unwrap_or_default(),
    }
}

fn signed(us: f64) -> String {
    format!("{}{}", if us < 0.0 { '-' } else { '+' }, time(us.abs()))
}

fn by_sign(f: &Formatter, change: f64) -> Style {
    styled(f, if change < 0.0 { AnsiColor::Green } else { AnsiColor::Red }.on_default())
}

fn styled(f: &Formatter, style: Style) -> Style {
    if f.alternate() { style } else { Style::new() }
}
