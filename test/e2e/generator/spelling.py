"""Ops that JAX does not print.

Such an op is traced as a composite, whose decomposition says in common ops what it means. XLA runs that. For Floe, the
composite is replaced in the text by the op itself, so the two share no definition of it.
"""

import re
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from handwritten import type_of
from jax import lax

_COMPOSITE = re.compile(
    r'(?P<result>%\w+)(?P<count>:\d+)? = stablehlo\.composite "spelled\.as_(?P<text>\w+)" (?P<operands>[^{]*)'
    r"\{.*\} : (?P<signature>.*)"
)
_DECOMPOSITION = re.compile(r"^  func\.func private @spelled\..*?^  \}\n", re.MULTILINE | re.DOTALL)
_TYPE = re.compile(r"tensor<.*?>+")


def spelled(text: str, meaning: Callable[..., Any], *operands: jax.Array) -> Any:
    """The results of the ops in `text`, which must be those of `meaning(*operands)`.

    In `text` the operands are `%a`, `%b`, ..., of the types `$a`, `$b`, ... The last op defines `%0`, which stands for
    all the results, of the types `$0`, `$1`, ... `$signature` is the function type from the operands to the results.
    """
    return lax.composite(meaning, f"spelled.as_{text.encode().hex()}")(*operands)


def custom_call(target: str, meaning: Callable[..., Any], *operands: jax.Array, config: object = "") -> Any:
    names = ", ".join(f"%{name}" for name in "abc"[: len(operands)])
    text = f'%0 = stablehlo.custom_call @"{target}"({names}) {{backend_config = "{config}"}} : $signature'
    return spelled(text, meaning, *operands)


def scalar_type(dtype: np.dtype[Any]) -> str:
    return type_of(np.zeros((), dtype))


def respell(module: str) -> str:
    """The module as Floe gets it."""
    module = _COMPOSITE.sub(_expand, _DECOMPOSITION.sub("", module))
    return module.replace("{\n  func.func", '{\n  sdy.mesh @mesh = <["x"=1]>\n  func.func', "@mesh" in module)


def _expand(composite: re.Match[str]) -> str:
    result, signature = composite["result"], composite["signature"]
    operand_types, result_types = map(_TYPE.findall, signature.split(" -> "))
    operands = composite["operands"].replace(",", " ").split()
    meanings = {"%0": result + (composite["count"] or ""), "$signature": signature}
    for name, operand, spelled_type in zip("abcdefg", operands, operand_types, strict=False):
        meanings |= {f"%{name}": operand, f"${name}": spelled_type}
    meanings |= {f"${number}": spelled_type for number, spelled_type in enumerate(result_types)}
    # Any other name is the text's own, and must differ from those of its other uses.
    text = bytes.fromhex(composite["text"]).decode()
    return re.sub(r"[%$]\w+", lambda name: meanings.get(name[0], f"{name[0]}_{result[1:]}"), text)
