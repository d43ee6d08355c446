"""Rewriting a factor's code so that its arithmetic is in doubles, and its logic on true and false.

Left to NumPy, ``t.dt.year**4`` wraps round, ``(x > 0) + (z > 0)`` never reaches 2, and ``exp(x > 0)`` has three digits.
"""

import ast

import numpy as np

from analytic.errors import InputError
from pp_bayeslin.files.wording import counted
from pp_bayeslin.formulas.functions import FUNCTIONS

_TRANSFORMS = ("poly", "scale", "center", "standardize", "bs", "cr", "cs", "cc", "exp10")
_METHODS = ("pow", "rpow", "mul", "rmul", "multiply", "add", "radd", "sub", "rsub", "subtract", "prod", "dot")
#: These work on Python's own numbers, in a scope that cannot see our functions.
_LEFT_ALONE = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def _through(function: str, node: ast.expr) -> ast.expr:
    if function != "_truth" and isinstance(node, ast.Name | ast.Constant):  # a column is in doubles already
        return node
    return ast.Call(ast.Name(function), [node], [])


def _ufunc(node: ast.expr) -> np.ufunc | None:
    match node:
        case ast.Name(name):
            found = FUNCTIONS.get(name)
        case ast.Attribute(ast.Name("np"), name):
            found = vars(np).get(name)
        case _:
            return None
    return found if isinstance(found, np.ufunc) else None


def _splits_a_comparison(node: ast.expr) -> bool:
    """Python reads ``x > 1 & b`` as ``x > (1 & b)``."""
    match node:
        case ast.BinOp(left, ast.BitAnd() | ast.BitOr(), right):
            return not (isinstance(left, ast.Compare) and isinstance(right, ast.Compare))
    return False


class InDoubles(ast.NodeTransformer):
    def __init__(self) -> None:
        self._transforms: set[str] = set()

    def visit(self, node: ast.AST) -> ast.AST:
        match node:
            case _ if isinstance(node, _LEFT_ALONE):
                return node
            case ast.Subscript(value, ast.BinOp(op=ast.Add() | ast.Sub() | ast.Mult() | ast.FloorDiv() | ast.Mod())):
                node.value = self.visit(value)  # type: ignore[assignment]  # an index must stay whole
                return node
            case ast.BinOp(op=ast.BitXor()) if any(isinstance(n, ast.Constant) for n in (node.left, node.right)):
                raise InputError("formula has ^ inside a function, where a power is written **, as in I(x**2).")
            case ast.Compare(left, _, others) if any(map(_splits_a_comparison, [left, *others])):
                raise InputError(
                    "formula has & or | beside a comparison, and Python applies them first. Put each comparison in "
                    "brackets, as in I((x > 1) & (z < 2))."
                )
        self.generic_visit(node)
        match node:
            case ast.BinOp(left, ast.BitAnd() | ast.BitOr() | ast.BitXor(), right):
                if not any(isinstance(side, ast.Constant) for side in (left, right)):  # else a mask of bits
                    node.left, node.right = _through("_truth", left), _through("_truth", right)
            case ast.BinOp(left, ast.Mult(), right):
                return ast.Call(ast.Name("_times"), [left, right], [])
            case ast.BinOp(left, operator, right) if not isinstance(operator, ast.LShift | ast.RShift):
                node.left, node.right = _through("_double", left), _through("_double", right)
            case ast.Compare(value, [ast.Eq() | ast.NotEq() as test], [ast.Constant(str()) as label]) | ast.Compare(
                ast.Constant(str()) as label, [ast.Eq() | ast.NotEq() as test], [value]
            ):
                equal = ast.Call(ast.Name("_equals"), [value, label], [])
                return equal if isinstance(test, ast.Eq) else ast.Compare(equal, [ast.Eq()], [ast.Constant(False)])
            case ast.UnaryOp(operator, operand):
                node.operand = _through("_truth" if isinstance(operator, ast.Invert) else "_double", operand)
            case ast.Call(ast.Name(name), [first, *_]) if name in _TRANSFORMS:
                node.args[0] = _through("_double", first)
                while ast.unparse(node) in self._transforms:  # of calls spelt alike, formulaic gives state to just one
                    node.args[0] = ast.Call(ast.Name("I"), [node.args[0]], [])
                self._transforms.add(ast.unparse(node))
            case ast.Call(function) if ufunc := _ufunc(function):
                _call_in_doubles(node, ufunc)
            case ast.Attribute(value, name) if name in _METHODS:
                node.value = _through("_double", value)
        return node


def _call_in_doubles(call: ast.Call, ufunc: np.ufunc) -> None:
    """NumPy would take one more argument for the place to write the result."""
    name, named = ast.unparse(call.func), {keyword.arg for keyword in call.keywords}
    if len(call.args) != ufunc.nin or named & {"out", "where", "base"}:
        given, takes = counted(len(call.args) + len(named), "argument"), "one" if ufunc.nin == 1 else "two"
        hint = "; for a base, use log2 or log10, or divide, as in I(log(x) / log(3))" if ufunc is np.log else ""
        raise InputError(f"formula gives {name} {given}, but it takes {takes}{hint}.")
    if "d" * ufunc.nin + "->d" in ufunc.types and "dtype" not in named:
        call.keywords.append(ast.keyword("dtype", ast.Name("float")))
