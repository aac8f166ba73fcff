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


def identity(*types: str) -> str:
    """A program that gives its inputs back."""
    names = ", ".join(f"%x{position}" for position in range(len(types)))
    arguments = ", ".join(f"%x{position}: {each}" for position, each in enumerate(types))
    return f"func.func @main({arguments}) -> ({', '.join(types)}) {{ return {names} : {', '.join(types)} }}"
