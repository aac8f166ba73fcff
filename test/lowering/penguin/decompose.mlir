// RUN: penguin-opt %s --split-input-file --penguin-decompose | FileCheck %s

// Rows that meet would have to take turns. A one-hot matrix adds them all at once.
// CHECK-LABEL: func.func @scatter_add
// CHECK-NOT:     penguin.update
// CHECK:         penguin.nest (%{{.*}} < 20, %{{.*}} < 8)
// CHECK:           penguin.reduce (%{{.*}} < 30)
// CHECK:             arith.cmpi eq
// CHECK:             arith.uitofp
// CHECK:             arith.mulf
// Two more matmuls put back the updates that are not finite.
// CHECK-COUNT-2:   penguin.reduce (%{{.*}} < 30)
func.func @scatter_add(%rows: tensor<20x8xf32>, %at: tensor<30xi32>, %x: tensor<30x8xf32>) -> tensor<20x8xf32> {
  %r = penguin.update %rows (%i < 30, %j < 8) : tensor<20x8xf32> {
    %row = penguin.load %at[%i] : tensor<30xi32>
    %index = arith.index_cast %row : i32 to index
    %e = penguin.load %x[%i, %j] : tensor<30x8xf32>
    penguin.store %e at [%index, %j] : f32
  } combine (%old: f32, %new: f32) {
    %sum = arith.addf %old, %new : f32
    penguin.yield %sum : f32
  }
  return %r : tensor<20x8xf32>
}

// In a long table the updates are compared with each other instead, and one of those that meet stores their sum.
// CHECK-LABEL: func.func @few_updates
// CHECK-NOT:     < 5000
// CHECK:         penguin.nest (%{{.*}} < 30, %{{.*}} < 8)
// CHECK-NOT:     < 5000
// CHECK:         penguin.update {{.*}} unique
func.func @few_updates(%rows: tensor<5000x8xf32>, %at: tensor<30xi32>, %x: tensor<30x8xf32>) -> tensor<5000x8xf32> {
  %r = penguin.update %rows (%i < 30, %j < 8) : tensor<5000x8xf32> {
    %row = penguin.load %at[%i] : tensor<30xi32>
    %index = arith.index_cast %row : i32 to index
    %e = penguin.load %x[%i, %j] : tensor<30x8xf32>
    penguin.store %e at [%index, %j] : f32
  } combine (%old: f32, %new: f32) {
    %sum = arith.addf %old, %new : f32
    penguin.yield %sum : f32
  }
  return %r : tensor<5000x8xf32>
}

// -----

// One result would keep one partition busy.
// CHECK-LABEL: func.func @total
// CHECK:         %[[PARTS:.*]] = penguin.nest (%{{.*}} < 128)
// CHECK:           penguin.reduce (%{{.*}} < 512)
// CHECK:         penguin.nest ()
// CHECK:           penguin.reduce (%{{.*}} < 128)
// CHECK:             penguin.load %[[PARTS]]
func.func @total(%x: tensor<65536xf32>) -> tensor<f32> {
  %r = penguin.nest () -> tensor<f32> {
    %zero = arith.constant 0.0 : f32
    %sum = penguin.reduce (%k < 65536) init(%zero) -> f32 {
      %e = penguin.load %x[%k] : tensor<65536xf32>
      penguin.yield %e : f32
    } combine (%acc: f32, %next: f32) {
      %t = arith.addf %acc, %next : f32
      penguin.yield %t : f32
    }
    penguin.yield %sum : f32
  }
  return %r : tensor<f32>
}

// -----

// The scan instruction computes in fp32, so it serves floats but would round integers.
// CHECK-LABEL: func.func @scans
// CHECK:         penguin.scan %arg0
// CHECK:         penguin.update %arg1 (%{{.*}} < 4)
// CHECK:         penguin.update %{{.*}} (%{{.*}} < 3)
// CHECK:         penguin.update %{{.*}} (%{{.*}} < 1)
// CHECK-NOT:     penguin.update
func.func @scans(%floats: tensor<5xf32>, %whole: tensor<5xi32>) -> (tensor<5xf32>, tensor<5xi32>) {
  %a = penguin.scan %floats along 0 : tensor<5xf32> combine (%acc: f32, %next: f32) {
    %t = arith.addf %acc, %next : f32
    penguin.yield %t : f32
  }
  %b = penguin.scan %whole along 0 : tensor<5xi32> combine (%acc: i32, %next: i32) {
    %t = arith.addi %acc, %next : i32
    penguin.yield %t : i32
  }
  return %a, %b : tensor<5xf32>, tensor<5xi32>
}
