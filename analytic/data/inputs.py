"""The inputs X, a row per observation, as an array or as any frame with named columns."""

from __future__ import annotations

import copy
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from analytic.arrays import Array, numeric, require_finite
from analytic.errors import InputError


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
        else:
            columns = (X.name,) if isinstance(getattr(X, "name", None), str) and np.ndim(X) == 1 else None
            X = np.atleast_1d(numeric(X, name))
        if len(X.shape) > 2:
            raise InputError(f"{name} must be a vector or an n × D matrix, but its shape is {X.shape}")
        width = X.shape[1] if len(X.shape) == 2 else 1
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
    index, other = (getattr(x, "index", None) for x in (y, inputs.values))
    if hasattr(index, "equals") and hasattr(other, "equals"):
        _require_same_order(index, other, inputs.name)
    values = values.astype(float, copy=False)
    require_finite(values, "y", inputs.first_row)
    return values


def _require_same_order(index: Any, other: Any, name: str) -> None:
    if not index.equals(other) and index.is_unique and index.isin(other).all():
        raise InputError(
            f"{name} and y have the same row labels in different orders. Align them with y.loc[{name}.index], "
            "or pass y.to_numpy() to pair the rows by position."
        )
