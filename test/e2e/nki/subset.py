"""The Python that NKI's default front end takes, as a check of a kernel's syntax tree.

AWS's compiler does not run a kernel. It reads the source of the kernel and of every function that it calls. The rules
are from AWS's language guide and release notes, and from the errors that users have reported.
"""

import ast
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

STATEMENTS = (ast.Assign, ast.AugAssign, ast.Assert, ast.Expr, ast.For, ast.FunctionDef, ast.If, ast.Pass, ast.Return)
EXPRESSIONS = (
    *(ast.Attribute, ast.BinOp, ast.BoolOp, ast.Call, ast.Compare, ast.Constant, ast.IfExp),
    *(ast.List, ast.Name, ast.Slice, ast.Subscript, ast.Tuple, ast.UnaryOp),
)
BUILTINS = {"abs", "float", "int", "len", "max", "min", "print", "range"}
MODULES = {"nl", "ncc", "nisa"}
# Each with the position of its body among the arguments.
LOOPS = {"nl.while_loop": 1, "nl.fori_loop": 2}


def check(kernel: Callable[..., Any]) -> None:
    tree = ast.parse(Path(kernel.__code__.co_filename).read_text())
    functions = {node.name: node for node in tree.body if isinstance(node, ast.FunctionDef)}
    assert kernel.__qualname__ in functions, "a kernel is a function of its module"
    pending, seen = [kernel.__qualname__], set()
    while pending:
        if (name := pending.pop()) not in seen:
            seen.add(name)
            pending += _check_function(functions[name], set(functions))


def _nodes(function: ast.FunctionDef) -> Iterator[ast.AST]:
    for part in [function.args, *function.body]:
        yield from ast.walk(part)


def _check_function(function: ast.FunctionDef, top_level: set[str]) -> set[str]:
    """Gives the other functions of the module that it names."""
    nodes = list(_nodes(function))
    inner = {node.name for node in nodes if isinstance(node, ast.FunctionDef)}
    names = [node for node in nodes if isinstance(node, ast.Name)]
    local = {node.arg for node in nodes if isinstance(node, ast.arg)}
    local |= {name.id for name in names if isinstance(name.ctx, ast.Store)}
    loops = [node for node in nodes if isinstance(node, ast.Call) and ast.unparse(node.func) in LOOPS]
    bodies = [loop.args[LOOPS[ast.unparse(loop.func)]] for loop in loops]

    for node in nodes:
        at = f"line {getattr(node, 'lineno', function.lineno)}"
        if isinstance(node, ast.stmt | ast.expr):
            assert isinstance(node, STATEMENTS + EXPRESSIONS), f"{at}: NKI has no {type(node).__name__}"
        if isinstance(node, ast.arguments):
            assert not (node.kwonlyargs or node.vararg or node.kwarg), f"{at}: a signature has no `*`"
        if isinstance(node, ast.keyword):
            assert node.arg, f"{at}: a call has no `**`"
        assert not isinstance(node, ast.Is | ast.IsNot), f"{at}: NKI has no `is`"
    for name in names:
        at = f"line {name.lineno}"
        assert name.id not in inner or name in bodies, f"{at}: an inner function can only be the body of a loop"
        assert name.id in local | inner | top_level | BUILTINS | MODULES, f"{at}: `{name.id}` is unbound in NKI"
    return {name.id for name in names} & top_level - local
