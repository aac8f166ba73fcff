// RUN: penguin-opt %s --split-input-file --verify-diagnostics --floe-set-target=target=inf2 | FileCheck %s

// CHECK: floe.dge_levels = ["io", "scalar_dynamic_offset", "vector_dynamic_offsets"], floe.target = "trn1"
module {}

// -----

// A compile that resumes keeps the levels that it began with.
// CHECK: floe.dge_levels = [], floe.target = "trn1"
module attributes {floe.dge_levels = []} {}

// -----

// expected-error @+1 {{is written for the target `trn2`, and not for `trn1`}}
module attributes {floe.target = "trn2"} {}

// -----

// expected-error @+1 {{`floe.target` cannot be 1 : i64: it must be one of trn1, trn2}}
module attributes {floe.target = 1} {}

// -----

// expected-error @+1 {{`floe.dge_levels` cannot be ["gather"]: for each level, it must be one of io, }}
module attributes {floe.dge_levels = ["gather"]} {}

// -----

// expected-error @+1 {{`floe.cores` cannot be 2 : i64: it must be at least 1, and the target has 1}}
module attributes {floe.cores = 2} {}
