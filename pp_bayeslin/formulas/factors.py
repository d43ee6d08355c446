"""One factor of a formula, fixed by the training rows so that it gives any row the same value in any company."""

import ast
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from formulaic.errors import DataMismatchWarning
from formulaic.materializers import FactorValues
from formulaic.utils.stateful_transforms import stateful_eval

from analytic.errors import InputError
from pp_bayeslin.files.wording import listing, quoted, suggestion
from pp_bayeslin.formulas.code import FUNCTIONS, Code
from pp_bayeslin.formulas.columns import Kind, as_operand
from pp_bayeslin.formulas.terms import MOST_COLUMNS, too_many_columns


@contextmanager
def blaming(what: str) -> Iterator[None]:
    """A formula is the user's code, so whatever it raises is bad input. Values that are not finite are found later."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings():
            warnings.simplefilter("error", DataMismatchWarning)
            yield
    except DataMismatchWarning as warning:
        raise InputError(f"{what}: {str(warning).partition('. They')[0]}. Add them to levels=") from None
    except Exception as error:
        hint = ", such as bs(x, df=5, extrapolation='extend')" if "`extrapolation`" in str(error) else ""
        cause = str(error).partition("\n")[0].rstrip(".") or repr(error)  # the rest may be a whole column
        raise InputError(f"{what} cannot be evaluated: {cause}{hint}") from None


def _bare(value: Any) -> Any:
    return getattr(value, "__wrapped__", value)


def _is_categorical(value: Any) -> bool:
    if isinstance(value, FactorValues) and value.__formulaic_metadata__.kind.value != "unknown":
        return value.__formulaic_metadata__.kind.value == "categorical"
    return not isinstance(_bare(value), dict) and getattr(value, "dtype", np.dtype(float)).kind in "OSUT"


def _matrix(value: Any, rows: int) -> np.ndarray:
    bare = _bare(value)
    matrix = np.asarray(np.column_stack(list(bare.values())) if isinstance(bare, dict) else bare)
    if matrix.ndim not in (1, 2) or len(matrix) != rows or matrix.dtype.kind not in "fiub":
        raise InputError("it must give a real number, or a row of them, for each row of the table")
    return matrix.astype(float, copy=False).reshape(rows, -1)


def _as_number(label: object) -> int | float | None:
    """A label as the number that it spells, so that 2, 2.0, '2' and '2,0' are one level."""
    text = str(label).replace("_", "?")
    if not re.fullmatch(r"[-+]?[1-9][0-9]{0,2},[0-9]{3}", text):  # which may group thousands
        text = text.replace(",", ".")
    for kind in (int, float):
        try:
            number = kind(text)
        except ValueError:
            continue
        return None if not abs(number) < np.inf else int(number) if number == int(number) else number
    return None


@dataclass(frozen=True)
class LearnedFactor:
    code: Code
    #: What formulaic's transforms keep: means, knots, recurrence coefficients.
    state: dict[str, Any] = field(default_factory=dict)
    #: None for a numeric factor.
    levels: tuple[Any, ...] | None = None
    width: int = 1

    def _operands(self, rows: pd.DataFrame, kinds: Mapping[str, Kind]) -> dict[str, Any]:
        uses = enumerate(self.code.uses)
        return {f"_use{i}": as_operand(rows[use.column], kinds[use.column], use.raw) for i, use in uses}

    def _run(self, operands: dict[str, Any]) -> Any:
        if self.code.source in operands:
            return operands[self.code.source]
        return stateful_eval(self.code.source, FUNCTIONS | operands, None, self.state, None)

    def values(self, rows: pd.DataFrame, kinds: Mapping[str, Kind], label: str) -> Any:
        """The factor at these rows, checked, in the form that formulaic encodes."""
        with blaming(f"{label}: {quoted(self.code.text)}"):
            value = self._run(self._operands(rows, kinds))
            matrix = _matrix(value, len(rows)) if self.levels is None else None
        if matrix is not None:
            self._require_finite(matrix, rows, label)
            return value if isinstance(value, FactorValues) else matrix if np.ndim(value) == 2 else matrix[:, 0]
        coded = pd.Series(self._coded(value, rows, label))
        return FactorValues(coded, metadata=value.__formulaic_metadata__) if isinstance(value, FactorValues) else coded

    def _require_finite(self, matrix: np.ndarray, rows: pd.DataFrame, label: str) -> None:
        if len(bad := np.flatnonzero(~np.isfinite(matrix).all(axis=1))):
            given = ", ".join(f"{quoted(name)} is {rows[name].iloc[bad[0]]}" for name in self.code.columns)
            what = "NaN" if np.isnan(matrix[bad[0]]).any() else "infinite"
            raise InputError(f"{label}, row {rows.index[bad[0]]}: {quoted(self.code.text)} is {what}, where {given}")

    def _coded(self, value: Any, rows: pd.DataFrame, label: str) -> pd.Categorical:
        levels = self.levels or ()
        key = str if isinstance(levels[0], str) else _as_number
        place = {level: i for i, level in enumerate(levels)}
        codes, seen = pd.factorize(pd.Series(_bare(value)))
        coded = np.array([*(place.get(key(one), -1) for one in seen), -1])[codes]
        if len(bad := np.flatnonzero(coded < 0)):
            unseen = seen[codes[bad[0]]] if codes[bad[0]] >= 0 else "NaN"
            raise InputError(
                f"{label}, row {rows.index[bad[0]]}: {quoted(self.code.text)} has the category {quoted(unseen)}, which "
                f"the training rows do not.{suggestion(unseen, levels)} They have {listing(levels)}"
            )
        return pd.Categorical.from_codes(coded, pd.Index(levels, dtype=object))


class _Freezer(ast.NodeTransformer):
    """Replaces each summary of the rows, such as ``x.mean()``, by its value on the training rows."""

    def __init__(self, operands: dict[str, Any], rows: int) -> None:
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


def _levels(value: Any) -> tuple[Any, ...]:
    """The levels that occur: in a categorical's own order, else numbers by size and text by code point."""
    column = pd.Series(_bare(value))
    ordered = isinstance(column.dtype, pd.CategoricalDtype)
    seen = list(column.cat.remove_unused_categories().cat.categories if ordered else column.dropna().unique())
    if not seen:
        raise InputError("it has no value")
    numbers: list[Any] = [_as_number(one) for one in seen]
    # 1.1 and 1.10 may be two codes; then they stay text.
    levels = numbers if None not in numbers and len(set(numbers)) == len(seen) else list(map(str, seen))
    return tuple(dict.fromkeys(levels if ordered else sorted(levels)))


def learn_factor(code: Code, rows: pd.DataFrame, kinds: Mapping[str, Kind], label: str) -> LearnedFactor:
    """Fix a factor from all the training rows of its own columns."""
    factor = LearnedFactor(code)
    with blaming(f"formula term {quoted(code.text)}"):
        operands = factor._operands(rows, kinds)
        frozen = _Freezer(operands, len(rows)).visit(ast.parse(code.source, mode="eval"))
        factor = LearnedFactor(replace(code, source=ast.unparse(frozen)))
        value = factor._run(operands)
        if _is_categorical(value):
            levels = _levels(value)
            factor = replace(factor, levels=levels, width=len(levels))
            whole = factor._coded(value, rows, label).codes[:, None]
        else:
            whole = _matrix(value, len(rows))
            factor = replace(factor, width=whole.shape[1])
    if factor.width > MOST_COLUMNS:
        raise too_many_columns(factor.width, f"They come from {quoted(code.text)}")
    factor._require_finite(whole, rows, label)
    _require_row_by_row(factor, whole, rows, kinds)
    return factor


def _require_row_by_row(
    factor: LearnedFactor, whole: np.ndarray, rows: pd.DataFrame, kinds: Mapping[str, Kind]
) -> None:
    """A running sum or a rank would silently change its meaning from block to block, and at new rows."""
    some = np.unique(np.linspace(0, len(rows) - 1, 7).astype(int))[:0:-1]
    if factor.code.source == "_use0" or not len(some):
        return
    try:
        value = factor.values(rows.iloc[some], kinds, "")
        again = _matrix(value, len(some)) if factor.levels is None else _bare(value).cat.codes.to_numpy()[:, None]
        same = again.shape == whole[some].shape and np.allclose(again, whole[some], 1e-9, 1e-12 * np.abs(again).max())
    except InputError:
        same = False
    if not same:
        raise InputError(
            f"formula term {quoted(factor.code.text)} depends on the other rows of the table, so it has no meaning "
            "at a new row. Add it to the table as a column"
        )
