//! The floe command, the opt tools and the language server.

pub mod registry;
