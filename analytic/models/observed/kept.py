"""A linear model needs only sums of its rows. Few rows are kept as well, for predictive checks and the like."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, Table
from analytic.models.base import read_inputs
from analytic.models.inputs import Inputs, is_sparse, read_targets
from analytic.models.observed.linear import L, ObservedLinear

_MOST_ROWS, _MOST_ENTRIES = 50_000, 1_000_000


class WithRows(ObservedLinear[L]):
    kept: tuple[Inputs, Array] | None = None

    def keeping(self, inputs: Inputs, y: Array) -> Self:
        if len(y) <= _MOST_ROWS and np.size(inputs.values) <= _MOST_ENTRIES:
            self.kept = inputs.copy(), y.copy()
        return self

    def updated(self, X: Table, y: ArrayLike, noise_sd: ArrayLike | None) -> Self:
        more = super().updated(X, y, noise_sd)
        if (
            not self.kept
            or noise_sd is not None
            or is_sparse(X)
            or hasattr(X, "iloc") != hasattr(self.kept[0].values, "iloc")
        ):
            return more
        new = read_inputs(self.model, X, "X", self.layout)
        return more.keeping(self.kept[0].followed_by(new), np.append(self.kept[1], read_targets(np.asarray(y), new)))

    def under(self, model: L, factor: float = 1.0) -> Self:
        other = super().under(model, factor)
        other.kept = self.kept
        return other
