"""One unknown's posterior."""

import math
import warnings
from functools import cached_property

import numpy as np
import scipy
from numpy.typing import ArrayLike

from analytic.arrays import Array, numeric, probabilities
from analytic.errors import AccuracyWarning
from analytic.integration.integral import Integral


def normal_score(p: Array) -> Array:
    """Φ⁻¹(p), at most 8 in size: a CDF held in a double says no more about its upper tail."""
    return scipy.special.ndtri(np.clip(p, 1e-15, 1 - 1e-15))


def checked_levels(p: ArrayLike, integral: Integral) -> Array:
    """Probabilities for quantiles. Nodes give a CDF to so many decimals, which leaves few digits of a far tail."""
    levels = probabilities(p, "p")
    tail = float(np.min(tails := np.minimum(levels, 1 - levels), where=tails > 0, initial=1.0))
    if tail < 0.99 * integral.far:
        left = max(integral.digits + math.log10(tail), 0.0)
        message = f"A quantile with only {tail:.1g} of the mass beyond it may have as few as {left:.0f} correct digits."
        warnings.warn(message, AccuracyWarning, stacklevel=3)
    return levels


def log_density(integral: Integral, x: Array, keep: list[int], powers: Array) -> Array:
    """The joint log density of powers of some unknowns, which lie along the last axis."""
    theta = roots(x, powers).reshape(-1, len(keep))
    inside = np.all([integral.unknowns[axis].holds(theta[:, k]) for k, axis in enumerate(keep)], axis=0)
    density, turned = np.full(len(theta), -np.inf), powers != 1
    if inside.any():
        log_slope = np.log(powers).sum() + np.log(theta[inside][:, turned]) @ (powers[turned] - 1)
        density[inside] = integral.logpdf(theta[inside], keep) - log_slope
    return density.reshape(x.shape[:-1])


def roots(x: Array, powers: Array) -> Array:
    """The unknowns whose powers are x."""
    return np.where(powers == 1, x, np.maximum(x, 0) ** (1 / powers))


class Marginal:
    """One unknown's marginal posterior. Its `mean` or `sd` is inf where the tail is too heavy for it to exist."""

    def __init__(self, integral: Integral, axis: int, power: float = 1.0) -> None:
        self._integral, self._axis, self._power = integral, axis, power

    @cached_property
    def _moments(self) -> tuple[float, float]:
        return self._integral.moments(self._axis, self._power)

    @property
    def mean(self) -> float:
        return float(self._moments[0])

    @property
    def sd(self) -> float:
        return float(self._moments[1])

    def cdf(self, x: ArrayLike) -> Array:
        theta = roots(numeric(x, "x").astype(float)[..., None], np.array([self._power]))
        return self._integral.uniforms(theta, [self._axis])[..., 0][()]

    def quantile(self, p: ArrayLike) -> Array:
        p, unknown = checked_levels(p, self._integral), self._integral.unknowns[self._axis]
        found = np.select([p == 0, p == 1], [unknown.low, unknown.high], self._integral.quantile(p, self._axis))
        return (found**self._power)[()]

    def interval(self, prob: float = 0.95) -> tuple[Array, Array]:
        """The ends of the central credible interval."""
        tail = (1 - probabilities(prob, "prob")) / 2
        return self.quantile(tail), self.quantile(1 - tail)

    def logpdf(self, x: ArrayLike) -> Array:
        values = numeric(x, "x").astype(float)[..., None]
        return log_density(self._integral, values, [self._axis], np.array([self._power]))[()]

    def __repr__(self) -> str:
        return f"Marginal(mean={self.mean:.6g}, sd={self.sd:.6g})"
