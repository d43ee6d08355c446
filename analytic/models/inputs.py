"""The inputs X, a row per observation, as an array or as any frame with named columns."""

from __future__ import annotations

import copy
import sys
import warnings
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from analytic.arrays import Array, Indices, numeric, require_finite
from analytic.errors import AccuracyWarning, InputError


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
    """X with its shape checked, matched to the layout of earlier rows if there is one. Nothing is copied."""

    def __init__(self, X: Any, name: str = "X", like: Layout | None = None, *, table: bool = False) -> None:
        self.name, self.first_row = name, 0
        is_frame = hasattr(X, "columns")
        if table:  # the feature map finds and checks its own columns
            self.values, self.layout = X, like or Layout(len(getattr(X, "columns", ())), _columns(X), False)
            return
        if is_frame:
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
                f"with a row per observation. {hint if len(X) == like.width else ''}".strip()
            )
        if like is not None and not is_frame:
            X = X.reshape(len(X)) if like.is_vector else X.reshape(len(X), width)
        self.values, self.layout = X, like or Layout(width, columns, len(X.shape) == 1)

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Inputs:
        if rows.indices(len(self)) == (0, len(self), 1):
            return self
        return self._with(getattr(self.values, "iloc", self.values)[rows], rows.start or 0)

    def require_same_order(self, index: Any, name: str) -> None:
        """Rows pair up by position, so refuse row labels which show that they were meant to pair up otherwise."""
        own: Any = getattr(self.values, "index", None)
        labelled = hasattr(index, "equals") and hasattr(own, "equals")
        if labelled and not index.equals(own) and index.is_unique and index.isin(own).all() and len(own) == len(index):
            raise InputError(
                f"{self.name} and {name} have the same row labels in different orders. Align them with "
                f"{name}.loc[{self.name}.index], or pass {name}.to_numpy() to pair the rows by position."
            )

    def take(self, rows: Indices) -> Inputs:
        return self._with(getattr(self.values, "iloc", self.values)[rows])

    @property
    def as_given(self) -> Any:
        """What a user's function of X receives: a frame, or an array of doubles, since integers' powers overflow."""
        return self.values.astype(float) if isinstance(self.values, np.ndarray) else self.values

    def _with(self, values: Any, skipped: int = 0) -> Inputs:
        other = object.__new__(Inputs)
        other.name, other.layout, other.values = self.name, self.layout, values
        other.first_row = self.first_row + skipped
        return other

    def copy(self) -> Inputs:
        """A private copy, for a result that keeps its rows."""
        return self._with(copy.deepcopy(self.values))

    def followed_by(self, other: Inputs) -> Inputs:
        if hasattr(self.values, "iloc") and hasattr(other.values, "iloc"):
            # Only a pandas frame has `iloc`, so pandas is loaded already.
            return self._with(sys.modules["pandas"].concat([self.values, other.values], ignore_index=True))
        both = np.concatenate([self.matrix, other.matrix])
        return self._with(both[:, 0] if self.layout.is_vector else both)

    @cached_property
    def unchecked(self) -> Array:
        """The n × D doubles. Checking them for NaN costs a pass that tall fits get from their sums for nothing."""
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


def _warn_if_rounded(array: Any, name: str) -> None:
    large = array.dtype.kind in "iu" and array.size and max(int(array.max()), -int(array.min())) > 2**53
    if large and (array.astype(float).astype(object) != array.astype(object)).any():
        message = f"{name} has integers that a double rounds, as nanosecond timestamps are; subtract an origin first"
        warnings.warn(message, AccuracyWarning, stacklevel=5)


def _columns(X: Any) -> tuple[str, ...] | None:
    return tuple(map(str, X.columns)) if hasattr(X, "columns") else None


def _match_by_name(frame: Any, name: str, like: Layout | None) -> Any:
    found = {str(column): column for column in frame.columns}
    if len(found) < len(frame.columns):
        repeated = [column for column, count in Counter(map(str, frame.columns)).items() if count > 1]
        raise InputError(f"{name} has more than one column named {repeated[0]!r}; rename one")
    if like is None or like.columns is None or tuple(found) == like.columns:
        return frame
    if missing := [column for column in like.columns if column not in found]:
        raise InputError(f"{name} lacks the column(s) {missing} that the model was fitted to; it has {list(found)}")
    return frame[[found[column] for column in like.columns]]


def read_targets(y: Any, inputs: Inputs) -> Array:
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
    inputs.require_same_order(getattr(y, "index", None), "y")
    _warn_if_rounded(values, "y")
    values = values.astype(float, copy=False)
    require_finite(values, "y", inputs.first_row)
    return values


def target_sums(y: Array) -> Array:
    """Σ|y| and Σ(2|y| + y): enough to tell that two fits were to different targets, whatever the order of the rows."""
    total = np.abs(y).sum()
    return np.array([total, 2 * total + y.sum()])
