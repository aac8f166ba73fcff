// RUN: walrus-opt %s --split-input-file --verify-diagnostics --walrus-split-cores

// expected-error @+1 {{is for trn1, which runs a program on one core}}
module attributes {floe.target = "trn1"} {
  func.func @main() {
    return
  }
}

// -----

!t = memref<16xi32, "hbm">
module attributes {floe.target = "trn2"} {
  func.func @main(%x: !t) {
    func.call @low(%x) : (!t) -> ()
    func.call @high(%x) : (!t) -> ()
    return
  }
  func.func private @low(%x: !t) {
    // expected-note @+1 {{the other is here}}
    %scratch = walrus.alloc at 4096 : hbm<16xi32>
    walrus.dma_copy %scratch, %x : !t, !t
    return
  }
  func.func private @high(%x: !t) attributes {walrus.core = 1} {
    // expected-error @+2 {{this buffer overlaps one that the other core may use meanwhile}}
    // expected-note @+1 {{leave the address out}}
    %scratch = walrus.alloc at 4128 : hbm<16xi32>
    walrus.dma_copy %scratch, %x : !t, !t
    return
  }
}

// -----

!t = memref<16xi32, "hbm">
module attributes {floe.target = "trn2"} {
  func.func @main(%x: !t) {
    func.call @work(%x) : (!t) -> ()
    func.call @second(%x) : (!t) -> ()
    return
  }
  func.func private @work(%x: !t) {
    // expected-error @+2 {{both cores run the function of this buffer}}
    // expected-note @+1 {{leave the address out}}
    %scratch = walrus.alloc at 4096 : hbm<16xi32>
    walrus.dma_copy %scratch, %x : !t, !t
    return
  }
  func.func private @second(%x: !t) attributes {walrus.core = 1} {
    func.call @work(%x) : (!t) -> ()
    return
  }
}
