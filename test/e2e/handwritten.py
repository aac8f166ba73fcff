"""Programs that JAX does not print, written as the body of a function."""

from string import ascii_lowercase

import numpy as np

_FLOATS = {
    "bfloat16": "bf16",
    "float8_e4m3": "f8E4M3",
    "float8_e4m3fn": "f8E4M3FN",
    "float8_e5m2": "f8E5M2",
    "complex64": "complex<f32>",
}


def type_of(array: np.ndarray) -> str:
    name = array.dtype.name
    element = _FLOATS.get(name) or name.replace("float", "f").replace("int", "i").replace("bool", "i1")
    return f"tensor<{''.join(f'{size}x' for size in array.shape)}{element}>"


def program(body: str, *inputs: np.ndarray, beside: str = "") -> str:
    """A module whose `@main` takes `%a`, `%b`, ... In `body`, `$a` is the type of `%a`, and the last line returns."""
    named = list(zip(ascii_lowercase, map(type_of, inputs), strict=False))
    for name, spelled in named:
        body, beside = body.replace(f"${name}", spelled), beside.replace(f"${name}", spelled)
    arguments = ", ".join(f"%{name}: {spelled}" for name, spelled in named)
    return f"module {{\nfunc.func @main({arguments}) -> ({body.rpartition(' : ')[2]}) {{\n{body}\n}}\n{beside}\n}}"
