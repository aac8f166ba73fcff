// RUN: penguin-opt %s --split-input-file --verify-diagnostics --hlo-check
// RUN: walrus-opt %s --split-input-file --verify-diagnostics --hlo-check
// What a verifier or a pass reports in Rust is an ordinary MLIR diagnostic.

// expected-error @+1 {{must be one of "default_level", "skip_loop_level_transformations", "skip_middle_end", "skip_allocators"}}
func.func @main() attributes {opt_level = "skip_midle_end"} {
  return
}

// -----

// expected-error @+3 {{has a dynamic dimension: tensor<?xf32>}}
// expected-note @+2 {{tiles and addresses are fixed}}
// expected-note @+1 {{help: export one program per size}}
func.func @main(%x: tensor<?xf32>) {
  return
}
