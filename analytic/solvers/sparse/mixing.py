"""The part of a prior's root that changes with θ: each weight's unknown scale, and the correlations within a level."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np
import scipy

from analytic.arrays import Array, Indices
from analytic.distributions.scales import ScalePrior
from analytic.solvers.prior import WeightPrior


class Mixing:
    """The lower triangular M(θ) = Σ cₖ(θ)·parts[k], over the weights that are not fixed. A part holds only ones.

    Part 0 has the `constant` weights, with c = 1. Then comes one for each unknown scale of independent weights, and
    one for each entry of each correlated group's Cholesky factor. Vectors and coefficients have a column for each θ.
    """

    def __init__(self, prior: WeightPrior, unknowns: Sequence[ScalePrior], floored: Callable[[Array], Array]) -> None:
        free = prior.sd > 0
        size, place = int(free.sum()), np.cumsum(free) - 1
        axis = np.full(size, -1)  # which unknown is each weight's sd; the last row of `scales` below holds ones
        for scale, weights in prior.unknown.items():
            axis[weights[free]] = unknowns.index(scale)
        blocks = [(place[places], matrix) for places, matrix in prior.correlated]
        alone = np.ones(size, bool)
        for places, _ in blocks:
            alone[places] = False
        self._axes = [-1, *np.unique(axis[alone & (axis >= 0)])]
        spans: list[tuple[Indices, Indices]] = [(np.flatnonzero(alone & (axis == k)),) * 2 for k in self._axes]
        spans += [(places[i], places[j]) for places, _ in blocks for i in range(len(places)) for j in range(i + 1)]
        self.parts = [scipy.sparse.csr_array((np.ones(len(at[0])), at), (size, size)) for at in spans]
        self.constant, self._unknowns, self._floored = alone & (axis < 0), unknowns, floored
        self._blocks = [(axis[places[:, 0]], matrix) for places, matrix in blocks]
        self._diagonal, self._below = np.zeros(size, int), []
        for k, (rows, columns) in enumerate(spans):
            if np.array_equal(rows, columns):
                self._diagonal[rows] = k
            else:  # a term's levels lie side by side
                self._below.append((k, slice(rows[0], rows[-1] + 1), slice(columns[0], columns[-1] + 1)))

    def coefficients(self, theta: Array) -> Array:
        scales = np.vstack([self._floored(theta).T, np.ones(len(theta))])
        values, found = dict(zip(self._unknowns, theta.T, strict=True)), [*scales[self._axes]]
        for axes, matrix in self._blocks:
            found += [scales[k] * entry for k, row in zip(axes, matrix.lower(values), strict=True) for entry in row]
        return np.array(found)

    def times(self, c: Array, u: Array, *, transposed: bool = False) -> Array:
        product = c.take(self._diagonal, 0) * u
        for k, rows, columns in self._below:
            product[columns if transposed else rows] += c[k] * u[rows if transposed else columns]
        return product

    def solve(self, c: Array, v: Array) -> tuple[Array, Array]:
        """M⁻¹v, and log |M|."""
        diagonal = c.take(self._diagonal, 0)
        u = v / diagonal
        for k, rows, columns in self._below:
            u[rows] -= c[k] / diagonal[rows] * u[columns]
        return u, np.log(diagonal).sum(0)
