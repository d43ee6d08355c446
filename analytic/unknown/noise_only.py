"""Many weights and one unknown, the noise. One decomposition then serves every node, at a cost of O(N) each."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np
import scipy

from analytic.arrays import Array
from analytic.distributions.normal import Normal
from analytic.unknown.family import Family
from analytic.unknown.linear import LinearProblem, Projected

#: From this many weights on, it saves seconds. With fewer, a QR at each node is as quick and reaches further in σ.
MANY_WEIGHTS = 40


class NoiseOnlyProblem(LinearProblem):
    """In v the data's precision and the prior's add up to the identity, so one rotation makes both diagonal."""

    def _prepare(self) -> None:
        data, prior = self._data_rows, self._prior_rows
        u, self._from_data, rotation = scipy.linalg.svd(data[:-1, :-1], lapack_driver="gesvd")
        self._rotation, self._seen = rotation.T, u.T @ data[:-1, -1]
        turned = prior[:, :-1] @ self._rotation
        self._from_prior, self._pull = np.square(turned).sum(0), turned.T @ prior[:, -1]
        self._unexplained, self._turned = data[-1, -1] ** 2, turned
        self.cost, self.operations = 8 * len(data), 2.0 * len(data) ** 2

    def diagonal(self, theta: Array) -> tuple[Array, Array, Array]:
        """The means and sds of the rotated v, which are independent, and σ over its guess."""
        ratio = self.noise_sd(theta) / self._sd
        precision = (self._from_data / ratio) ** 2 + self._from_prior
        return (self._from_data * self._seen / ratio**2 + self._pull) / precision, precision**-0.5, ratio[:, 0]

    def _log_evidence(self, theta: Array) -> Array:
        mean, sd, ratio = self.diagonal(theta)
        misfit = (np.square(self._seen - self._from_data * mean).sum(1) + self._unexplained) / ratio**2
        misfit += np.square(self._prior_rows[:, -1] - mean @ self._turned.T).sum(1)
        return self._constant - self._rows * np.log(ratio) + np.log(sd).sum(1) - misfit / 2  # GPML 2.6

    def _family(self, base: Array, m: Array, c: Array, typical: Callable[[], Normal]) -> Family:
        return _Independent(self, base, m @ self._rotation, c, typical)


class _Independent(Projected):
    _problem: NoiseOnlyProblem

    def gaussians(self, theta: Array) -> tuple[Array, Array]:
        mean, sd, _ = self._problem.diagonal(theta)
        return mean @ self._matrix.T, self._matrix * sd[:, None, :]

    def marginals(self, theta: Array) -> tuple[Array, Array]:
        mean, sd, _ = self._problem.diagonal(theta)
        return mean @ self._matrix.T, np.sqrt(sd**2 @ self._squares)

    @cached_property
    def _squares(self) -> Array:
        return np.square(self._matrix.T)

    def whiten(self, theta: Array, x: Array, count: int) -> tuple[Array, Array]:
        if count < self._matrix.shape[1]:
            return super().whiten(theta, x, count)
        (mean, sd, _), framed = self._problem.diagonal(theta), self.frame.whiten(self._matrix.T).T
        v = np.linalg.solve(framed, self.frame.whiten(x - self.base).T).T
        return (v - mean) / sd, np.linalg.slogdet(framed)[1] + np.log(sd).sum(1)

    def draw(self, theta: Array, rng: np.random.Generator) -> Array:
        mean, sd, _ = self._problem.diagonal(theta)
        return self.base + (mean + sd * rng.standard_normal(sd.shape)) @ self._matrix.T
