"""Priors on weights other than `Normal`, and the one form that the solvers see them all in."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, Indices, finite, positive
from analytic.distributions.normal import Moments, Normal
from analytic.distributions.scales import InverseGamma, Jeffreys, ScalePrior
from analytic.distributions.spread import DenseFrame, DiagonalFrame, Frame, RootSpread, Spread, correlation_root
from analytic.errors import InputError
from analytic.precision.factor import WideFactor
from analytic.precision.roots import inverse_root, log_det_of_triangle
from analytic.precision.wide import Number, rescaled, rounded, rounding_unit, widen, words_of


@dataclass(frozen=True)
class Flat:
    """The improper prior p(w) = 1, under which the posterior mean is the least-squares estimate."""


class Conjugate:
    """A prior on the weights and the noise together, with w | σ² ~ N(mean, σ²V). The model takes no noise argument."""

    variance_prior: InverseGamma | Jeffreys


@dataclass(frozen=True, init=False, eq=False)
class NormalInverseGamma(Conjugate):
    """σ² ~ InverseGamma(shape, scale) and w | σ² ~ N(mean, σ²V), with V given by `sd` or `cov` as for `Normal`."""

    relative: Normal
    variance_prior: InverseGamma

    def __init__(
        self,
        mean: ArrayLike = 0.0,
        sd: ArrayLike | None = None,
        cov: ArrayLike | None = None,
        *,
        shape: float,
        scale: float,
    ) -> None:
        object.__setattr__(self, "relative", Normal(mean, sd, cov))
        object.__setattr__(self, "variance_prior", InverseGamma(shape, scale))
        if self.relative._unknown_sd:
            raise InputError("NormalInverseGamma's sd must be numbers; for an unknown one use Normal and noise_sd=")


@dataclass(frozen=True, eq=False)
class GPrior(Conjugate):
    """Zellner's g-prior: w | σ² ~ N(mean, gσ²(ΦᵀΦ)⁻¹), with p(σ²) ∝ 1/σ² unless `variance_prior` is an InverseGamma."""

    g: float
    mean: ArrayLike = 0.0
    variance_prior: InverseGamma | Jeffreys = field(default_factory=Jeffreys)

    def __post_init__(self) -> None:
        positive(self.g, "g")
        object.__setattr__(self, "mean", finite(self.mean, "mean", 1))
        if not isinstance(self.variance_prior, InverseGamma | Jeffreys):
            raise InputError(f"variance_prior must be an InverseGamma or Jeffreys, not {self.variance_prior!r}")


@dataclass(frozen=True, eq=False)
class ReferencePrior(Conjugate):
    """The improper p(w, σ²) = 1/σ², whose credible intervals are the classical ones of least squares."""

    variance_prior: Jeffreys = field(default_factory=Jeffreys, init=False, repr=False)


Prior = Normal | Flat | NormalInverseGamma | GPrior | ReferencePrior


@dataclass(frozen=True, eq=False)
class WeightPrior:
    """A prior on N weights as w = mean + Lu, where each entry of u is standard normal, or flat.

    This covers a singular covariance (L has fewer columns than rows) without ever inverting one.

    Attributes
    ----------
    sd
        The marginal sds: 0 for a fixed weight, inf for a flat one, 1 in the place of an unknown.
    dense
        L, if the weights are correlated. Otherwise L is diag(sd) without its zero columns.
    unknown
        Which weights have each unknown scale as their sd.
    times_noise
        Whether every sd is to be multiplied by the noise sd, as under a conjugate prior.
    dropped
        The sd of each weight that L leaves out, of a covariance that fades into rounding without being singular.
    """

    mean: Array
    sd: Array
    dense: Number = None
    dense_frame: DenseFrame | None = None
    error: float = 0.0
    unknown: Mapping[ScalePrior, Any] = field(default_factory=dict)
    times_noise: bool = False
    dropped: Array | None = None

    @staticmethod
    def of(prior: Normal | Flat, size: int) -> WeightPrior:
        if isinstance(prior, Flat):
            return WeightPrior(np.zeros(size), np.full(size, np.inf))
        if prior._size not in (None, size):
            raise InputError(f"the prior is for {prior._size} weights, but the design has {size} columns")
        if type(prior) is not Normal:  # a computed Gaussian, such as an earlier posterior
            frame = prior._moments.spread.frame
            root, whitener = frame.colour(np.eye(frame.rank)).T, frame.whiten(np.eye(size)).T
            dense = DenseFrame(root, whitener, frame.trusted, frame.slack, frame.log_volume)
            return WeightPrior(prior.mean, prior.sd, root, dense, 10**-prior.digits)
        mean, sd = (np.broadcast_to(x, size) for x in (prior._given_mean, prior._given_sd))
        if not sd.any():
            raise InputError("the prior's sd is 0 for every weight, so there is nothing to infer")
        if prior._given_cov is not None:
            return WeightPrior._from_cov(mean, prior._given_cov)
        indices = np.arange(size)
        return WeightPrior(mean, sd, unknown={p: np.isin(indices, indices[at]) for p, at in prior._unknown_sd.items()})

    @staticmethod
    def _from_cov(mean: Array, cov: Array) -> WeightPrior:
        sd, lower, pivots = correlation_root(cov)
        w, error = inverse_root(cov[np.ix_(pivots, pivots)])
        root, whitener = cov[:, pivots] @ w, np.zeros((len(pivots), len(cov)))
        whitener[:, pivots] = rounded(w).T
        frame = DenseFrame(rounded(root), whitener, len(pivots), log_det=-log_det_of_triangle(w))
        dropped = _dropped(cov, pivots, lower[pivots].diagonal().min()) if len(pivots) < len(cov) else None
        return WeightPrior(mean, sd, root, frame, error, dropped=dropped)

    def error_given(self, column_lengths: Array) -> float:
        """The relative error that this prior brings to a posterior, given the lengths of the columns of Φ/σ."""
        return self.error + (0.0 if self.dropped is None else 4 * float(np.square(self.dropped * column_lengths).sum()))

    @property
    def flat(self) -> Any:
        return np.isinf(self.sd)

    @property
    def proper(self) -> bool:
        return not self.flat.any()

    @property
    def rank(self) -> int:
        """The length of u."""
        return int(np.count_nonzero(self.sd)) if self.dense is None else self.dense.shape[1]

    @property
    def penalised(self) -> Array:
        """The prior precision of each entry of u: 1, or 0 where it is flat."""
        return np.ones(self.rank) if self.dense is not None else 1.0 * ~self.flat[self.sd > 0]

    @cached_property
    def frame(self) -> Frame:
        return self.dense_frame or DiagonalFrame(self.sd)

    @property
    def normal(self) -> Normal | None:
        """The prior as a distribution; None if it is flat for any weight."""
        if not self.proper:
            return None
        if self.dense_frame is None:
            return Normal._of(Moments(self.mean, Spread(self.sd)))
        return Normal._of(Moments(self.mean, RootSpread(self.dense_frame.root)))

    def given(self, values: Mapping[ScalePrior, Any]) -> WeightPrior:
        """The prior when its unknown scales take those values."""
        sd = self.sd.copy()
        for scale, weights in self.unknown.items():
            sd[weights] = values[scale]
        return replace(self, sd=sd, unknown={})

    def wider(self, factor: float) -> WeightPrior:
        """The prior with every sd multiplied by a factor."""
        if (frame := self.dense_frame) is None:
            return replace(self, sd=self.sd * factor)
        dropped = None if self.dropped is None else self.dropped * factor
        log_det = frame.log_volume + frame.rank * math.log(factor)
        frame = DenseFrame(frame.root * factor, frame.whitener / factor, frame.trusted, frame.slack, log_det)
        return replace(self, sd=self.sd * factor, dense=self.dense * factor, dense_frame=frame, dropped=dropped)

    def in_units(self, scale: Array) -> WeightPrior:
        """The prior on the weights times powers of two, as far as `times` and `transposed_times` go."""
        dense = None if self.dense is None else rescaled(self.dense, scale[:, None])
        return replace(self, sd=self.sd * scale, dense=dense)

    def times(self, u: Number) -> Number:
        """Lu, for a matrix u."""
        if self.dense is not None:
            return widen(self.dense, words_of(u)) @ u
        free = self.sd > 0
        return (u if free.all() else u[np.maximum(np.cumsum(free) - 1, 0)]) * self.sd[:, None]

    def transposed_times(self, a: Number) -> Number:
        """LᵀA, for a matrix A."""
        if self.dense is not None:
            return widen(self.dense, words_of(a)).T @ a
        free = self.sd > 0
        return (a if free.all() else a[free]) * self.sd[free, None]

    def spread_of(self, errors: Array) -> Array:
        """|L|ᵀe: how errors in the weights' columns reach the entries of u."""
        return (errors * self.sd)[self.sd > 0] if self.dense is None else np.abs(rounded(self.dense)).T @ errors

    def same_as(self, other: WeightPrior) -> bool:
        pairs = (self.mean, other.mean), (self.sd, other.sd), (_or_empty(self.dense), _or_empty(other.dense))
        places = np.array(list(self.unknown.values())), np.array(list(other.unknown.values()))
        return all(np.array_equal(a, b) for a, b in (*pairs, places))


def _dropped(cov: Array, pivots: Indices, least_pivot: float) -> Array | None:
    """What the pivots leave of each sd; None if that is only the rounding of a clearly singular matrix."""
    cross = widen(cov[pivots], 2)
    gains = WideFactor(cross[:, pivots]).solve(cross)
    left = np.abs(rounded(cov.diagonal() - (cross * gains).sum(0)))
    sd = np.sqrt(cov.diagonal())
    rounding = 2 * np.finfo(float).eps * (sd + sd[pivots] @ np.abs(rounded(gains))) ** 2
    return None if least_pivot > 1e-5 and (left <= rounding).all() else np.sqrt(left)


def _or_empty(matrix: Number) -> Array:
    return np.zeros(0) if matrix is None else rounded(matrix)


def g_prior(prior: GPrior, least_squares: Any) -> WeightPrior:
    """The g-prior at σ = 1, from the solution under a flat prior and unit noise, whose covariance is (ΦᵀΦ)⁻¹."""
    mean = WeightPrior.of(Normal(prior.mean, sd=1), len(least_squares.mean)).mean
    root, frame = least_squares.root, least_squares.frame()
    return WeightPrior(
        mean, least_squares.sd, root, frame, least_squares.var_error + rounding_unit(1), times_noise=True
    ).wider(math.sqrt(prior.g))
