"""The Python inside a formula, such as ``log(x)``, with each column's name replaced by a name of ours.

So a name from a data file is never evaluated, and a column may be called `class`, `C` or `log`.
"""

import ast
import builtins
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from formulaic.parser.types import Factor
from formulaic.transforms import TRANSFORMS, stateful_transform

from analytic.arrays import whole_number
from analytic.errors import InputError
from analytic.models.features import MOST_DEGREE
from pp_bayeslin.files.tables.layout import tidy
from pp_bayeslin.files.wording import quoted, suggestion
from pp_bayeslin.formulas.terms import unquote

#: The most basis functions of one spline.
MOST_DF = 1_000


@stateful_transform
def _poly(x: Any, degree: int = 1, raw: bool = False, _state: Any = None) -> Any:
    whole_number(degree, "degree", 1, MOST_DEGREE)
    if not raw and not _state and degree >= (distinct := len(np.unique(x))):
        raise InputError(f"degree must be below the number of distinct values, which is {distinct}")
    return TRANSFORMS["poly"](x, degree, raw, _state=_state)


def _limited(spline: Any) -> Any:
    def limited(x: Any, df: int | None = None, *args: Any, _state: Any = None, **options: Any) -> Any:
        if df is not None:
            whole_number(df, "df", 1, MOST_DF)
        whole_number(
            options.get("degree", args[1] if spline is TRANSFORMS["bs"] and args[1:] else 0), "degree", 0, MOST_DEGREE
        )
        return spline(x, df, *args, _state=_state, **options)

    return stateful_transform(limited)


FUNCTIONS: dict[str, Any] = {
    **{name: function for name, function in TRANSFORMS.items() if name != "hashed"},
    **{name: _limited(TRANSFORMS[name]) for name in ("bs", "cr", "cs", "cc")},
    **{name: getattr(np, name) for name in ("sin", "cos", "tan", "sqrt", "log1p", "pi")},
    "poly": _poly,
    "exp10": lambda x: 10.0**x,  # formulaic 1.2 has x**10 under this name
}
_FROM_R = {
    "factor": "C(x)",
    "mean": "x.mean()",
    "sd": "x.std()",
    "ns": "cr(x, df=4)",
    "s": "bs(x, df=6) or cr(x, df=6)",
    "offset": "it into the response, as in I(y - z) ~ x",
}


@dataclass(frozen=True)
class Use:
    """A column as an expression uses it. A raw one, as in ``C(x)`` or ``x.dt.month``, is not turned into floats."""

    column: str
    raw: bool = False
    as_category: bool = False


@dataclass(frozen=True)
class Code:
    #: As the user wrote it.
    text: str
    #: With `_use0`, `_use1`, ... in place of the columns.
    source: str
    uses: tuple[Use, ...]

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(use.column for use in self.uses))


class _Renamer(ast.NodeTransformer):
    def __init__(self, columns: Collection[str], quoted_names: dict[str, str], bound: set[str]) -> None:
        # Python folds the identifiers that it parses: the micro sign becomes mu.
        self.columns = {unicodedata.normalize("NFKC", name): name for name in columns}
        self.columns |= {name: name for name in columns} | {alias: tidy(n) for alias, n in quoted_names.items()}
        self.bound, self.uses = bound, list[Use]()

    def _use(self, use: Use) -> ast.Name:
        if use not in self.uses:
            self.uses.append(use)
        return ast.Name(f"_use{self.uses.index(use)}")

    def _column(self, node: ast.expr) -> str | None:
        match node:
            case ast.Call(ast.Name("Q"), [ast.Constant(str(name))]):
                return tidy(name)
            case ast.Name(name) if name not in self.bound:
                known = name in FUNCTIONS or name in ("int", "float", "str", "bool")
                return self.columns.get(name, None if known and name not in ("C", "I", "Q") else name)
            case ast.Attribute():  # R's Sepal.Length
                return self.columns.get(ast.unparse(node))
        return None

    def visit(self, node: Any) -> Any:
        if (column := self._column(node)) is not None:
            return self._use(Use(column))
        match node:
            case ast.Attribute(ast.Name("np" | "contr"), _):
                return node
            case ast.Attribute(value, "dt") if (column := self._column(value)) is not None:
                return ast.Attribute(self._use(Use(column, raw=True)), "dt")
            case ast.BinOp(_, ast.BitXor(), ast.Constant() | ast.UnaryOp(ast.USub())):
                raise InputError("formula has ^ inside a function, where a power is written **, as in I(x**2)")
            case ast.Call(ast.Name(name) as function, arguments, keywords):
                if name not in FUNCTIONS and not hasattr(builtins, name):
                    hint = f" Write {_FROM_R[name]}." if name in _FROM_R else suggestion(name, FUNCTIONS)
                    raise InputError(f"formula calls {quoted(name)}, which is not known.{hint}")
                # NumPy would take a second argument for the place to write the result.
                if isinstance(FUNCTIONS.get(name), np.ufunc) and len(arguments) != 1:
                    hint = "; for a base, use log2 or log10, or divide" if name == "log" else ""
                    raise InputError(f"formula gives {name} {len(arguments)} arguments, but it takes one{hint}")
                label = self._column(arguments[0]) if name == "C" and arguments else None
                first = [] if label is None else [self._use(Use(label, raw=True, as_category=True))]
                rest = [self.visit(argument) for argument in arguments[len(first) :]]
                return ast.Call(function, first + rest, [self.generic_visit(k) for k in keywords])  # type: ignore[misc]
        return self.generic_visit(node)


def compile_factor(factor: Factor, columns: Collection[str]) -> Code:
    """The factor's code. Its columns need not exist: the table says so if they do not."""
    if factor.eval_method is Factor.EvalMethod.LOOKUP:
        return Code(factor.expr, "_use0", (Use(factor.expr),))
    text, names = unquote(factor.expr)
    try:
        tree = ast.parse(text, mode="eval")
    except SyntaxError as error:
        raise InputError(f"formula term {quoted(factor.expr)} cannot be read: {error.msg}") from None
    bound = {n.id for n in ast.walk(tree) if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    renamer = _Renamer(columns, names, bound | {n.arg for n in ast.walk(tree) if isinstance(n, ast.arg)})
    source = ast.unparse(renamer.visit(tree.body))
    if not renamer.uses:
        raise InputError(f"formula term {quoted(factor.expr)} uses no column")
    return Code(factor.expr, source, tuple(renamer.uses))
