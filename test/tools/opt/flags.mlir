// Both opt tools are upstream's mlir-opt, so a compiler engineer's habits carry over.

// RUN: penguin-opt %s --floe-set-target=dge-levels=io --cse | FileCheck %s
// RUN: walrus-opt %s --pass-pipeline='builtin.module(floe-set-target{dge-levels=io},func.func(cse))' | FileCheck %s
// CHECK: floe.dge_levels = ["io"]
// CHECK: %[[N:.*]] = stablehlo.negate
// CHECK-NEXT: stablehlo.add %[[N]], %[[N]]

// RUN: %status 1 penguin-opt %s --floe-set-target=colour=red | FileCheck %s --check-prefix=OPTION
// OPTION: no such option colour

// RUN: penguin-opt %s --hlo-check --hlo-to-penguin --mlir-print-ir-after-all -o %t 2>&1 | FileCheck %s --check-prefix=DUMP
// DUMP: IR Dump After hlo-check
// DUMP: stablehlo.negate
// DUMP: IR Dump After hlo-to-penguin
// DUMP: penguin.nest

// RUN: walrus-opt %s --hlo-to-penguin-pipeline --mlir-timing -o %t 2>&1 | FileCheck %s --check-prefix=TIMING
// TIMING: Execution time report
// TIMING: hlo-to-penguin

// RUN: penguin-opt %s --emit-bytecode -o %t.mlirbc
// RUN: walrus-opt %t.mlirbc --floe-set-target=dge-levels=io --cse | FileCheck %s
// RUN: floe compile %t.mlirbc --emit penguin | FileCheck %s --check-prefix=BYTECODE
// BYTECODE: penguin.nest

// RUN: penguin-opt --help | FileCheck %s --check-prefix=HELP
// HELP: --floe-set-target {{.*}} Record the target
// HELP-NEXT: --cores[=<string>]
// HELP-NEXT: --devices[=<string>]
// HELP-NEXT: --dge-levels[=<string>]
// HELP: --hlo-pipeline

func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {
  %a = stablehlo.negate %x : tensor<4xf32>
  %b = stablehlo.negate %x : tensor<4xf32>
  %sum = stablehlo.add %a, %b : tensor<4xf32>
  return %sum : tensor<4xf32>
}
