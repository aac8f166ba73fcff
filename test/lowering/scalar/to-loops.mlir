// RUN: penguin-opt %s --split-input-file --verify-diagnostics --penguin-to-loops --canonicalize | FileCheck %s
// RUN: penguin-opt %s --split-input-file --verify-diagnostics --penguin-to-loops=all | FileCheck %s --check-prefix=ALL

// Only a marked op leaves. The loop over the processors is the one that keeps them busy, not the outermost.
// CHECK:       func.func private @marked_scalar0(%[[X:.*]]: memref<48xi64>, %[[Y:.*]]: memref<48xi64> {penguin.out})
// CHECK-SAME:    opt_level = "skip_middle_end"
// CHECK:         scf.for %{{.*}} to %c16 step
// CHECK-NEXT:      scf.for %{{.*}} to %c3 step
// CHECK:             %[[E:.*]] = memref.load %[[X]]
// CHECK:             memref.store %[[E]], %[[Y]]
// CHECK:         } {penguin.parallel}
// CHECK-LABEL: func.func @marked
// CHECK:         %[[T:.*]] = penguin.scalar_call @marked_scalar0 ins(%arg0 : tensor<16x3xui64>) outs(
// CHECK-NEXT:    penguin.nest
// CHECK-NEXT:      penguin.load %[[T]]
// ALL-NOT: penguin.nest
// ALL: penguin.scalar_call @marked_scalar1
func.func @marked(%x: tensor<16x3xui64>) -> tensor<3xui64> attributes {opt_level = "skip_middle_end"} {
  %t = penguin.nest (%i < 3, %j < 16) -> tensor<3x16xui64> attributes {penguin.slow} {
    %e = penguin.load %x[%j, %i] : tensor<16x3xui64>
    penguin.yield %e : i64
  }
  %r = penguin.nest (%i < 3) -> tensor<3xui64> {
    %e = penguin.load %t[%i, 0] : tensor<3x16xui64>
    penguin.yield %e : i64
  }
  return %r : tensor<3xui64>
}

// -----

// Stores that may collide stay in order on one processor. An update writes its operand in place.
// CHECK-LABEL: func.func private @collide_scalar0
// CHECK-NOT:     penguin.parallel
// CHECK-LABEL: func.func @collide
// CHECK-NEXT:    penguin.scalar_call @collide_scalar0 ins(%arg1 : tensor<16xi32>) outs(%arg0 : tensor<4xi32>)
func.func @collide(%x: tensor<4xi32>, %bins: tensor<16xi32>) -> tensor<4xi32> {
  %r = penguin.update %x (%i < 16) : tensor<4xi32> attributes {penguin.slow} {
    %bin = penguin.load %bins[%i] : tensor<16xi32>
    %at = arith.index_cast %bin : i32 to index
    penguin.store %bin at [%at] : i32
  }
  return %r : tensor<4xi32>
}

// -----

// A sort's scratch is an extra output: two lists of 5 positions for each of the 8 processors.
// CHECK-LABEL: func.func @scratch
// CHECK:         penguin.scalar_call {{.*}} outs(%{{.*}}, %{{.*}} : tensor<20x5xf32>, tensor<80xi32>)
func.func @scratch(%x: tensor<20x5xf32>) -> tensor<20x5xf32> {
  %r = penguin.sort %x along 1 : tensor<20x5xf32> attributes {penguin.slow} by (%a: f32, %b: f32) {
    %less = arith.cmpf olt, %a, %b : f32
    penguin.yield %less : i1
  }
  return %r : tensor<20x5xf32>
}

// -----

// CHECK-LABEL: func.func @nothing_to_compute
// CHECK-NEXT:    %[[EMPTY:.*]] = penguin.empty
// CHECK-NEXT:    return %[[EMPTY]]
func.func @nothing_to_compute(%x: tensor<2x0xf32>) -> tensor<2x0xf32> {
  %r = penguin.scan %x along 1 : tensor<2x0xf32> attributes {penguin.slow} combine (%a: f32, %b: f32) {
    penguin.yield %a : f32
  }
  return %r : tensor<2x0xf32>
}

// -----

// A scalar from around the op is computed again inside its program.
// CHECK-LABEL: func.func private @captured_scalar0
// CHECK:         memref.load
// CHECK-NEXT:    math.exp
// CHECK-NEXT:    scf.for
func.func @captured(%x: tensor<f64>) -> tensor<9xf64> {
  %e = penguin.load %x[] : tensor<f64>
  %power = math.exp %e : f64
  %r = penguin.nest (%i < 9) -> tensor<9xf64> attributes {penguin.slow} { penguin.yield %power : f64 }
  return %r : tensor<9xf64>
}

// -----

// expected-note @+1 {{defined here}}
func.func @scalar_argument(%e: f64) -> tensor<9xf64> {
  // expected-error @+2 {{uses a scalar of type f64 that no tensor holds}}
  // expected-note @+1 {{help: pass it as a tensor of rank 0}}
  %r = penguin.nest (%i < 9) -> tensor<9xf64> attributes {penguin.slow} { penguin.yield %e : f64 }
  return %r : tensor<9xf64>
}
