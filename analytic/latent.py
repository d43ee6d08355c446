"""The one idea: every problem here is Gaussian given a few numbers θ. With no θ it is the book's."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import scipy

from analytic.arrays import Array
from analytic.distributions.conditional import Conditional, Tail
from analytic.errors import InputError

MOST_UNKNOWNS = 10


@dataclass(frozen=True)
class Unknown:
    """One entry of θ, and the map between its support and the whole line, on which it is integrated.

    On the line it is t: itself if it is real, a logarithm if it has one bound, and a logit if it has two.
    `aliases` names powers of it that users may ask for too, as ``noise_var`` is the square of ``noise_sd``.
    """

    name: str
    low: float = 0.0
    high: float = math.inf
    aliases: Mapping[str, float] = field(default_factory=dict)

    @property
    def bounds(self) -> int:
        return math.isfinite(self.low) + math.isfinite(self.high)

    def value(self, t: Array) -> Array:
        if self.bounds == 2:
            return self.low + (self.high - self.low) * scipy.special.expit(t)
        if self.bounds == 0:
            return t
        upwards = math.isfinite(self.low)
        distance = np.exp(np.clip(t if upwards else -t, -700, 700))
        return self.low + distance if upwards else self.high - distance

    def line(self, theta: Array) -> Array:
        if self.bounds == 0:
            return theta
        with np.errstate(divide="ignore"):
            above = np.log(np.maximum(theta - self.low, 0)) if math.isfinite(self.low) else np.zeros_like(theta)
            return above - np.log(np.maximum(self.high - theta, 0)) if math.isfinite(self.high) else above

    def log_slope(self, t: Array) -> Array:
        """log dθ/dt."""
        if self.bounds == 2:
            return math.log(self.high - self.low) - np.logaddexp(0, t) - np.logaddexp(0, -t)
        return t * (math.isfinite(self.low) - math.isfinite(self.high))

    def holds(self, theta: Array) -> Array:
        """Whether values lie in the support. A scale cannot be 0."""
        return np.isfinite(theta) & (theta >= self.low) & (theta <= self.high) & ((theta != 0) | (self.low != 0))


def values_at(unknowns: Sequence[Unknown], t: Array) -> Array:
    """θ from points on the line, which lie along the last axis."""
    return np.stack([unknown.value(t[..., i]) for i, unknown in enumerate(unknowns)], axis=-1)


def line_at(unknowns: Sequence[Unknown], theta: Array) -> Array:
    return np.stack([unknown.line(theta[..., i]) for i, unknown in enumerate(unknowns)], axis=-1)


def log_slope_at(unknowns: Sequence[Unknown], t: Array) -> Array:
    return np.sum([unknown.log_slope(t[..., i]) for i, unknown in enumerate(unknowns)], axis=0)


class Conjugacy(NamedTuple):
    """p(y, σ²) = exp(log_constant − misfit/2σ²) σ^−rows × InverseGamma(σ²; shape, scale); 1/σ² if those two are 0."""

    log_constant: float
    misfit: float
    misfit_error: float
    rows: int
    shape: float
    scale: float


class LatentGaussian(ABC):
    """A model with its data: the unknowns θ, log p(y, θ), and a vector that is Gaussian given θ.

    Methods take many θ at once, as the rows of a K × h matrix.
    """

    unknowns: tuple[Unknown, ...]

    @property
    @abstractmethod
    def operations(self) -> float:
        """About how many operations one θ takes, at ten billion to the second."""

    @abstractmethod
    def log_joint(self, theta: Array) -> Array:
        """log p(y, θ), with the Gaussian vector integrated out; −∞ where it cannot be computed."""

    @abstractmethod
    def conditional(self, typical: Array) -> Conditional:
        """The Gaussian vector given θ. `typical` is the θ of highest posterior mass."""

    @abstractmethod
    def guesses(self) -> Sequence[Array]:
        """For each unknown, every value at which the data or the prior suggest a mode, the likeliest first."""

    def theta_at(self, t: Array) -> Array:
        """θ from points on the line. Where an entry depends on several of t's, only `Sobol` can integrate."""
        return values_at(self.unknowns, t)

    def log_density(self, t: Array) -> Array:
        """The same as `log_joint`, as a density on the line."""
        return self.log_joint(self.theta_at(t)) + log_slope_at(self.unknowns, t)

    def conjugacy(self) -> Conjugacy | None:
        """The closed form of `log_joint`, if θ is one variance that multiplies every covariance."""
        return None

    def tails(self) -> Sequence[Tail] | None:
        """The heavy tails, if theory tells them; None to have them measured. Raises if one does not fall at all."""
        return None

    def rounding(self, theta: Array) -> Array:
        """A bound on the rounding error of `log_joint` at each θ."""
        return np.zeros(len(theta))

    def discrepancy(self, typical: Array) -> float:
        """How far `log_joint` is, at one θ, from what a more careful route gives; 0 if there is none."""
        return 0.0


def affordable_nodes(names: Sequence[str], operations: float) -> int:
    """At how many θ a problem can be solved in about ten minutes. If that is too few to integrate, it is refused."""
    most, fewest = int(6e12 / operations), {1: 900, 2: 7500, 3: 20_000}.get(len(names), 100_000)
    if most < fewest:
        raise InputError(
            f"integrating out {', '.join(names)} needs {fewest:,} fits or more, and at this size only {most:,} are "
            "affordable. Fix one of them, or use fewer weights (for a Gaussian process, fewer rows)."
        )
    return most
