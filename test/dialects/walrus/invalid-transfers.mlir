// RUN: walrus-opt %s --split-input-file --verify-diagnostics
// The hardware's rules for DMA.

%p = walrus.alloc : psum<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
// expected-error @below {{operand #0 must be a buffer in hbm or sbuf, but got 'memref<32x32xf32, "psum">'}}
walrus.dma_copy %p, %h : psum<32x32xf32>, hbm<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
// expected-error @below {{`dst` has 1024 elements, but its source has 512}}
walrus.dma_copy %a, %h[0:16, :] : sbuf<32x32xf32>, hbm<32x32xf32>

// -----

%h = walrus.alloc : hbm<32x32xf32>
%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{`dst` is f32[32:0, 32], which writes some elements more than once}}
walrus.dma_copy %h from 0 [32 by 0, 32], %a : hbm<32x32xf32>, sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
%w = walrus.alloc : sbuf<32x1xi32>
// expected-error @below {{it has both kinds of offset}}
walrus.dma_copy %a, %h, scalar_offset = %w[0, 0], vector_offset = %w : sbuf<32x32xf32>, hbm<32x32xf32>, sbuf<32x1xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%b = walrus.alloc : sbuf<32x32xbf16>
%w = walrus.alloc : sbuf<32x1xi32>
// expected-error @below {{with an offset, one side is in hbm and the other in sbuf, but both are in sbuf}}
walrus.dma_copy %a, %b, vector_offset = %w : sbuf<32x32xf32>, sbuf<32x32xbf16>, sbuf<32x1xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
%w = walrus.alloc : sbuf<32x1xi32>
// expected-error @below {{`oob_mode` is skip, which needs an `offset_limit`}}
walrus.dma_copy %a, %h, vector_offset = %w, oob_mode = skip : sbuf<32x32xf32>, hbm<32x32xf32>, sbuf<32x1xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
%w = walrus.alloc : sbuf<32x1xi32>
// expected-error @below {{`scalar_offset` is 32 x 1, but must be 1 x 1}}
walrus.dma_copy %a, %h, scalar_offset = %w : sbuf<32x32xf32>, hbm<32x32xf32>, sbuf<32x1xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
%w = walrus.alloc : sbuf<32x1xi32>
// expected-error @below {{`vector_offset` pairs rows with partitions, but there are 16 and 32}}
walrus.dma_copy %a, %h from 0 [16 by 64, 64], vector_offset = %w : sbuf<32x32xf32>, hbm<32x32xf32>, sbuf<32x1xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
%c = walrus.alloc : sbuf<32x1xf32>
// expected-error @below {{`vector_offset` holds f32, but must hold i32 or u32}}
walrus.dma_copy %a, %h, vector_offset = %c : sbuf<32x32xf32>, hbm<32x32xf32>, sbuf<32x1xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
%w = walrus.alloc : sbuf<32x1xi32>
// expected-error @below {{a run-time offset needs DGE, but `dge_mode` is none}}
walrus.dma_copy %a, %h, vector_offset = %w, dge_mode = none : sbuf<32x32xf32>, hbm<32x32xf32>, sbuf<32x1xi32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
// expected-error @below {{swdge is issued by gpsimd, not by sync}}
walrus.dma_copy %a, %h, dge_mode = swdge : sbuf<32x32xf32>, hbm<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
// expected-error @below {{trn1 has no hwdge}}
walrus.dma_copy %a, %h, dge_mode = hwdge : sbuf<32x32xf32>, hbm<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
// expected-error @below {{`src` has 1 dimensions, but must have 2 to 4}}
walrus.dma_transpose %a, %h from 0 [1024] : sbuf<32x32xf32>, hbm<32x32xf32>

// -----

%m = walrus.alloc : sbuf<32x32xui8>
// expected-error @below {{`src` holds u8, but must hold elements of 2 or 4 bytes}}
walrus.dma_transpose %m, %m : sbuf<32x32xui8>

// -----

%b = walrus.alloc : sbuf<32x32xbf16>
%h = walrus.alloc : hbm<32x32xf32>
// expected-error @below {{`dst` holds bf16, but must hold f32}}
walrus.dma_transpose %b, %h : sbuf<32x32xbf16>, hbm<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
// expected-error @below {{`dst` is 32 x 16, but must be 16 x 32}}
walrus.dma_transpose %a[:, 0:16], %h[:, 0:16] : sbuf<32x32xf32>, hbm<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
// expected-error @below {{its `dge_mode` cannot be swdge}}
walrus.dma_transpose %a, %h, dge_mode = swdge, engine = gpsimd : sbuf<32x32xf32>, hbm<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
// expected-error @below {{it has 0 sources, but must have 1 to 16}}
walrus.dma_compute %a, [] : sbuf<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%h = walrus.alloc : hbm<32x32xf32>
// expected-error @below {{without `vector_offset`, its descriptors are static}}
walrus.dma_compute %a, [%a, %h], dge_mode = swdge, engine = gpsimd : sbuf<32x32xf32>, hbm<32x32xf32>

// -----

%a = walrus.alloc : sbuf<32x32xf32>
%b = walrus.alloc : sbuf<32x32xbf16>
%h = walrus.alloc : hbm<32x32xf32>
%w = walrus.alloc : sbuf<32x1xi32>
// expected-error @below {{with `vector_offset`, it has two sources, and `dst` is one of them}}
walrus.dma_compute %a, [%b, %h], vector_offset = %w : sbuf<32x32xf32>, sbuf<32x32xbf16>, hbm<32x32xf32>, sbuf<32x1xi32>
