"""The posterior of the unknown scales themselves."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike, NDArray

from analytic.arrays import Array, numeric, probabilities
from analytic.distributions.scales import InverseGamma
from analytic.quadrature.grid import Grid, Integral
from analytic.quadrature.modes import lattice


def integrable(order: float, limit: Array | float) -> NDArray[np.bool_]:
    """Whether a moment exists with room to spare. One that barely does comes from beyond any grid's reach."""
    return np.greater(limit, order + 0.2 * (order > 0))


def moment_or_why_not(value: Array | float, order: float, limit: Array | float) -> Array:
    """The value; inf if the moment does not exist, and NaN if it exists but cannot be integrated."""
    return np.where(integrable(order, limit), value, np.where(np.greater(limit, order), np.nan, np.inf))


def normal_score(p: Array) -> Array:
    """Φ⁻¹(p), at most 8 in size: a CDF held in a double says no more about its upper tail."""
    return scipy.special.ndtri(np.clip(p, 1e-15, 1 - 1e-15))


class Scales(ABC):
    """The joint posterior of h scales, with points along the last axis."""

    names: tuple[str, ...]
    supports: Sequence[tuple[float, float]]

    @abstractmethod
    def marginal(self, keep: Sequence[int]) -> Scales: ...

    @abstractmethod
    def moments(self, axis: int, power: float) -> tuple[float, float]:
        """The mean and the sd of a power of one scale; inf where they do not exist."""

    @abstractmethod
    def uniforms(self, theta: Array) -> Array:
        """Each scale's CDF given those before it."""

    @abstractmethod
    def from_uniforms(self, p: Array) -> Array: ...

    @abstractmethod
    def logpdf(self, theta: Array) -> Array: ...

    @abstractmethod
    def nodes(self) -> tuple[Array, Array]:
        """A quadrature rule for expectations."""

    def inside(self, theta: Array) -> Array:
        low, high = np.transpose(self.supports)
        return (theta > 0) & (theta >= low) & (theta <= high) & np.isfinite(theta)


@dataclass(frozen=True)
class ConjugateScales(Scales):
    """σ² ~ InverseGamma(shape, scale)."""

    shape: float
    scale: float
    names = ("noise_var",)
    supports = ((0.0, math.inf),)

    def marginal(self, keep: Sequence[int]) -> Scales:
        return self

    def moments(self, axis: int, power: float) -> tuple[float, float]:
        a = self.shape
        if a <= power:
            return math.inf, math.inf
        mean = self.scale**power / scipy.special.poch(a - power, power)
        if a <= 2 * power:
            return mean, math.inf
        if power == 1:
            return mean, mean / math.sqrt(a - 2)
        # E[σ²]/E[σ]² = (a − 1)·Γ(a − 1)²/Γ(a − ½)², which nears 1 as a grows; its series then avoids the cancellation.
        b = a - 1
        series = 1 / (4 * b) - 1 / (96 * b**3) + 1 / (320 * b**5) - 17 / (7168 * b**7)
        log_ratio = series if b > 30 else math.log(b / scipy.special.poch(b, 0.5) ** 2)
        return mean, mean * math.sqrt(math.expm1(log_ratio))

    def uniforms(self, theta: Array) -> Array:
        with np.errstate(divide="ignore"):
            return scipy.special.gammaincc(self.shape, self.scale / np.maximum(theta, 0))

    def from_uniforms(self, p: Array) -> Array:
        return InverseGamma(self.shape, self.scale).quantile(p)

    def logpdf(self, theta: Array) -> Array:
        return InverseGamma(self.shape, self.scale).logpdf(theta[..., 0])

    def nodes(self) -> tuple[Array, Array]:
        return np.array([[self.scale / self.shape]]), np.ones(1)  # only ever asked for what does not vary


@dataclass(frozen=True, eq=False)
class GridScales(Scales):
    """Scales on a grid. Moments of θ exist below the power `limits`; `log_density` is unnormalised."""

    names: tuple[str, ...]
    supports: Sequence[tuple[float, float]]
    limits: Sequence[float]
    integral: Integral
    grid: Grid
    log_density: Callable[[Array], Array]

    def marginal(self, keep: Sequence[int]) -> Scales:
        if len(keep) == len(self.names):
            return self
        return _SummedOut(self, tuple(keep))

    def moments(self, axis: int, power: float) -> tuple[float, float]:
        (mean, sd), limit = self.grid.moments(axis, power), self.limits[axis]
        return float(moment_or_why_not(mean, power, limit)), float(moment_or_why_not(sd, 2 * power, limit))

    def uniforms(self, theta: Array) -> Array:
        return self.grid.uniforms(theta)

    def from_uniforms(self, p: Array) -> Array:
        return self.grid.from_uniforms(p)

    def logpdf(self, theta: Array) -> Array:
        flat = theta.reshape(-1, len(self.names))
        inside, density = self.inside(flat).all(1), np.full(len(flat), -np.inf)
        density[inside] = self.log_density(flat[inside]) - self.grid.log_integral
        return density.reshape(theta.shape[:-1])

    def nodes(self) -> tuple[Array, Array]:
        return self.grid.nodes(1e-14, self.integral.orders)


class _SummedOut(Scales):
    """Some of a grid's scales."""

    def __init__(self, whole: GridScales, keep: tuple[int, ...]) -> None:
        self._whole, self._keep, self._grid = whole, keep, whole.grid.marginal(keep)
        self.names, self.supports = tuple(whole.names[i] for i in keep), [whole.supports[i] for i in keep]

    def marginal(self, keep: Sequence[int]) -> Scales:
        return self._whole.marginal([self._keep[i] for i in keep])

    def moments(self, axis: int, power: float) -> tuple[float, float]:
        return self._whole.moments(self._keep[axis], power)

    def uniforms(self, theta: Array) -> Array:
        return self._grid.uniforms(theta)

    def from_uniforms(self, p: Array) -> Array:
        return self._grid.from_uniforms(p)

    def logpdf(self, theta: Array) -> Array:
        grid = self._whole.grid
        others = [i for i in range(len(grid.axes)) if i not in self._keep]
        lines = [grid.axes[i].line_at(np.arange(grid.axes[i].count, dtype=float)) for i in others]
        spacing = [
            grid.axes[i].log_spacing(t) + grid.axes[i].unbounded.log_slope(t)
            for i, t in zip(others, lines, strict=True)
        ]
        log_weights = lattice(spacing).sum(1)
        full = np.empty((len(log_weights), len(grid.axes)))
        full[:, others] = lattice([grid.scales[i] for i in others])
        densities = []
        for point in theta.reshape(-1, len(self._keep)):
            full[:, self._keep] = point
            densities.append(scipy.special.logsumexp(self._whole.logpdf(full) + log_weights))
        return np.reshape(densities, theta.shape[:-1])

    def nodes(self) -> tuple[Array, Array]:
        return lattice(self._grid.scales), self._grid.weights.ravel()


class ScalePosterior:
    """One scale's marginal posterior. Its `mean` or `sd` is inf where the tail is too heavy for it to exist."""

    def __init__(self, scales: Scales, axis: int, power: float) -> None:
        self._scales, self._power = scales.marginal([axis]), power

    @property
    def mean(self) -> float:
        return float(self._scales.moments(0, self._power)[0])

    @property
    def sd(self) -> float:
        return float(self._scales.moments(0, self._power)[1])

    def _underlying(self, x: ArrayLike) -> Array:
        return np.maximum(numeric(x, "x").astype(float), 0.0)[..., None] ** (1 / self._power)

    def cdf(self, x: ArrayLike) -> Array:
        return self._scales.uniforms(self._underlying(x))[..., 0][()]

    def quantile(self, p: ArrayLike) -> Array:
        p, (low, high) = probabilities(p, "p"), self._scales.supports[0]
        found = self._scales.from_uniforms(p[..., None])[..., 0]
        return (np.select([p == 0, p == 1], [low, high], found) ** self._power)[()]

    def interval(self, prob: float = 0.95) -> tuple[Array, Array]:
        """The ends of the central credible interval."""
        tail = (1 - probabilities(prob, "prob")) / 2
        return self.quantile(tail), self.quantile(1 - tail)

    def logpdf(self, x: ArrayLike) -> Array:
        theta = self._underlying(x)
        return (self._scales.logpdf(theta) - log_slope(theta[..., 0], self._power))[()]

    def __repr__(self) -> str:
        return f"ScalePosterior(mean={self.mean:.6g}, sd={self.sd:.6g})"


def log_slope(theta: Array, power: float) -> Array:
    """log d(θ^power)/dθ, where θ is positive."""
    return math.log(power) + (power - 1) * np.log(np.where(theta > 0, theta, 1.0))
