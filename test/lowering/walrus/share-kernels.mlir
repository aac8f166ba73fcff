// RUN: walrus-opt %s --walrus-share-kernels | FileCheck %s --implicit-check-not=@twin
// Two layers become one once their kernels have. A kernel that differs in a constant stays apart.

// CHECK-LABEL: func.func @main
// CHECK-COUNT-2: call @layer()
// CHECK-NEXT: call @other()
func.func @main() {
  func.call @layer() : () -> ()
  func.call @twin_layer() : () -> ()
  func.call @other() : () -> ()
  return
}
func.func private @layer() {
  func.call @kernel() : () -> ()
  return
}
func.func private @twin_layer() {
  func.call @twin_kernel() : () -> ()
  return
}
func.func private @kernel() {
  %t = walrus.alloc : sbuf<4x8xf32>
  walrus.memset %t, 1.0 : sbuf<4x8xf32>
  return
}
func.func private @twin_kernel() {
  %t = walrus.alloc : sbuf<4x8xf32>
  walrus.memset %t, 1.0 : sbuf<4x8xf32>
  return
}
func.func private @other() {
  %t = walrus.alloc : sbuf<4x8xf32>
  walrus.memset %t, 2.0 : sbuf<4x8xf32>
  return
}
