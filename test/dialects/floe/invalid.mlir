// RUN: penguin-opt %s --split-input-file --verify-diagnostics

// A misspelt name must not compile for the default in silence.
// expected-error @+2 {{the `floe` dialect has no attribute `floe.traget`}}
// expected-note @+1 {{help: did you mean `floe.target`?}}
module attributes {floe.traget = "trn2"} {}

// -----

// expected-error @+2 {{the `floe` dialect has no attribute `floe.speed`}}
// expected-note @+1 {{help: it has `floe.target`, `floe.cores`, }}
module attributes {floe.speed = 11} {}

// -----

// expected-error @+1 {{`floe.target` cannot be "trn9": it must be one of trn1, trn2}}
module attributes {floe.target = "trn9", floe.cores = 2} {}

// -----

// expected-error @+1 {{`floe.cores` cannot be 77 : i64: it must be at least 1, and the target has 2}}
module attributes {floe.target = "trn2", floe.cores = 77} {}

// -----

// expected-error @+1 {{`floe.dge_levels` cannot be "io": it must be an array}}
module attributes {floe.dge_levels = "io"} {}

// -----

// expected-error @+1 {{`floe.complex_inputs` cannot be array<i64: -1>: it must list positions}}
module attributes {floe.complex_inputs = array<i64: -1>} {}

// -----

// expected-error @+1 {{`floe.random_key` cannot be false: it takes no value}}
module attributes {floe.random_key = false} {}

// -----

// expected-error @+1 {{`floe.target` belongs on `builtin.module`, and not on `func.func`}}
func.func private @f() attributes {floe.target = "trn2"}

// -----

// expected-error @+1 {{`opt_level` cannot be "fast": it must be one of "default_level", }}
func.func private @f() attributes {opt_level = "fast"}
