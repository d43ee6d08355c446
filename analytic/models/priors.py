"""Priors on weights, other than `Normal`."""

from __future__ import annotations

from dataclasses import dataclass, field

from numpy.typing import ArrayLike

from analytic.arrays import finite, positive
from analytic.distributions.normal import Normal
from analytic.distributions.scales import InverseGamma, Jeffreys
from analytic.errors import InputError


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
    _centre: Normal = field(init=False, repr=False)

    def __post_init__(self) -> None:
        positive(self.g, "g")
        object.__setattr__(self, "_centre", Normal(self.mean, sd=1))  # which keeps the mean's labels
        object.__setattr__(self, "mean", finite(self.mean, "mean", 1))
        if not isinstance(self.variance_prior, InverseGamma | Jeffreys):
            raise InputError(f"variance_prior must be an InverseGamma or Jeffreys, not {self.variance_prior!r}")


@dataclass(frozen=True, eq=False)
class ReferencePrior(Conjugate):
    """The improper p(w, σ²) = 1/σ², whose credible intervals are the classical ones of least squares."""

    variance_prior: Jeffreys = field(default_factory=Jeffreys, init=False, repr=False)


Prior = Normal | Flat | NormalInverseGamma | GPrior | ReferencePrior
