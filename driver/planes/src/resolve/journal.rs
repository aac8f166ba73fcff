//! The account of a resolution: which flag set each value, and what the user should hear.

use std::{cell::RefCell, collections::BTreeMap, fmt};

use strum::Display;

use crate::flags::{Given, Setting};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "snake_case")]
pub enum RemarkKind {
    NoEffect,
    /// The flag did something, but perhaps not what was hoped.
    Advisory,
    /// The flag asked for something that is not done.
    Warning,
}

/// Something to tell the user about a flag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remark {
    pub kind: RemarkKind,
    pub flag: String,
    pub reason: String,
}

impl fmt::Display for Remark {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, flag, reason } = self;
        match kind {
            RemarkKind::NoEffect | RemarkKind::Warning => write!(f, "`{flag}` had no effect: {reason}"),
            RemarkKind::Advisory => write!(f, "`{flag}` {reason}"),
        }
    }
}

/// A value, and the flag that gave it.
#[derive(Clone, Copy)]
pub struct Chosen<'f, T> {
    pub value: T,
    pub flag: &'f str,
}

pub struct Journal<'f> {
    pub given: &'f [Given],
    pub remarks: RefCell<Vec<Remark>>,
    pub set_by: RefCell<BTreeMap<&'static str, Vec<String>>>,
}

impl<'f> Journal<'f> {
    pub fn new(given: &'f [Given]) -> Self {
        Self { given, remarks: RefCell::default(), set_by: RefCell::default() }
    }

    /// Every flag that `pick` takes a value from, in order.
    pub fn each<T>(&self, pick: impl Fn(&'f Setting) -> Option<T>) -> Vec<Chosen<'f, T>> {
        self.given.iter().filter_map(|given| Some(Chosen { value: pick(&given.setting)?, flag: &given.flag })).collect()
    }

    /// The last of them. An earlier one that says otherwise is noted.
    pub fn last<T: PartialEq>(&self, pick: impl Fn(&'f Setting) -> Option<T>) -> Option<Chosen<'f, T>> {
        let mut earlier = self.each(pick);
        let last = earlier.pop()?;
        let losers = earlier.into_iter().filter(|loser| loser.value != last.value);
        self.ignore(losers, &format!("`{}` comes after it", last.flag));
        Some(last)
    }

    /// Takes the value of a flag, and records that it set `key`.
    pub fn decide<T>(&self, key: &'static str, chosen: Option<Chosen<'f, T>>) -> Option<T> {
        let Chosen { value, flag } = chosen?;
        self.set_by.borrow_mut().entry(key).or_default().push(flag.to_owned());
        Some(value)
    }

    /// Notes that flags had no effect.
    pub fn ignore<T>(&self, flags: impl IntoIterator<Item = Chosen<'f, T>>, reason: &str) {
        flags.into_iter().for_each(|chosen| self.remark(RemarkKind::NoEffect, chosen.flag, reason));
    }

    /// Keeps a flag if `reason` is absent, and otherwise notes that it had no effect.
    pub fn unless<T>(&self, reason: Option<&str>, chosen: Option<Chosen<'f, T>>) -> Option<Chosen<'f, T>> {
        let Some(reason) = reason else { return chosen };
        self.ignore(chosen, reason);
        None
    }

    /// A flag that is repeated gets one remark.
    pub fn remark(&self, kind: RemarkKind, flag: &str, reason: &str) {
        let mut remarks = self.remarks.borrow_mut();
        if remarks.iter().all(|remark| remark.flag != flag) {
            remarks.push(Remark { kind, flag: flag.to_owned(), reason: reason.to_owned() });
        }
    }
}

/// A closure for [`Journal::each`] and [`Journal::last`], from one arm of a `match`.
macro_rules! pick {
    ($pattern:pat => $value:expr) => {
        |setting| match *setting {
            $pattern => Some($value),
            _ => None,
        }
    };
}

pub(super) use pick;
