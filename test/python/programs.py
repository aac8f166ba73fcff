"""Small programs as text, for the tests that need no JAX."""

ADD = """
func.func @main(%x: tensor<4x8xf32>, %y: tensor<4x8xf32>) -> tensor<4x8xf32> {
  %sum = stablehlo.add %x, %y : tensor<4x8xf32>
  return %sum : tensor<4x8xf32>
}
"""

# It counts up for as long as the count equals itself.
ENDLESS = """
func.func @main(%start: tensor<i32>) -> tensor<i32> {
  %end = stablehlo.while(%count = %start) : tensor<i32> cond {
    %more = stablehlo.compare EQ, %count, %count : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %count, %one : tensor<i32>
    stablehlo.return %next : tensor<i32>
  }
  return %end : tensor<i32>
}
"""

DRAW = """
func.func @main() -> tensor<8xf32> {
  %low = stablehlo.constant dense<0.0> : tensor<f32>
  %high = stablehlo.constant dense<1.0> : tensor<f32>
  %shape = stablehlo.constant dense<8> : tensor<1xi64>
  %drawn = stablehlo.rng %low, %high, %shape, distribution = UNIFORM
      : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<8xf32>
  return %drawn : tensor<8xf32>
}
"""


def identity(*types: str) -> str:
    """A program that gives its inputs back."""
    names = ", ".join(f"%x{position}" for position in range(len(types)))
    arguments = ", ".join(f"%x{position}: {each}" for position, each in enumerate(types))
    return f"func.func @main({arguments}) -> ({', '.join(types)}) {{ return {names} : {', '.join(types)} }}"
