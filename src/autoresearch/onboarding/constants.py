"""The value of a script's constant, worked out without running the script."""

import ast
import operator
from collections.abc import Callable
from typing import Any

_OPERATORS: dict[type[ast.operator], Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
}
_ENVIRONMENT = ("os.environ.get", "os.getenv", "environ.get", "getenv")


def is_assigned(module: ast.Module, name: str) -> bool:
    return bool(_assignments(module, name))


def constant(module: ast.Module, name: str) -> float | None:
    """None unless it is set once, at the top level, by arithmetic. An environment variable counts as its default."""
    try:
        return _named(module, name)
    except (ValueError, ArithmeticError, RecursionError):
        return None


def _assignments(module: ast.Module, name: str) -> list[ast.Name]:
    names = (node for node in ast.walk(module) if isinstance(node, ast.Name))
    return [node for node in names if node.id == name and isinstance(node.ctx, ast.Store)]


def _named(module: ast.Module, name: str) -> float:
    assignments = _assignments(module, name)
    for statement in module.body:
        match statement:
            case ast.Assign([target], value) | ast.AnnAssign(target, _, ast.expr() as value) if [target] == assignments:
                return _evaluate(module, value)
    raise ValueError(name)


def _evaluate(module: ast.Module, node: ast.expr) -> float:
    match node:
        case ast.Constant(int() | float() | str() as value):
            return float(value)
        case ast.Name(name):
            return _named(module, name)
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            return float(_OPERATORS[type(sign)](_evaluate(module, left), _evaluate(module, right)))
        case ast.Call(ast.Name("int" | "float" | "str" as kind), [argument], []):
            number = _evaluate(module, argument)
            return float(int(number)) if kind == "int" else number
        case ast.Call(function, [_, default], []) if ast.unparse(function) in _ENVIRONMENT:
            return _evaluate(module, default)
    raise ValueError(ast.unparse(node))
