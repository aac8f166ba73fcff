// Every setting of every plane gives the right result, on a module that mixes all four members of plane 3 and has
// addresses that depend on data.

// DEFINE: %{verify} = floe compile %s --verify -o %t
// RUN: %{verify}
// RUN: %{verify} -O0
// RUN: %{verify} --internal-tensorizer-opt-level=nki
// RUN: %{verify} --internal-tensorizer-opt-level=codegen_only
// RUN: %{verify} --internal-tensorizer-opt-level=eager
// RUN: %{verify} --internal-backend-options='--optlevel 0'
// RUN: %{verify} --internal-backend-options='--allocator lsa'
// RUN: %{verify} --internal-backend-options='--optlevel 6'
// RUN: %{verify} --internal-backend-options='--smt-allocation'
// RUN: %{verify} --internal-backend-options='--optlevel 8'

!matrix = tensor<40x40xf32>

func.func @main(%x: !matrix, %first: tensor<i32>) -> tensor<9x40xf32> {
  %a = call @square(%x) : (!matrix) -> !matrix
  %b = call @squash(%a) : (!matrix) -> !matrix
  %c = call @flip(%b) : (!matrix) -> !matrix
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %rows = stablehlo.dynamic_slice %c, %first, %zero, sizes = [9, 40]
      : (!matrix, tensor<i32>, tensor<i32>) -> tensor<9x40xf32>
  return %rows : tensor<9x40xf32>
}

func.func private @square(%x: !matrix) -> !matrix attributes {opt_level = "skip_loop_level_transformations"} {
  %y = stablehlo.dot_general %x, %x, contracting_dims = [1] x [0] : (!matrix, !matrix) -> !matrix
  return %y : !matrix
}

func.func private @squash(%x: !matrix) -> !matrix attributes {opt_level = "skip_middle_end"} {
  %y = stablehlo.tanh %x : !matrix
  return %y : !matrix
}

func.func private @flip(%x: !matrix) -> !matrix attributes {opt_level = "skip_allocators"} {
  %t = stablehlo.transpose %x, dims = [1, 0] : (!matrix) -> !matrix
  %y = stablehlo.subtract %t, %x : !matrix
  return %y : !matrix
}
