//! Turns flags into a plan, and the plan into textual pipelines.
