"""One factor of a formula, fixed by the training rows so that it gives any row the same value in any company."""

import ast
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic.materializers import FactorValues
from formulaic.utils.stateful_transforms import stateful_eval

from analytic.arrays import Array
from analytic.errors import InputError
from pp_bayeslin.files.wording import listing, quoted, suggestion
from pp_bayeslin.formulas.categories import Category, Levels
from pp_bayeslin.formulas.columns import Kind, as_operand
from pp_bayeslin.formulas.functions import FUNCTIONS, State, is_logical
from pp_bayeslin.formulas.parsing.code import Code
from pp_bayeslin.formulas.parsing.operators import MOST_COLUMNS, too_many_columns

#: What to add to a library's message, by what it says.
_HINTS = {
    "`extrapolation`": ", such as bs(x, df=5, extrapolation='extend')",
    "dtype=float64 and str": ". Dates count as days, so compare a part of one, as in I(date.dt.year >= 2000)",
    "truth value of": ". For and, or, not, if and max, write (x > 1) & (x < 5), |, ~, np.where and np.maximum",
}


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """A formula is the user's code, so whatever it raises is bad input. Values that are not finite are found later."""
    try:
        with np.errstate(all="ignore"):
            yield
    except Exception as error:
        hint = "".join(hint for sign, hint in _HINTS.items() if sign in str(error))
        cause = str(error).partition("\n")[0].partition(" Use a.")[0].rstrip(".")  # the rest may be a whole column
        raise InputError(f"{what} cannot be evaluated: {cause or repr(error)}{hint}") from None


def _matrix(value: Any, rows: int) -> Array:
    bare = value.to_numpy() if type(value) is pd.Series else getattr(value, "__wrapped__", value)
    matrix = np.asarray(np.column_stack(list(bare.values())) if isinstance(bare, dict) else bare)
    if matrix.ndim not in (1, 2) or len(matrix) != rows or matrix.dtype.kind not in "fiub":
        raise InputError("it must give a real number, or a row of them, for each row of the table")
    return matrix.astype(float, copy=False).reshape(rows, -1)


@dataclass(frozen=True)
class LearnedFactor:
    code: Code
    #: Of its own columns.
    kinds: Mapping[str, Kind]
    #: What formulaic keeps, for each call of a transform.
    state: dict[str, State] = field(default_factory=dict)
    #: None for a numeric factor.
    levels: Levels | None = None
    width: int = 1
    #: Whether the code gives true and false; whether it gives all training rows one value; whether it has a summary.
    is_logical: bool = False
    is_constant: bool = False
    has_summary: bool = False

    @property
    def origin(self) -> pd.Timestamp | None:
        """The day that counts as 0. All dates in a factor share it, so that their differences are right."""
        origins = (self.kinds[use.column].origin for use in self.code.uses if not use.raw)
        return min(filter(None, origins), default=None)

    def operands(self, rows: pd.DataFrame) -> dict[str, pd.Series]:
        operands = {}
        for i, use in enumerate(self.code.uses):
            column = rows[use.column].reset_index(drop=True)
            operands[f"_use{i}"] = column if use.raw else as_operand(column, self.kinds[use.column], self.origin)
        return operands

    def _run(self, rows: pd.DataFrame) -> Any:
        if self.code.is_column:
            name = self.code.uses[0].column
            value = as_operand(rows[name], self.kinds[name], self.origin)
        else:
            value = stateful_eval(self.code.source, FUNCTIONS | self.operands(rows), None, self.state, None)
        return Category(value) if getattr(value, "dtype", np.dtype(float)).kind in "OSUT" else value

    def evaluate(self, rows: pd.DataFrame, label: str, value: Any = None) -> tuple[Array, object]:
        """The factor at these rows, checked: as numbers or places of levels, and in the form that formulaic encodes."""
        with blaming(f"{label}: {quoted(self.code.text)}"):
            value = self._run(rows) if value is None else value
            matrix = _matrix(value if self.levels is None else value.places(self.levels), len(rows))
        if self.levels is None:
            if len(bad := np.flatnonzero(~np.isfinite(matrix).all(axis=1))):
                given = ", ".join(f"{quoted(name)} is {rows[name].iloc[bad[0]]}" for name in self.code.columns)
                what = "NaN" if np.isnan(matrix[bad[0]]).any() else "infinite"
                raise InputError(f"{self._where(label, rows, bad[0])} is {what}, where {given}")
            return matrix, value if isinstance(value, FactorValues) else matrix if np.ndim(value) == 2 else matrix[:, 0]
        if len(bad := np.flatnonzero(matrix < 0)):
            unseen = pd.Series(value.data).iloc[bad[0]]
            raise InputError(
                f"{self._where(label, rows, bad[0])} has the category {quoted(unseen)}, which is not among its levels, "
                f"{listing(self.levels)}.{suggestion(unseen, self.levels)} The levels are those of the training rows, "
                "unless the formula lists them, as in C(g, levels=['a', 'b', 'c'])"
            )
        with blaming(f"formula term {quoted(self.code.text)}"):
            return matrix, value.for_formulaic(matrix[:, 0].astype(int), self.levels)

    def _where(self, label: str, rows: pd.DataFrame, at: int) -> str:
        return f"{label}, row {rows.index[at]}: {quoted(self.code.text)}"


class _Freezer(ast.NodeTransformer):
    """Replaces each summary of the rows, such as ``x.mean()``, by its value on the training rows."""

    def __init__(self, operands: dict[str, pd.Series], rows: int) -> None:
        self.operands, self.rows = operands, rows

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        names = {name.id for name in ast.walk(node) if isinstance(name, ast.Name)}
        is_transform = isinstance(node.func, ast.Name) and node.func.id in FUNCTIONS
        if is_transform or not names & self.operands.keys() or any(isinstance(n, ast.Lambda) for n in ast.walk(node)):
            return node
        value = np.asarray(stateful_eval(ast.unparse(node), FUNCTIONS | self.operands, None, {}, None))
        if value.shape[:1] == (self.rows,) or (value.dtype.kind == "O" and not value.ndim):
            return node
        if value.dtype.kind == "f" and not np.isfinite(value).all():
            raise InputError("a summary in it is not finite")
        literal = repr(value.tolist())
        return ast.parse(f"np.array({literal})" if value.ndim else literal, mode="eval").body


def learn_factor(factor: LearnedFactor, rows: pd.DataFrame, label: str) -> LearnedFactor:
    """Fix a factor that has learnt nothing yet, from all the training rows of its own columns."""
    code = factor.code
    with blaming(f"formula term {quoted(code.text)}"):
        source = ast.unparse(_Freezer(factor.operands(rows), len(rows)).visit(ast.parse(code.source, mode="eval")))
        factor = replace(factor, code=replace(code, source=source), has_summary=source != code.source)
        value = factor._run(rows)
        levels = value.learn_levels() if isinstance(value, Category) else None
        width = _matrix(value, len(rows)).shape[1] if levels is None else len(levels)
    if width > MOST_COLUMNS:
        raise too_many_columns(width, f"They come from {quoted(code.text)}")
    factor = replace(factor, levels=levels, width=width, is_logical=is_logical(value))
    whole = factor.evaluate(rows, label, value)[0]
    _require_row_by_row(factor, whole, rows)
    return replace(factor, is_constant=bool((whole == whole[0]).all()))


def _require_row_by_row(factor: LearnedFactor, whole: Array, rows: pd.DataFrame) -> None:
    """A running sum or a rank would silently change its meaning from block to block, and at new rows."""
    some = np.unique(np.linspace(0, len(rows) - 1, 7).astype(int))[:0:-1]
    if factor.code.is_column or not len(some):
        return
    try:
        again = factor.evaluate(rows.iloc[some], "")[0]
        same = again.shape == whole[some].shape and np.allclose(again, whole[some], 1e-9, 1e-12 * np.abs(again).max())
    except InputError:
        same = False
    if not same:
        raise InputError(
            f"formula term {quoted(factor.code.text)} depends on the other rows of the table, so it has no meaning "
            "at a new row. Add it to the table as a column"
        )
