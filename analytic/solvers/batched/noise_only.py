"""Many weights and one unknown, the noise. One decomposition then serves every node, at a cost of O(N) each."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property

import numpy as np
import scipy

from analytic.arrays import Array
from analytic.distributions.conditional import Conditional
from analytic.distributions.normal import Normal
from analytic.distributions.scales import ScalePrior
from analytic.models.noise import Noise
from analytic.solvers.batched.least_squares import LeastSquares, Projected
from analytic.solvers.prior import WeightPrior
from analytic.solvers.summary import Summary

#: From this many weights on, it saves seconds. With fewer, a QR at each node is as quick and reaches further in σ.
MANY_WEIGHTS = 40


class NoiseOnly(LeastSquares):
    """In v the data's precision and the prior's add up to the identity, so one rotation makes both diagonal."""

    def __init__(
        self,
        priors: Mapping[str, ScalePrior],
        noise: Noise,
        prior: WeightPrior,
        summary: Summary,
        names: tuple[str, ...],
    ) -> None:
        super().__init__(priors, noise, prior, summary, names)
        data, rows = self._data_rows, self._prior_rows
        u, self._from_data, rotation = scipy.linalg.svd(data[:-1, :-1], lapack_driver="gesvd")
        self._rotation, self._seen = rotation.T, u.T @ data[:-1, -1]
        turned = rows[:, :-1] @ self._rotation
        self._from_prior, self._pull = np.square(turned).sum(0), turned.T @ rows[:, -1]
        self._unexplained, self._turned = data[-1, -1] ** 2, turned
        self.cost = 8 * len(data)

    @staticmethod
    def operations_for(size: int) -> float:
        return 2.0 * size**2 + 1e4

    def diagonal(self, theta: Array) -> tuple[Array, Array, Array]:
        """The means and sds of the rotated v, which are independent, and σ over its guess."""
        ratio = self._ratio(theta)
        precision = (self._from_data / ratio) ** 2 + self._from_prior
        return (self._from_data * self._seen / ratio**2 + self._pull) / precision, precision**-0.5, ratio[:, 0]

    def evidence(self, theta: Array) -> tuple[Array, Array]:
        mean, sd, ratio = self.diagonal(theta)
        misfit = (np.square(self._seen - self._from_data * mean).sum(1) + self._unexplained) / ratio**2
        misfit += np.square(self._prior_rows[:, -1] - mean @ self._turned.T).sum(1)
        return self._from_misfit(theta, misfit, -2 * np.log(sd).sum(1))

    def _projected(self, both: Array, rows: Array, typical: Callable[[], Normal]) -> Conditional:
        return _Independent(self, both[:, -1], both[:, :-1] @ self._rotation, rows, typical)


class _Independent(Projected):
    _solver: NoiseOnly

    def gaussians(self, theta: Array) -> tuple[Array, Array]:
        mean, sd, _ = self._solver.diagonal(theta)
        return mean @ self._matrix.T, self._matrix * sd[:, None, :]

    def marginals(self, theta: Array) -> tuple[Array, Array]:
        mean, sd, _ = self._solver.diagonal(theta)
        return mean @ self._matrix.T, np.sqrt(sd**2 @ self._squares)

    @cached_property
    def _squares(self) -> Array:
        return np.square(self._matrix.T)

    def whiten(self, theta: Array, x: Array, count: int) -> tuple[Array, Array]:
        if count < self._matrix.shape[1]:
            return super().whiten(theta, x, count)
        (mean, sd, _), framed = self._solver.diagonal(theta), self.frame.whiten(self._matrix.T).T
        v = np.linalg.solve(framed, self.frame.whiten(x - self.base).T).T
        return (v - mean) / sd, np.linalg.slogdet(framed)[1] + np.log(sd).sum(1) + self.frame.log_volume

    def draw(self, theta: Array, rng: np.random.Generator) -> Array:
        mean, sd, _ = self._solver.diagonal(theta)
        return self.base + (mean + sd * rng.standard_normal(sd.shape)) @ self._matrix.T
