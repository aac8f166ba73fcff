// RUN: floe compile %s --target trn2 --verify=static -o %t.floe && floe disasm %t.floe | FileCheck %s
// RUN: floe run %t.floe --random-inputs 0 | FileCheck %s --check-prefix=RESULT
// RUN: floe compile %s --target trn2 --emit neuron -o %t.mlir && floe compile %t.mlir -o %t.again && cmp %t.floe %t.again
// RUN: %status 1 floe compile %s --devices 1 -o %t.floe | FileCheck %s --check-prefix=TOO-FEW

// CHECK: all_reduce
// CHECK: all_gather
// RESULT: output0: f32[2, 2, 1] = [1.0, 1.0, 1.0, 1.0]
// TOO-FEW: names device 1, but the devices count from 0 to 0
func.func @main(%all: memref<2x1xf32, "hbm"> {walrus.output}) {
  %id = walrus.alloc : sbuf<1x1xui32>
  %own = walrus.alloc : sbuf<1x1xf32>
  %sum = walrus.alloc : sbuf<1x1xf32>
  %part = walrus.alloc : hbm<1x1xf32>
  walrus.rank_id %id : sbuf<1x1xui32>
  walrus.tensor_copy %own, %id : sbuf<1x1xf32>, sbuf<1x1xui32>
  walrus.all_reduce [%sum], [%own], add, [0, 1] : sbuf<1x1xf32>, sbuf<1x1xf32>
  walrus.dma_copy %part, %sum : hbm<1x1xf32>, sbuf<1x1xf32>
  walrus.all_gather [%all], [%part], [0, 1] : hbm<2x1xf32>, hbm<1x1xf32>
  return
}
