"""The Bayesian linear model of GPML 2.1."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, Seed, frozen, generator, points
from analytic.comparison import LeaveOneOut
from analytic.distributions.base import Immutable
from analytic.distributions.normal import LOG_2PI, Normal
from analytic.distributions.scales import ScalePrior
from analytic.errors import InputError
from analytic.linear.dual import suits_dual
from analytic.linear.fitting import STREAM_WORDS, as_summary, solve_reduced, solve_rows, solve_summary_or_refuse
from analytic.linear.leave_one_out import leave_one_out
from analytic.linear.posterior import Posterior
from analytic.linear.streams import Part, is_dask, reduce_chunks, reduce_dask, reduce_design
from analytic.linear.summary import Summary, summarise
from analytic.models.features import Design, FeatureMap, feature_map
from analytic.models.inputs import read_targets
from analytic.models.noise import Noise
from analytic.models.priors import Conjugate, Flat, GPrior, NormalInverseGamma, Prior, WeightPrior, g_prior
from analytic.models.unknowns import Simulation, draw_scales, name_unknowns, noise_arguments, read_scales

if TYPE_CHECKING:
    from analytic.gp.process import GaussianProcess


class LinearModel(Immutable):
    """f(x) = φ(x)ᵀw and y = f + ε, with a prior on w and Gaussian noise ε (GPML 2.1 to 2.4).

    Parameters
    ----------
    prior
        `Normal` or `Flat`; or `NormalInverseGamma`, `GPrior` or `ReferencePrior`, which cover the noise too.
    noise_sd, noise_var
        One number, one per row, or a prior on the scale.
    noise_cov
        Instead, the full n × n covariance of the noise.
    features
        A feature map or any function of X. By default the columns of X are used as they are, and no bias is added.

    Examples
    --------
    >>> import analytic as an
    >>> model = an.LinearModel(prior=an.Normal(0, sd=10), noise_sd=0.5, features=an.Polynomial(1))
    >>> exact = model.fit([0, 1, 2, 3], [0.9, 3.1, 5.0, 7.1])
    >>> exact.mean.round(3), exact.sd.round(3)
    (array([0.95, 2.05]), array([0.418, 0.223]))
    >>> exact.predict_f([4]).sd.round(3), exact.predict_y([4]).sd.round(3)
    (array([0.612]), array([0.79]))
    """

    prior: Prior
    noise: Noise
    features: FeatureMap

    def __init__(
        self,
        prior: Prior,
        *,
        noise_sd: ArrayLike | ScalePrior | None = None,
        noise_var: ArrayLike | ScalePrior | None = None,
        noise_cov: ArrayLike | None = None,
        features: FeatureMap | Callable[[Any], ArrayLike] | None = None,
    ) -> None:
        if not isinstance(prior, Normal | Flat | Conjugate):
            raise InputError(f"prior must be a prior on the weights, such as Normal(0, sd=1) or Flat(), not {prior!r}")
        if isinstance(prior, Conjugate):
            if any(given is not None for given in (noise_sd, noise_var, noise_cov)):
                raise InputError(f"{type(prior).__name__} includes the noise, so leave out noise_sd and its like")
            noise_var = prior.variance_prior
        self._set(prior=prior, noise=Noise.read(noise_sd, noise_var, noise_cov), features=feature_map(features))
        in_prior = prior._unknown_sd if isinstance(prior, Normal) else {}
        self._unknowns = name_unknowns(self.noise, (("prior_sd", scale) for scale in in_prior))
        self._resolved: dict[int, WeightPrior] = {}

    @property
    def unknowns(self) -> Mapping[str, ScalePrior]:
        """The prior of each unknown scale, by name."""
        return dict(self._unknowns)

    def design(self, X: Any) -> Array:
        """Φ, with a row per observation and a column per weight."""
        return Design(self.features, X).matrix()

    def fit(self, X: Any, y: ArrayLike | None = None) -> Any:
        """The exact posterior.

        Parameters
        ----------
        X
            The n × D inputs: an array, a frame, or a Dask array or frame. Or, with no `y`, an iterable of
            (X, y) chunks, of which one at a time is in memory.
        y
            The n targets.

        Returns
        -------
        Posterior
            A Gaussian if every scale is known; otherwise a `MixturePosterior`, with the scales integrated out.
        """
        if y is None:
            return self._fit_part(reduce_chunks(self, X))
        if is_dask(X) or is_dask(y):
            return self._fit_part(reduce_dask(self, X, y))
        design, targets = self._read(X, y)
        if self._unknowns:
            return self._fit_part(reduce_design(self, design, targets, self.noise))
        solution = solve_rows(design, targets, self.noise, self._prior_of(design.names))
        return Posterior(self, solution, Part.of(solution.summary, design, targets))

    def log_likelihood(self, w: ArrayLike, X: Any, y: ArrayLike) -> Array:
        """log p(y | X, w) = log N(y; Φw, σ²I) (GPML 2.3), for weights along the last axis of `w`."""
        self._require_known("log_likelihood", noise_only=True)
        design, targets = self._read(X, y)
        weights = points(w, design.size)
        residuals = self.noise.whiten(targets[:, None] - design.matrix() @ weights.reshape(-1, design.size).T, 1)
        total = -0.5 * (np.square(residuals).sum(0) + len(design) * LOG_2PI) - self.noise.log_scale(len(design))
        return total.reshape(weights.shape[:-1])[()]

    def loo(self, X: Any, y: ArrayLike) -> LeaveOneOut:
        """The exact leave-one-out predictive of each row, without refitting."""
        self._require_known("loo")
        design, targets = self._read(X, y)
        prior = self._prior_of(design.names)
        if suits_dual(len(design), prior):
            return self.as_gp().loo(X, y)
        return leave_one_out(design, targets, self.noise, prior)

    def simulate(self, X: Any, *, seed: Seed = None) -> Simulation:
        """Draw any unknown scales and the weights from their priors, and then y at these inputs."""
        rng, design = generator(seed), Design(self.features, X)
        self.noise.require_rows(len(design))
        scales = draw_scales(self._unknowns, rng)
        values = read_scales(self._unknowns, scales)
        noise, prior = Noise.read(**{"noise_sd": None} | noise_arguments(self.noise, values)), self.weight_prior(X)
        weights = prior.given(values).normal
        if weights is None:
            raise InputError("prior is flat, so nothing can be simulated from it")
        w = weights.sample((), seed=rng)
        if prior.times_noise:
            w = prior.mean + (w - prior.mean) * np.asarray(noise.sd)
        f = design.matrix() @ w
        return Simulation(frozen(w), frozen(f), frozen(f + noise.draw(len(f), rng)), scales)

    def given(self, **scales: float) -> LinearModel:
        """The model with every unknown scale fixed at a value, such as ``given(noise_sd=0.5)``."""
        values = read_scales(self._unknowns, scales)
        noise, prior = noise_arguments(self.noise, values), self._base_prior()
        if isinstance(self.prior, GPrior):
            raise InputError("a GPrior depends on the design, so it cannot be turned into a Normal before the fit")
        if isinstance(prior, Normal) and (prior._unknown_sd or isinstance(self.prior, Conjugate)):
            factor = noise["noise_sd"] if isinstance(self.prior, Conjugate) else 1.0
            prior = prior._given(values, factor)
        return LinearModel(prior, features=self.features, **noise)

    def as_gp(self) -> GaussianProcess:
        """The same model in kernel form, k(x, x′) = φ(x)ᵀΣₚφ(x′) (GPML 2.12), which is computed on its own."""
        from analytic.models.feature_kernel import as_gp

        return as_gp(self)

    def weight_prior(self, X: Any) -> WeightPrior:
        """The prior spelled out for each weight that these inputs give, as twins need it."""
        design = Design(self.features, X)
        if not isinstance(self.prior, GPrior):
            return self._prior_of(design.names)
        summary = summarise(design, np.zeros(len(design)), Noise.read(1.0), STREAM_WORDS)
        return self._prior_for(summary, design.names)

    def _base_prior(self) -> Normal | Flat:
        if isinstance(self.prior, NormalInverseGamma):
            return self.prior.relative
        return Flat() if isinstance(self.prior, Conjugate) else self.prior

    def _weight_prior(self, size: int) -> WeightPrior:
        if size not in self._resolved:
            prior = WeightPrior.of(self._base_prior(), size)
            self._resolved[size] = replace(prior, times_noise=isinstance(self.prior, Conjugate))
        return self._resolved[size]

    def _prior_of(self, names: tuple[str, ...]) -> WeightPrior:
        """A prior applies by position, so refuse one whose own names show that it was meant otherwise."""
        prior, own = self._weight_prior(len(names)), getattr(self.prior, "_names", None)
        if own and (
            moved := [ours for ours, theirs in zip(own, names, strict=True) if ours != theirs and ours in names]
        ):
            raise InputError(
                f"the prior's weights are in the order {list(own)} but X gives {list(names)}, so the prior of "
                f"{moved[0]!r} would go to another weight. Reorder the columns of X."
            )
        return prior

    def _prior_for(self, summary: Summary, names: tuple[str, ...]) -> WeightPrior:
        prior = self._prior_of(names)
        return (
            g_prior(self.prior, solve_summary_or_refuse(summary, prior, names))
            if isinstance(self.prior, GPrior)
            else prior
        )

    def _read(self, X: Any, y: Any) -> tuple[Design, Array]:
        inputs = Design.inputs_for(self.features, X)
        targets = read_targets(y, inputs)
        self.noise.require_fits(inputs)
        return Design(self.features, inputs), targets

    def _fit_part(self, part: Part) -> Any:
        if not self._unknowns:
            return Posterior(self, solve_reduced(part.data, self._prior_of(part.names), part.names), part)
        from analytic.unknown.fitting import integrate_linear

        return integrate_linear(self, self._prior_for(as_summary(part.data), part.names), part)

    def _varied(self, prior: Normal | Flat | None, noise_factor: float) -> LinearModel:
        if not isinstance(prior, Normal | Flat | None):
            raise InputError(f"prior must be a Normal or Flat, not {prior!r}")
        noise = noise_arguments(self.noise, {}, noise_factor)
        return LinearModel(prior or self.prior, features=self.features, **noise)

    def _same_as(self, other: LinearModel, size: int) -> bool:
        if other is self:
            return True
        scales = [{name: repr(prior) for name, prior in model.unknowns.items()} for model in (self, other)]
        if (
            type(self.prior) is not type(other.prior)
            or scales[0] != scales[1]
            or self.noise.constant_sd != other.noise.constant_sd
        ):
            return False
        return self.features == other.features and self._weight_prior(size).same_as(other._weight_prior(size))

    def _require_known(self, what: str, *, noise_only: bool = False) -> None:
        if self.noise.prior or (self._unknowns and not noise_only):
            raise InputError(f"{what} needs known scales; fix {', '.join(self._unknowns)} with model.given(...)")

    def __repr__(self) -> str:
        noise = "" if isinstance(self.prior, Conjugate) else f", {self.noise!r}"
        return f"LinearModel(prior={self.prior!r}{noise}, features={self.features!r})"
