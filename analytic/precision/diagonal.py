"""A diagonal matrix that takes part in products and sums, plain or wide, without being formed."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from analytic.arrays import Mask
from analytic.precision.wide import Number, Wide, rounded, widen


@dataclass(frozen=True, eq=False)
class Diagonal:
    """diag(entries), or only its columns that are `kept`. The others must be zero."""

    entries: Number
    kept: Mask | None = None
    transposed: bool = False

    __array_ufunc__ = None  # arrays then leave `a @ D` and `a + D` to this class

    @property
    def T(self) -> Diagonal:
        return replace(self, transposed=not self.transposed)

    def __matmul__(self, x: Number) -> Number:
        entries = self.entries if x.ndim == 1 else self.entries[:, None]
        if self.kept is None or self.kept.all():
            return x * entries
        if self.transposed:
            return x[self.kept] * entries[self.kept]
        return x[np.maximum(np.cumsum(self.kept) - 1, 0)] * entries

    def __rmatmul__(self, x: Number) -> Number:
        return (self.T @ x.T).T

    def __radd__(self, a: Number) -> Number:
        """A plain matrix is overwritten, since it may fill much of the memory."""
        if isinstance(a, Wide):
            return a + widen(self.entries, a.words).each(lambda part: np.diag(np.broadcast_to(part, len(a))))
        a[np.diag_indices(len(a))] += rounded(self.entries)
        return a
