"""The posterior of a model whose scales are integrated out on a grid."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array
from analytic.unknown.family import Noisy
from analytic.unknown.integration import Integration
from analytic.unknown.joint import WithScales
from analytic.unknown.mixture import Mixture
from analytic.unknown.problem import Problem


class MixturePosterior(WithScales, Mixture):
    """The weights (for a GP, the function values at its inputs) with the scales integrated out.

    It offers what a Gaussian posterior does, and each scale's own posterior in `hyper`. Its ``sample`` draws the
    weights; ``joint().sample`` draws the scales with them.
    """

    model: Any

    def __init__(self, model: Any, problem: Problem, vector: str, *, proper: bool) -> None:
        integration = Integration(problem)
        super().__init__(problem.fitted(integration.typical), integration)
        self._scales, self._scale_digits, self._vector = integration.scales, integration.digits, vector
        self._length, total = len(self._family.base), integration.scales.grid.log_integral
        proper = proper and all(prior.proper for prior in problem.unknowns.values())
        self._set(model=model, log_normaliser=total, log_evidence=total if proper else None)
        self._set(integration_error=integration.integral.error)

    def predict_f(self, X_new: Any) -> Mixture:
        """The joint distribution of f* at new inputs."""
        return Mixture(self._integration.problem.predicted(X_new, self._integration.typical), self._integration)

    def predict_y(self, X_new: Any, noise_sd: ArrayLike | None = None) -> Mixture:
        """The joint distribution of new observations y*. `noise_sd` is for a model whose noise is known row by row."""
        problem, typical = self._integration.problem, self._integration.typical
        latent = problem.predicted(X_new, typical)
        noise = self.model.noise.at_new_rows(noise_sd, len(latent.base), "X_new")
        sd = problem.noise_sd if noise.prior else noise.sd
        gaussian = typical.predict_y(X_new, noise_sd)
        return Mixture(Noisy(latent, sd, gaussian.joint), self._integration)

    def empirical_bayes(self) -> dict[str, float]:
        return dict(self._integration.empirical_bayes)

    def _whiten_given(self, theta: Array, x: Array) -> Array:
        return self._family.whiten(theta, x, self._trusted)[0]

    def _logpdf_given(self, theta: Array, x: Array) -> Array:
        return self._family.logpdf(theta, x)

    def _draw_given(self, theta: Array, rng: np.random.Generator) -> Array:
        return self._family.draw(theta, rng)

    def _offsets_given(self, theta: Array) -> Array:
        return np.concatenate([offset for _, offset, _ in self._marginals(theta)])
