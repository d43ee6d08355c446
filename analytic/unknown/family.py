"""A vector that is Gaussian given the scales θ, evaluated for a whole batch of θ at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import scipy

from analytic.arrays import Array
from analytic.distributions.normal import LOG_2PI, Normal
from analytic.distributions.spread import Frame

#: Some of the unknowns, by position, that grow or shrink together.
Together = tuple[int, ...]
_BATCH = 2**21  # entries of the largest array in a batch


def batches(count: int, entries_each: int) -> Iterator[slice]:
    step = max(_BATCH // max(entries_each, 1), 1)
    return (slice(start, start + step) for start in range(0, max(count, 1), step))


def solve_lower(lower: Array, b: Array) -> Array:
    """L⁻¹B for a stack of lower triangles and a stack of matrices."""
    x = np.array(np.broadcast_to(b, (len(lower), *b.shape[-2:])))
    if lower.shape[-1] > min(max(len(lower), 10), 100):
        for k, one in enumerate(lower):
            x[k] = scipy.linalg.solve_triangular(one, x[k], lower=True, check_finite=False)
        return x
    for i in range(lower.shape[-1]):  # many small systems: substitute row by row, across the whole stack
        x[:, i] = (x[:, i] - np.einsum("kj,kjm->km", lower[:, i, :i], x[:, :i])) / lower[:, i, i, None]
    return x


def without_cancelled(a: Array, b: Array) -> Array:
    """AB, with 0 for each entry of which cancellation leaves only rounding."""
    product = a @ b
    return product * (np.abs(product) > 1e-9 * (np.abs(a) @ np.abs(b)))


def log_diagonal(triangles: Array) -> Array:
    return np.log(np.abs(np.diagonal(triangles, axis1=-2, axis2=-1)))


class Family(ABC):
    """x | θ ~ N(base + offset(θ), S(θ)S(θ)ᵀ). Offsets are kept apart so that a large mean costs no digits of a sd.

    `cost` is about how many numbers one θ takes, and `typical` gives the Gaussian at a typical θ, in full accuracy.
    """

    base: Array
    cost: int
    #: Whether the subspace that x lives on is known well enough to say that a draw is off it.
    has_fixed_support = True

    def __init__(self, typical: Callable[[], Normal]) -> None:
        self._typical = typical

    @cached_property
    def typical(self) -> Normal:
        return self._typical()

    @property
    def frame(self) -> Frame:
        return self.typical._moments.spread.frame

    @abstractmethod
    def gaussians(self, theta: Array) -> tuple[Array, Array]:
        """The offsets (K × d) and the roots (K × d × r)."""

    @abstractmethod
    def unbounded(self, which: Together) -> Array:
        """The directions, as columns, in which x's sd grows without bound as those scales do."""

    def marginals(self, theta: Array) -> tuple[Array, Array]:
        """The offsets and the sds, both K × d."""
        offset, root = self.gaussians(theta)
        return offset, np.sqrt(np.einsum("kij,kij->ki", root, root))

    def resolution(self, theta: Array) -> Array:
        """The sd that rounding alone may give each coordinate in any direction, K × d."""
        return np.zeros((len(theta), len(self.base)))

    @property
    def joint_cost(self) -> int:
        return self.cost + 2 * len(self.base) ** 2

    def triangles(self, theta: Array, count: int) -> tuple[Array, Array]:
        """Offsets and lower triangular roots in the first `count` coordinates of the typical Gaussian's frame."""
        offset, root = self.gaussians(theta)
        upper = np.linalg.qr(self.frame.whiten(root.swapaxes(1, 2))[..., :count], mode="r")
        signs = np.where(np.diagonal(upper, axis1=1, axis2=2) < 0, -1.0, 1.0)
        return self.frame.whiten(offset)[:, :count], (upper * signs[:, :, None]).swapaxes(1, 2)

    def whiten(self, theta: Array, x: Array, count: int) -> tuple[Array, Array]:
        """For each row, x given that row's θ as standard normals, and the log determinant of that map's inverse."""
        z, log_det = self.frame.whiten(x - self.base)[:, :count].copy(), np.empty(len(x))
        for rows in batches(len(x), self.joint_cost):
            offset, lower = self.triangles(theta[rows], count)
            z[rows] = solve_lower(lower, (z[rows] - offset)[..., None])[..., 0]
            log_det[rows] = log_diagonal(lower).sum(1)
        return z, log_det

    def logpdf(self, theta: Array, x: Array) -> Array:
        z, log_det = self.whiten(theta, x, self.frame.rank)
        return -0.5 * (np.square(z).sum(1) + self.frame.rank * LOG_2PI) - log_det - self.frame.log_volume

    def draw(self, theta: Array, rng: np.random.Generator) -> Array:
        x = np.empty((len(theta), len(self.base)))
        for rows in batches(len(x), self.joint_cost):
            offset, root = self.gaussians(theta[rows])
            x[rows] = offset + (root @ rng.standard_normal((len(root), root.shape[2], 1)))[..., 0]
        return self.base + x


class Noisy(Family):
    """y* = f* + ε, with ε's sds either known or a function of θ."""

    def __init__(self, latent: Family, noise_sd: Any, typical: Callable[[], Normal]) -> None:
        super().__init__(typical)
        self._latent, self._sd, self.base, self.cost = latent, noise_sd, latent.base, latent.cost

    def _noise_sd(self, theta: Array) -> Array:
        return self._sd(theta) if callable(self._sd) else np.reshape(self._sd, (1, -1))

    def unbounded(self, which: Together) -> Array:
        if callable(self._sd) and 0 in which:
            return np.sqrt(np.arange(1.0, len(self.base) + 1))[:, None]  # any direction: this one stands for them all
        return self._latent.unbounded(which)

    def gaussians(self, theta: Array) -> tuple[Array, Array]:
        offset, root = self._latent.gaussians(theta)
        sd = np.broadcast_to(self._noise_sd(theta), offset.shape)
        return offset, np.concatenate([root, sd[:, :, None] * np.eye(len(self.base))], axis=2)

    def marginals(self, theta: Array) -> tuple[Array, Array]:
        offset, sd = self._latent.marginals(theta)
        return offset, np.hypot(sd, self._noise_sd(theta))

    def resolution(self, theta: Array) -> Array:
        return self._latent.resolution(theta)
