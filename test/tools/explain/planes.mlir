// `floe explain` gives each plane's value, what set it, and the stages of each function.

// RUN: floe explain %s -O3 --distribution-strategy fsdp --internal-tensorizer-opt-level nki \
// RUN:   --internal-backend-options=--loops-in-backend 2> %t | FileCheck %s
// CHECK: optlevel 2 (set by -O3)
// CHECK: layer_unroll_factor 0 (set by -O3)
// CHECK: mode nki (set by --internal-tensorizer-opt-level nki)
// CHECK: @main default_level, which runs middle_end, loop_level, selection, allocators, peephole
// CHECK-NEXT: @by_hand skip_middle_end, which runs selection, allocators, peephole
// CHECK-NEXT: @helper skip_middle_end, which runs selection, allocators, peephole
// CHECK: opt_level 6 (set by --loops-in-backend)
// CHECK: `--distribution-strategy fsdp` had no effect: -O3 sets the layer unroll factor to 0

// The advisory shows at the level `user`, which is the default.
// RUN: FileCheck %s --check-prefix=ADVISORY < %t
// RUN: rm -f %t.log && floe compile %s --emit hlo -O3 --verbose error --logfile %t.log 2>&1 > %t | count 0
// RUN: FileCheck %s --check-prefix=ADVISORY < %t.log
// ADVISORY: floe: note: `-O3` is compiled as -O2

// RUN: floe explain %s --json --internal-tensorizer-opt-level eager --tolerance 1 0.5 | FileCheck %s --check-prefix=JSON
// JSON: "flag": "--tolerance 1 0.5",
// JSON-NEXT: "kind": "no_effect",
// JSON: "by_hand": {
// JSON-NEXT: "opt_level": "default_level",
// JSON-NEXT: "stages": [
// JSON-NEXT: "selection"
// JSON-NEXT: ]
// JSON: "set_by": {
// JSON-NEXT: "tensorizer.mode": [
// JSON-NEXT: "--internal-tensorizer-opt-level eager"
// JSON: "init_global_state": true

// RUN: floe compile %s --emit hlo --internal-tensorizer-opt-level eager -o %t 2>&1 | FileCheck %s --check-prefix=EAGER
// RUN: not grep 'attributes {opt_level' %t
// EAGER: warning: the eager mode ignores `opt_level = "skip_middle_end"` of `@by_hand`

// RUN: %status 2 floe explain -O4 | FileCheck %s --check-prefix=TOKEN
// TOKEN: `-O4` is refused
// RUN: %status 2 floe compile %s --lnc 2 | FileCheck %s --check-prefix=CORES
// CORES: a logical core of trn1 has only 1

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = call @by_hand(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func private @by_hand(%x: tensor<4xf32>) -> tensor<4xf32> attributes {opt_level = "skip_middle_end"} {
  %y = call @helper(%x) : (tensor<4xf32>) -> tensor<4xf32>
  return %y : tensor<4xf32>
}

func.func private @helper(%x: tensor<4xf32>) -> tensor<4xf32> {
  %y = stablehlo.negate %x : tensor<4xf32>
  return %y : tensor<4xf32>
}
