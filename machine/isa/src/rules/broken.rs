//! A broken rule.
//!
//! Selection tries many instructions that break one. An `anyhow` error would record the stack for each of them whenever
//! `RUST_BACKTRACE` is set, which takes far longer than the check.

use std::fmt;

pub type Result<T> = std::result::Result<T, Broken>;

#[derive(Debug)]
pub struct Broken(pub(super) String);

impl fmt::Display for Broken {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for Broken {}

impl From<anyhow::Error> for Broken {
    fn from(error: anyhow::Error) -> Self {
        Self(error.to_string())
    }
}

macro_rules! bail {
    ($($message:tt)+) => {
        return Err($crate::rules::broken::Broken(format!($($message)+)))
    };
}

macro_rules! ensure {
    ($condition:expr, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            $crate::rules::broken::bail!($($message)+);
        }
    }};
}

pub(super) use {bail, ensure};
