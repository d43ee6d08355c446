"""What a linear model assumes (GPML 2.1 to 2.4), apart from how it is fitted."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from analytic import book
from analytic.arrays import Array, Seed, Table, frozen, generator
from analytic.distributions.normal import Normal
from analytic.errors import InputError
from analytic.labels import points
from analytic.models.base import Model, Simulation, read_rows
from analytic.models.features import Design, FeatureMap, feature_map
from analytic.models.noise import Given, Noise
from analytic.models.priors import Conjugate, Flat, GPrior, NormalInverseGamma, Prior
from analytic.solvers.prior import WeightPrior
from analytic.solvers.summary import STREAM_WORDS, Summary, summarise
from analytic.solvers.weight_space import solve_summary_or_refuse


class LinearAssumptions(Model):
    prior: Prior
    features: FeatureMap

    def __init__(
        self,
        prior: Prior,
        *,
        noise_sd: Given | Noise = None,
        noise_var: Given = None,
        noise_cov: ArrayLike | None = None,
        features: FeatureMap | Callable[[Table], ArrayLike] | None = None,
    ) -> None:
        if not isinstance(prior, Normal | Flat | Conjugate):
            raise InputError(f"prior must be a prior on the weights, such as Normal(0, sd=1) or Flat(), not {prior!r}")
        if isinstance(prior, Conjugate):
            if any(given is not None for given in (noise_sd, noise_var, noise_cov)):
                raise InputError(f"{type(prior).__name__} includes the noise, so leave out noise_sd and its like")
            noise_var = prior.variance_prior
        in_prior = prior._unknown_sd if isinstance(prior, Normal) else {}
        super().__init__(Noise.read(noise_sd, noise_var, noise_cov), (("prior_sd", scale) for scale in in_prior))
        self._set(prior=prior, features=feature_map(features))
        self._resolved: dict[tuple[str, ...], WeightPrior] = {}

    def design(self, X: Table) -> Array:
        """Φ, with a row per observation and a column per weight."""
        return Design(self.features, X).matrix()

    def log_likelihood(self, w: ArrayLike, X: Table, y: ArrayLike) -> Array:
        """log p(y | X, w) = log N(y; Φw, σ²I) (GPML 2.3), for weights along the last axis of `w`."""
        self._require_known("log_likelihood", noise_only=True)
        design, targets = self._read(X, y)
        weights = points(w, design.names, "w")
        residuals = self.noise.whiten(targets[:, None] - design.matrix() @ weights.reshape(-1, design.size).T, 1)
        return book.log_likelihood(residuals, self.noise.log_scale(len(design))).reshape(weights.shape[:-1])[()]

    def simulate(self, X: Table, *, seed: Seed = None) -> Simulation:
        """Draw any unknown scales and the weights from their priors, and then y at these inputs."""
        rng, design = generator(seed), Design(self.features, X)
        self.noise.require_fits(design.inputs)
        values = self._values(scales := self._draw_scales(rng))
        noise, prior = self.noise.given(values), self.weight_prior(X)
        weights = prior.given(values).normal
        if weights is None:
            raise InputError("prior is flat, so nothing can be simulated from it")
        w = weights.sample((), seed=rng)
        if prior.times_noise:
            w = prior.mean + (w - prior.mean) * np.asarray(noise.sd)
        f = (design.matrix() if (sparse := design.sparse(0.01)) is None else sparse) @ w
        return Simulation(frozen(w), frozen(f), frozen(f + noise.draw(len(f), rng)), scales)

    def given(self, **scales: float) -> Self:
        """The model with every unknown scale fixed at a value, such as ``given(noise_sd=0.5)``."""
        values = self._values(scales)
        noise, prior = self.noise.given(values), self._base_prior()
        if isinstance(self.prior, GPrior):
            raise InputError("a GPrior depends on the design, so it cannot be turned into a Normal before the fit")
        if isinstance(prior, Normal) and (prior._unknown_sd or isinstance(self.prior, Conjugate)):
            prior = prior._given(values, (isinstance(self.prior, Conjugate) and noise.constant_sd) or 1.0)
        return type(self)(prior, features=self.features, noise_sd=noise)

    def weight_prior(self, X: Table) -> WeightPrior:
        """The prior spelled out for each weight that these inputs give, as twins need it."""
        design = Design(self.features, X)
        if not isinstance(self.prior, GPrior):
            return self._prior_of(design.names)
        return self._g_prior(
            self.prior, summarise(design, np.zeros(len(design)), Noise.read(1.0), STREAM_WORDS), design.names
        )

    @property
    def _reads_tables(self) -> bool:
        return self.features.reads_tables

    def _read(self, X: Table, y: ArrayLike) -> tuple[Design, Array]:
        inputs, targets = read_rows(self, X, y)
        return Design(self.features, inputs), targets

    def _base_prior(self) -> Normal | Flat:
        if isinstance(self.prior, NormalInverseGamma):
            return self.prior.relative
        return Flat() if isinstance(self.prior, Conjugate) else self.prior

    def _prior_of(self, names: tuple[str, ...]) -> WeightPrior:
        if names not in self._resolved:
            prior = WeightPrior.of(self._base_prior(), names)
            self._resolved[names] = replace(prior, times_noise=isinstance(self.prior, Conjugate))
        return self._resolved[names]

    def _g_prior(self, prior: GPrior, summary: Summary, names: tuple[str, ...]) -> WeightPrior:
        """The g-prior at σ = 1, from the fit under a flat prior and unit noise, whose covariance is (ΦᵀΦ)⁻¹."""
        fit, mean = (
            solve_summary_or_refuse(summary, self._prior_of(names), names),
            WeightPrior.of(prior._centre, names).mean,
        )
        unit = WeightPrior(mean, fit.sd, fit.root, fit.frame(), fit.var_error + 2.0**-48, times_noise=True)
        return unit.wider(math.sqrt(prior.g))

    def __repr__(self) -> str:
        noise = "" if isinstance(self.prior, Conjugate) else f", {self.noise!r}"
        return f"LinearModel(prior={self.prior!r}{noise}, features={self.features!r})"


def has_unknown_sd(model: LinearAssumptions) -> bool:
    """Whether an unknown scale is the prior sd of some weights, which makes a funnel."""
    return isinstance(model.prior, Normal) and bool(model.prior._unknown_sd)
