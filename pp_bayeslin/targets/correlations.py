"""The correlations of group terms in a NumPy density: C, the Cholesky factor of all of them, and its gradients."""

from collections.abc import Sequence

import numpy as np

from analytic.arrays import Array
from analytic.distributions.correlations import Lower, lower_of
from analytic.distributions.scales import ScalePrior
from analytic.solvers.prior import Correlated

#: Im f(t + ih) / h is df/dt to rounding, since nothing is subtracted (the complex-step derivative).
STEP = 1e-30


class Factor:
    """C at each row of t, whose entry for a correlation is the logit of the partial one. Vectors are rows too."""

    def __init__(self, blocks: Sequence[Correlated], priors: Sequence[ScalePrior], t: Array) -> None:
        self._blocks, self._priors, self._t = blocks, priors, t
        self._lowers = [self._lower(block, t) for block in blocks]

    def _lower(self, block: Correlated, t: Array) -> Lower:
        if not (matrix := block.matrix).prior:
            return matrix.lower({})
        partials = {pair: np.tanh(t[:, [self._priors.index(entry)]] / 2) for pair, entry in matrix.entries.items()}
        return lower_of(partials, matrix.size)

    def times(self, u: Array, *, transposed: bool = False) -> Array:
        result = u.copy() if self._blocks else u
        for (places, _), lower in zip(self._blocks, self._lowers, strict=True):
            result[:, places] = 0
            for i, row in enumerate(lower):
                for j, entry in enumerate(row):
                    result[:, places[j if transposed else i]] += entry * u[:, places[i if transposed else j]]
        return result

    def solve(self, v: Array, *, transposed: bool = False) -> Array:
        u = v.copy() if self._blocks else v
        for (places, _), lower in zip(self._blocks, self._lowers, strict=True):
            order = range(len(lower))[:: -1 if transposed else 1]
            for done, i in enumerate(order):
                for j in order[:done]:
                    u[:, places[i]] -= lower[max(i, j)][min(i, j)] * u[:, places[j]]
                u[:, places[i]] /= lower[i][i]
        return u

    def _log_det(self, block: Correlated, lower: Lower) -> Array:
        return block.places.shape[1] * np.ravel(sum(np.log(row[-1]) for row in lower))

    @property
    def log_det(self) -> Array | float:
        return sum(map(self._log_det, self._blocks, self._lowers))

    def gradient(self, left: Array, right: Array, *, less_log_det: bool) -> Array:
        """The gradient in t of leftᵀ·C·right, or of that less log |C|."""
        gradient = np.zeros(self._t.shape)
        for block in (block for block in self._blocks if block.matrix.prior):
            products = left[:, block.places] @ right[:, block.places].swapaxes(1, 2)
            for axis in map(self._priors.index, block.matrix.entries.values()):
                lower = self._lower(block, self._t + 1j * STEP * np.eye(self._t.shape[1])[axis])
                total = sum(np.ravel(x) * products[:, i, j] for i, row in enumerate(lower) for j, x in enumerate(row))
                gradient[:, axis] = np.imag(total - less_log_det * self._log_det(block, lower)) / STEP
        return gradient
