// Mamba's selective scan over 4096 channels, 16 states and 512 steps. Each channel and state runs
// h[t] = exp(delta[t] * A) * h[t - 1] + delta[t] * u[t] * B[t], and y[t] sums h[t] * C[t] over the states.
// The tiles of channels are outermost, so delta and u are loaded once.

func.func @main(%delta: memref<4096x512xf32, "hbm">, %u: memref<4096x512xf32, "hbm">, %a: memref<4096x16xf32, "hbm">,
                %b: memref<16x512xf32, "hbm">, %c: memref<16x512xf32, "hbm">,
                %y: memref<4096x512xf32, "hbm"> {walrus.output}) {
  %ones = walrus.alloc : sbuf<1x128xf32>
  walrus.memset %ones, 1.0 : sbuf<1x128xf32>
  affine.for %tile = 0 to 32 {
    %steps = walrus.alloc : sbuf<128x512xf32>
    %signal = walrus.alloc : sbuf<128x512xf32>
    walrus.dma_copy %steps, %delta[%tile * 128 +: 128, :] : sbuf<128x512xf32>, hbm<4096x512xf32>
    walrus.dma_copy %signal, %u[%tile * 128 +: 128, :] : sbuf<128x512xf32>, hbm<4096x512xf32>
    walrus.tensor_tensor %signal, %signal, %steps, multiply : sbuf<128x512xf32>, sbuf<128x512xf32>
    %rates = walrus.alloc : sbuf<128x16xf32>
    walrus.dma_copy %rates, %a[%tile * 128 +: 128, :] : sbuf<128x16xf32>, hbm<4096x16xf32>
    %sum = walrus.alloc : sbuf<128x512xf32>
    walrus.memset %sum, 0.0 : sbuf<128x512xf32>

    affine.for %state = 0 to 16 {
      // Tensor spreads a row of B, and one of C, over the partitions.
      %b_row = walrus.alloc : sbuf<1x512xf32>
      %b_all = walrus.alloc : psum<128x512xf32>
      walrus.dma_copy %b_row, %b[%state, :] : sbuf<1x512xf32>, hbm<16x512xf32>
      walrus.matmul %b_all, %ones, %b_row, is_stationary_onezero
          : psum<128x512xf32>, sbuf<1x128xf32>, sbuf<1x512xf32>
      %c_row = walrus.alloc : sbuf<1x512xf32>
      %c_all = walrus.alloc : psum<128x512xf32>
      walrus.dma_copy %c_row, %c[%state, :] : sbuf<1x512xf32>, hbm<16x512xf32>
      walrus.matmul %c_all, %ones, %c_row, is_stationary_onezero
          : psum<128x512xf32>, sbuf<1x128xf32>, sbuf<1x512xf32>

      %decay = walrus.alloc : sbuf<128x512xf32>
      %input = walrus.alloc : sbuf<128x512xf32>
      %h = walrus.alloc : sbuf<128x512xf32>
      walrus.activation %decay, exp, %steps, scale = %rates[:, %state]
          : sbuf<128x512xf32>, sbuf<128x512xf32>, sbuf<128x16xf32>
      walrus.tensor_tensor %input, %signal, %b_all, multiply
          : sbuf<128x512xf32>, sbuf<128x512xf32>, psum<128x512xf32>
      walrus.tensor_tensor_scan %h, %decay, %input, 0.0, multiply, add
          : sbuf<128x512xf32>, sbuf<128x512xf32>, sbuf<128x512xf32>
      %term = walrus.alloc : sbuf<128x512xf32>
      walrus.tensor_tensor %term, %h, %c_all, multiply : sbuf<128x512xf32>, sbuf<128x512xf32>, psum<128x512xf32>
      walrus.tensor_tensor %sum, %sum, %term, add : sbuf<128x512xf32>, sbuf<128x512xf32>
    }
    walrus.dma_copy %y[%tile * 128 +: 128, :], %sum : hbm<4096x512xf32>, sbuf<128x512xf32>
  }
  return
}
