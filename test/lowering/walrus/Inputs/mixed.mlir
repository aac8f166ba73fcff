// Has all that the back end's passes must tell each other about: long loops, twin kernels, layers, spills from SBUF and
// PSUM, control on data, a constant, tiles placed by hand, and HBM that is kept empty.
!rows = memref<8192x256xf32, "hbm">
!word = memref<1xi32, "hbm">
!tile = memref<128x256xf32, "sbuf">
!third = memref<128x16384xf32, "sbuf">

func.func @main(%x: !rows, %flag: !word, %y: !rows {walrus.output}) {
  %reserved = walrus.alloc at 0 : hbm<1024xf32>
  %a = walrus.alloc : hbm<8192x256xf32>
  %b = walrus.alloc : hbm<8192x256xf32>
  func.call @layer(%x, %a) : (!rows, !rows) -> ()
  func.call @layer(%a, %b) : (!rows, !rows) -> ()
  func.call @placed(%b) : (!rows) -> ()
  func.call @crowded(%b) : (!rows) -> ()
  func.call @placed(%b) : (!rows) -> ()
  %kept = walrus.alloc : sbuf<128x256xf32>
  walrus.dma_copy %kept, %b[0:128, :] : !tile, !rows
  scf.while : () -> () {
    %more = walrus.nonzero %flag : !word
    scf.condition(%more)
  } do {
    %one = walrus.constant dense<1> : tensor<1xi32>
    %taken = walrus.nonzero %one : !word
    scf.if %taken {
      walrus.reciprocal %kept, %kept : !tile
    } else {
      func.call @sums(%b) : (!rows) -> ()
    }
    scf.yield
  }
  func.call @twin(%b, %y) : (!rows, !rows) -> ()
  func.call @stream(%y, %y) : (!rows, !rows) -> ()
  walrus.dma_copy %y[0:128, :], %kept : !rows, !tile
  return
}

func.func private @layer(%x: !rows, %y: !rows) {
  %between = walrus.alloc : hbm<8192x256xf32>
  func.call @stream(%x, %between) : (!rows, !rows) -> ()
  func.call @second_core(%between, %y) : (!rows, !rows) -> ()
  return
}

func.func private @stream(%x: !rows, %y: !rows) {
  affine.for %i = 0 to 64 {
    %t = walrus.alloc : sbuf<128x256xf32>
    walrus.dma_copy %t, %x[%i * 128 +: 128, :] : !tile, !rows
    walrus.reciprocal %t, %t : !tile
    walrus.dma_copy %y[%i * 128 +: 128, :], %t : !rows, !tile
  }
  return
}

func.func private @twin(%x: !rows, %y: !rows) {
  affine.for %i = 0 to 64 {
    %t = walrus.alloc : sbuf<128x256xf32>
    walrus.dma_copy %t, %x[%i * 128 +: 128, :] : !tile, !rows
    walrus.reciprocal %t, %t : !tile
    walrus.dma_copy %y[%i * 128 +: 128, :], %t : !rows, !tile
  }
  return
}

// The test for two cores marks this one. Its block of tiles is split, and its loads of them are merged.
func.func private @second_core(%x: !rows, %y: !rows) {
  affine.for %i = 0 to 16 {
    %block = walrus.alloc : sbuf<128x4x256xf32>
    affine.for %j = 0 to 4 {
      walrus.dma_copy %block[:, %j, :], %x[%i * 512 + %j * 128 +: 128, :] : sbuf<128x4x256xf32>, !rows
    }
    %results = walrus.alloc : sbuf<128x4x256xf32>
    affine.for %j = 0 to 4 {
      walrus.activation %results[:, %j, :], exp, %block[:, %j, :] : sbuf<128x4x256xf32>, sbuf<128x4x256xf32>
      walrus.dma_copy %y[%i * 512 + %j * 128 +: 128, :], %results[:, %j, :] : !rows, sbuf<128x4x256xf32>
    }
  }
  func.call @sums(%y) : (!rows) -> ()
  return
}

func.func private @placed(%y: !rows) {
  %t = walrus.alloc at 0 : sbuf<128x256xf32>
  walrus.memset %t, 2.0 : !tile
  walrus.dma_copy %y[128:256, :], %t : !rows, !tile
  return
}

// Four of these tiles do not fit in SBUF.
func.func private @crowded(%y: !rows) {
  %a = walrus.alloc : sbuf<128x16384xf32>
  %b = walrus.alloc : sbuf<128x16384xf32>
  %c = walrus.alloc : sbuf<128x16384xf32>
  %d = walrus.alloc : sbuf<128x16384xf32>
  walrus.memset %a, 1.0 : !third
  walrus.reciprocal %b, %a : !third, !third
  walrus.reciprocal %c, %b : !third, !third
  walrus.reciprocal %d, %c : !third, !third
  walrus.tensor_tensor %d, %d, %a, add : !third, !third
  walrus.tensor_tensor %d, %d, %b, add : !third, !third
  walrus.tensor_tensor %d, %d, %c, add : !third, !third
  walrus.dma_copy %y[256:384, :], %d[:, 0:256] : !rows, !third
  return
}

// Both sums do not fit in PSUM.
func.func private @sums(%y: !rows) {
  %t = walrus.alloc : sbuf<128x256xf32>
  %first = walrus.alloc : psum<128x3072xf32>
  %second = walrus.alloc : psum<128x3072xf32>
  walrus.memset %first, 0.0 : psum<128x3072xf32>
  walrus.memset %second, 0.0 : psum<128x3072xf32>
  walrus.dma_copy %t, %y[384:512, :] : !tile, !rows
  walrus.matmul %first[:, 0:256], %t[:, 0:128], %t : psum<128x3072xf32>, !tile
  walrus.tensor_copy %t, %first[:, 0:256] : !tile, psum<128x3072xf32>
  walrus.matmul %second[:, 0:256], %t[:, 0:128], %t : psum<128x3072xf32>, !tile
  walrus.tensor_tensor %t, %t, %second[:, 0:256], add : !tile, psum<128x3072xf32>
  walrus.tensor_tensor %t, %t, %first[:, 0:256], add : !tile, psum<128x3072xf32>
  walrus.dma_copy %y[384:512, :], %t : !rows, !tile
  return
}
