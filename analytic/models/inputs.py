"""The inputs X, a row per observation, as an array or as any frame with named columns."""

from __future__ import annotations

import copy
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import scipy
from numpy.typing import ArrayLike

from analytic.arrays import Array, Indices, Table, numeric, require_finite, require_memory
from analytic.errors import AccuracyWarning, InputError
from analytic.labels import Labels, labels_of, require_rows_kept, require_same_rows


@dataclass(frozen=True)
class Layout:
    """The columns that a model was fitted to, which later rows must match."""

    width: int
    columns: tuple[str, ...] | None
    is_vector: bool

    @property
    def labels(self) -> tuple[str, ...]:
        return self.columns or (("x",) if self.width == 1 else tuple(f"x{i}" for i in range(self.width)))


class Inputs:
    """X with its shape checked, matched to the layout of earlier rows if there is one. Nothing dense is copied.

    `index` holds the rows' labels: X's own, or else those of the y that came with it.
    """

    def __init__(self, X: Table, name: str = "X", like: Layout | None = None, *, table: bool = False) -> None:
        self.name, self.first_row, self.index = name, 0, labels_of(X)
        is_frame = hasattr(X, "columns")
        if table:  # the feature map finds and checks its own columns
            self.values, self.layout = X, like or Layout(len(getattr(X, "columns", ())), _columns(X), False)
            return
        if is_sparse(X):
            X, columns = sparse_rows(X, name), None
        elif is_frame:
            X = _match_by_name(X, name, like)
            columns = _columns(X)
            for column, kind in getattr(X, "dtypes", {}).items() if hasattr(X, "iloc") else ():
                if kind.kind in "iu":
                    _warn_if_rounded(np.asarray(X[column]), f"column {column!r} of {name}")
        else:
            columns = (X.name,) if isinstance(getattr(X, "name", None), str) and np.ndim(X) == 1 else None
            X = np.atleast_1d(numeric(X, name))
            _warn_if_rounded(X, name)
        if len(X.shape) > 2:
            raise InputError(f"{name} must be a vector or an n × D matrix, but its shape is {X.shape}")
        width = X.shape[1] if len(X.shape) == 2 else 1
        if width == 0:
            raise InputError(f"{name} has no columns")
        if like is not None and width != like.width:
            hint = "For a single row, pass shape (1, D)." if len(X.shape) == 1 else "Is it D × n? Then transpose it."
            raise InputError(
                f"{name} has shape {X.shape}, but the model was fitted to {like.width} column(s), "
                f"with a row per observation. {hint if X.shape[0] == like.width else ''}".strip()
            )
        if like is not None and isinstance(X, np.ndarray):
            X = X.reshape(len(X)) if like.is_vector else X.reshape(len(X), width)
        self.values, self.layout = X, like or Layout(width, columns, len(X.shape) == 1)

    def __len__(self) -> int:
        return self.values.shape[0] if is_sparse(self.values) else len(self.values)

    def __getitem__(self, rows: slice) -> Inputs:
        if rows.indices(len(self)) == (0, len(self), 1):
            return self
        return self._with(self._by_position[rows], rows.start or 0)

    @property
    def _by_position(self) -> Table:
        return self.values.iloc if hasattr(self.values, "iloc") else self.values

    def require_same_rows(self, labels: Labels | None, name: str) -> None:
        require_same_rows(labels, self.index, name, self.name)

    def take(self, rows: Indices) -> Inputs:
        return self._with(self._by_position[rows])

    def passed_to(self, function: Callable[[Table], ArrayLike], name: str) -> ArrayLike:
        """Call a user's function on doubles, since integers' powers wrap round, and check its rows' labels."""
        if hasattr(self.values, "iloc") and hasattr(self.values, "columns"):
            result = _on_doubles(function, self.values)
        else:
            result = function(self.values.astype(float) if isinstance(self.values, np.ndarray) else self.values)
        require_rows_kept(labels_of(result), labels_of(self.values), name, self.name)
        return result

    def _with(self, values: Table, skipped: int = 0) -> Inputs:
        other = object.__new__(Inputs)
        other.name, other.layout, other.values = self.name, self.layout, values
        other.first_row, other.index = self.first_row + skipped, labels_of(values)
        return other

    def copy(self) -> Inputs:
        """A private copy, for a result that keeps its rows."""
        other = self._with(copy.deepcopy(self.values))
        other.index = self.index
        return other

    def followed_by(self, other: Inputs) -> Inputs:
        if hasattr(self.values, "iloc") and hasattr(other.values, "iloc"):
            # Only a pandas frame has `iloc`, so pandas is loaded already.
            return self._with(sys.modules["pandas"].concat([self.values, other.values], ignore_index=True))
        both = np.concatenate([self.matrix, other.matrix])
        return self._with(both[:, 0] if self.layout.is_vector else both)

    @cached_property
    def unchecked(self) -> Array:
        """The n × D doubles. Checking them for NaN costs a pass that tall fits get from their sums for nothing."""
        if is_sparse(self.values):
            require_memory(self.values.shape, 2, f"A dense copy of {self.name}", "Use fewer rows.")
            return self.values.toarray()
        try:
            array = numeric(self.values, self.name)
        except InputError:
            for column in getattr(self.values, "columns", ()):
                numeric(self.values[column], f"column {column!r} of {self.name}")
            raise
        return array.astype(float, copy=False).reshape(len(self), self.layout.width)

    @cached_property
    def matrix(self) -> Array:
        """The n × D doubles, all finite."""
        require_finite(self.unchecked, self.name, self.first_row, self.layout.columns)
        return self.unchecked


def is_sparse(value: object) -> bool:
    return hasattr(value, "tocsr")


def sparse_rows(value: Table, name: str) -> scipy.sparse.csr_array:
    """A private copy of a sparse matrix of finite doubles."""
    if value.ndim != 2:
        raise InputError(f"{name} is sparse, so it must be an n × D matrix, but its shape is {value.shape}")
    rows = scipy.sparse.csr_array(value)
    numeric(rows.data, name)
    rows = rows.astype(float)
    rows.sum_duplicates()
    if len(bad := np.flatnonzero(~np.isfinite(rows.data))):
        row = int(np.searchsorted(rows.indptr, bad[0], side="right")) - 1
        require_finite(rows[[row]].toarray(), name, row)
    return rows


def _on_doubles(function: Callable[[Table], ArrayLike], frame: Table) -> ArrayLike:
    """A column stays whole only if the function cannot take it as doubles, as when it is used as an index."""
    short = [column for column, kind in frame.dtypes.items() if kind.kind in "iuf" and kind != np.float64]
    try:
        return function(frame.astype(dict.fromkeys(short, float)))
    except (IndexError, KeyError, TypeError):
        result = function(frame)
    for column in short:
        with suppress(IndexError, KeyError, TypeError):
            result = function(wider := frame.astype({column: float}))
            frame = wider
    # A column that stayed whole may be raised to a power too. In a shorter type, that would wrap round sooner.
    for column in [column for column in short if frame[column].dtype.kind in "iu"]:
        if frame[column].abs().max() < 2**31:
            wide, narrow = (function(frame.astype({column: kind})) for kind in (np.int64, np.int32))
            if (
                not is_sparse(wide)
                and not np.array_equal(wide, narrow)
                and np.abs(np.asarray(wide, float)).max() > 2**55
            ):
                raise InputError(
                    f"column {column!r} is used both as whole numbers and in products, which then wrap round. "
                    f"Write X[{column!r}].astype(float) in the products."
                )
            frame = frame.astype({column: np.int64})
            result = wide
    return result


def _warn_if_rounded(array: Any, name: str) -> None:
    large = array.dtype.kind in "iu" and array.size and max(int(array.max()), -int(array.min())) > 2**53
    if large and (array.astype(float).astype(object) != array.astype(object)).any():
        message = f"{name} has integers that a double rounds, as nanosecond timestamps are; subtract an origin first"
        warnings.warn(message, AccuracyWarning, stacklevel=5)


def _columns(X: Table) -> tuple[str, ...] | None:
    return tuple(map(str, X.columns)) if hasattr(X, "columns") else None


def _match_by_name(frame: Table, name: str, like: Layout | None) -> Table:
    found = {str(column): column for column in frame.columns}
    if len(found) < len(frame.columns):
        repeated = [column for column, count in Counter(map(str, frame.columns)).items() if count > 1]
        raise InputError(f"{name} has more than one column named {repeated[0]!r}; rename one")
    if like is None or like.columns is None or tuple(found) == like.columns:
        return frame
    if missing := [column for column in like.columns if column not in found]:
        raise InputError(f"{name} lacks the column(s) {missing} that the model was fitted to; it has {list(found)}")
    return frame[[found[column] for column in like.columns]]


def read_targets(y: ArrayLike | None, inputs: Inputs) -> Array:
    """y as a vector with an entry for each row of the inputs."""
    if y is None:
        raise InputError("y is missing: pass X and y, or an iterable of (X, y) chunks")
    values = np.atleast_1d(numeric(y, "y"))
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim != 1:
        raise InputError(f"y must be a vector, but its shape is {values.shape}")
    if len(values) != len(inputs):
        hint = ""
        if inputs.layout.width == len(values):
            hint = " It looks like the book's D × n layout; here X is n × D, a row per observation, so pass X.T."
        raise InputError(f"{inputs.name} has {len(inputs)} rows but y has {len(values)} values.{hint}")
    inputs.require_same_rows(labels_of(y), "y")
    if inputs.index is None:
        inputs.index = labels_of(y)
    _warn_if_rounded(values, "y")
    values = values.astype(float, copy=False)
    require_finite(values, "y", inputs.first_row)
    return values


def target_sums(y: Array) -> Array:
    """Σ|y| and Σ(2|y| + y): enough to tell that two fits were to different targets, whatever the order of the rows."""
    total = np.abs(y).sum()
    return np.array([total, 2 * total + y.sum()])
