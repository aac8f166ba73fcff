// RUN: penguin-opt %s | penguin-opt | FileCheck %s
// RUN: penguin-opt %s --mlir-print-op-generic | penguin-opt | FileCheck %s
// RUN: penguin-opt %s --emit-bytecode | penguin-opt | FileCheck %s

// CHECK-LABEL: func.func @matmul
// CHECK:      penguin.nest (%i0 < 3, %i1 < 7) -> tensor<3x7xf32> attributes {penguin.slow} {
// CHECK:        penguin.reduce (%k2 < 5) init(%cst) -> f32 {
// CHECK-NEXT:     penguin.load %arg0[%i0, %k2] : tensor<3x5xf32>
// CHECK-NEXT:     penguin.load %arg1[%k2, %i1] : tensor<5x7xf32>
// CHECK:        } combine (%acc: f32, %next: f32) {
// CHECK-NEXT:     %[[SUM:.*]] = arith.addf %acc, %next : f32
// CHECK-NEXT:     penguin.yield %[[SUM]] : f32
func.func @matmul(%a: tensor<3x5xf32>, %b: tensor<5x7xf32>) -> tensor<3x7xf32> {
  %c = penguin.nest (%i < 3, %j < 7) -> tensor<3x7xf32> attributes {penguin.slow} {
    %zero = arith.constant 0.0 : f32
    %sum = penguin.reduce (%k < 5) init(%zero) -> f32 {
      %x = penguin.load %a[%i, %k] : tensor<3x5xf32>
      %y = penguin.load %b[%k, %j] : tensor<5x7xf32>
      %p = arith.mulf %x, %y : f32
      penguin.yield %p : f32
    } combine (%s: f32, %p: f32) {
      %t = arith.addf %s, %p : f32
      penguin.yield %t : f32
    }
    penguin.yield %sum : f32
  }
  return %c : tensor<3x7xf32>
}

// Indices are normalised, and an unsigned element loads as a signless one.
// CHECK-LABEL: func.func @indices
// CHECK:      penguin.nest (%i0 < 4, %i1 < 3) -> tensor<4x3xui8>, tensor<4x3xi8> {
// CHECK-NEXT:   %[[E:.*]] = penguin.load %arg0[%i0 * 2 + %i1 + 1, -%i1 + 9, 0, %i0 - %i1 * 2 + 4] {note} : tensor<10x10x1x8xui8>
// CHECK-NEXT:   penguin.yield %[[E]], %[[E]] : i8, i8
func.func @indices(%x: tensor<10x10x1x8xui8>) -> tensor<4x3xui8> {
  %r:2 = penguin.nest (%i < 4, %j < 3) -> tensor<4x3xui8>, tensor<4x3xi8> {
    %e = penguin.load %x[%i + 1 + %j + %i, 9 - %j, %i - %i, %i - 2 * (%j - 2)] {note} : tensor<10x10x1x8xui8>
    penguin.yield %e, %e : i8, i8
  }
  return %r#0 : tensor<4x3xui8>
}

// CHECK-LABEL: func.func @local_tensor
// CHECK:      penguin.nest () -> tensor<f32> {
// CHECK-NEXT:   %[[ROW:.*]] = penguin.nest (%i0 < 2) -> tensor<2xf32> {
// CHECK-NEXT:     penguin.load %arg0[] : tensor<f32>
// CHECK:        penguin.load %[[ROW]][1] : tensor<2xf32>
func.func @local_tensor(%x: tensor<f32>) -> tensor<f32> {
  %r = penguin.nest () -> tensor<f32> {
    %row = penguin.nest (%j < 2) -> tensor<2xf32> {
      %e = penguin.load %x[] : tensor<f32>
      penguin.yield %e : f32
    }
    %e = penguin.load %row[1] : tensor<2xf32>
    penguin.yield %e : f32
  }
  return %r : tensor<f32>
}

// CHECK-LABEL: func.func @updates
// CHECK:      %[[EMPTY:.*]] = penguin.empty : tensor<8xi32>
// CHECK-NEXT: %[[FILLED:.*]] = penguin.update %[[EMPTY]] (%i0 < 8) unique : tensor<8xi32> {
// CHECK:        penguin.store %{{.*}} at [-%i0 + 7] : i32
// CHECK-NEXT: }
// CHECK-NEXT: penguin.update %[[FILLED]] (%i0 < 100) : tensor<8xi32> {
// CHECK:        penguin.store %{{.*}} at [%{{.*}} - 1] if %{{.*}} : i32
// CHECK-NEXT: } combine (%old: i32, %new: i32) {
func.func @updates(%bins: tensor<100xi32>, %valid: tensor<100xi1>) -> tensor<8xi32> {
  %empty = penguin.empty : tensor<8xi32>
  %zeros = penguin.update %empty (%i < 8) unique : tensor<8xi32> {
    %zero = arith.constant 0 : i32
    penguin.store %zero at [7 - %i] : i32
  }
  %sums = penguin.update %zeros (%i < 100) : tensor<8xi32> {
    %bin = penguin.load %bins[%i] : tensor<100xi32>
    %inside = penguin.load %valid[%i] : tensor<100xi1>
    %at = arith.index_cast %bin : i32 to index
    penguin.store %bin at [%at - 1] if %inside : i32
  } combine (%a: i32, %b: i32) {
    %t = arith.addi %a, %b : i32
    penguin.yield %t : i32
  }
  return %sums : tensor<8xi32>
}

// CHECK-LABEL: func.func @rows
// CHECK:      penguin.scan %arg0 along 1 reverse : tensor<3x9xf32> combine (%acc: f32, %next: f32) {
// CHECK:      penguin.sort %{{.*}}, %arg1 along 0 : tensor<3x9xf32>, tensor<3x9xui8> attributes {penguin.slow}
// CHECK-SAME:   by (%a0: f32, %b0: f32, %a1: i8, %b1: i8) {
// CHECK:      penguin.reshape %{{.*}}#1 : tensor<3x9xui8> -> tensor<27xui8>
func.func @rows(%x: tensor<3x9xf32>, %tags: tensor<3x9xui8>) -> tensor<27xui8> {
  %sums = penguin.scan %x along 1 reverse : tensor<3x9xf32> combine (%a: f32, %b: f32) {
    %t = arith.addf %a, %b : f32
    penguin.yield %t : f32
  }
  %sorted:2 = penguin.sort %sums, %tags along 0 : tensor<3x9xf32>, tensor<3x9xui8> attributes {penguin.slow}
      by (%a: f32, %b: f32, %c: i8, %d: i8) {
    %less = arith.cmpf olt, %a, %b : f32
    penguin.yield %less : i1
  }
  %flat = penguin.reshape %sorted#1 : tensor<3x9xui8> -> tensor<27xui8>
  return %flat : tensor<27xui8>
}

// CHECK-LABEL: func.func @scalar_calls
// CHECK-NEXT: %[[R:.*]] = penguin.scalar_call @clear ins() outs(%arg0 : tensor<2x3xui8>)
// CHECK-NEXT: penguin.scalar_call @copy ins(%[[R]] : tensor<2x3xui8>) outs(%arg0 : tensor<2x3xui8>)
func.func @scalar_calls(%x: tensor<2x3xui8>) -> tensor<2x3xui8> {
  %a = penguin.scalar_call @clear ins() outs(%x : tensor<2x3xui8>)
  %b = penguin.scalar_call @copy ins(%a : tensor<2x3xui8>) outs(%x : tensor<2x3xui8>)
  return %b : tensor<2x3xui8>
}
func.func private @clear(memref<6xi8> {penguin.out})
func.func private @copy(memref<2x3xi8>, memref<6xi8> {penguin.out})
