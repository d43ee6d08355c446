"""The posterior of a linear model's weights."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array, positive
from analytic.distributions.normal import Computed, Moments, Normal
from analytic.distributions.predictive import Predictive, with_noise
from analytic.errors import InputError
from analytic.linear.dual import DualSolution
from analytic.linear.fitting import project
from analytic.linear.solve import Solution
from analytic.linear.streams import Part, reduce_chunk
from analytic.models.features import Design
from analytic.models.inputs import Inputs
from analytic.models.priors import Flat, GPrior

if TYPE_CHECKING:
    from analytic.linear.model import LinearModel


class FromRows:
    """What every posterior of a linear model can do with the rows that it has reduced."""

    model: LinearModel
    _part: Part

    @property
    def rows(self) -> int:
        """The number of observations."""
        return self._part.data.rows

    @property
    def _y_sums(self) -> Array:
        return self._part.y_sums

    def _design(self, X_new: Any) -> Design:
        features = self.model.features
        return Design(features, Inputs(X_new, "X_new", self._part.layout, table=features.reads_tables))

    def _with(self, more: Part) -> Any:
        if isinstance(self.model.prior, GPrior):
            raise InputError("a GPrior depends on the whole design, so fit all the rows together, in chunks if need be")
        return self.model._fit_part(self._part.merge(more))

    def update(self, X: Any, y: ArrayLike, *, noise_sd: ArrayLike | None = None) -> Any:
        """The posterior after these rows too, equal to a fit on all of them; its evidence is for all of them.

        `noise_sd` is that of the new rows, and is needed if the model's noise was given row by row.
        """
        return self._with(reduce_chunk(self.model, X, y, like=self._part.layout, noise_sd=noise_sd))

    def merge(self, other: Any) -> Any:
        """The posterior given the rows of two fits of one model, with the prior counted once. Order does not matter."""
        if not isinstance(other, FromRows) or not self.model._same_as(other.model, len(self._part.names)):
            raise InputError("other must be a posterior of the same model: the same prior, features and noise")
        return self._with(other._part)


class Posterior(Computed, FromRows):
    """p(w | X, y) = N(w̄, A⁻¹) (GPML 2.8): a `Normal` that can also predict and take more rows.

    Attributes
    ----------
    model : LinearModel
    log_evidence : float or None
        log p(y | X) (GPML 2.6); None under an improper prior, where it is not defined.
    log_normaliser : float
        The log of ∫ likelihood × prior with a flat prior counted as 1. It is the evidence where that exists.
    """

    log_evidence: float | None
    log_normaliser: float
    hyper: Mapping[str, Any] = MappingProxyType({})  # no scale is unknown

    def __init__(self, model: LinearModel, solution: Solution | DualSolution, part: Part) -> None:
        super().__init__(solution.moments, part.names, None)
        self._solution, self._part, self._prior = solution, part, model._weight_prior(len(part.names))
        total = float(solution.log_normaliser)
        self._set(model=model, log_normaliser=total, log_evidence=total if self._prior.proper else None)

    @property
    def prior(self) -> Normal | None:
        """The prior over these weights; None if it is flat for any of them."""
        return self._prior.normal

    @property
    def map(self) -> Array:
        """The mode. For a Gaussian it is the mean, and here also the ridge estimate."""
        return self.mean

    @property
    def ridge_penalty(self) -> float | Array:
        """The Λ = σ²Σₚ⁻¹ for which the MAP minimises |y − Φw|² + (w − m)ᵀΛ(w − m).

        One number if all weights share it (scikit-learn's ``alpha``), a vector if Σₚ is diagonal, else a matrix.
        """
        sd, prior = self.model.noise.constant_sd, self._prior
        if sd is None or self._part.own_noise:
            raise InputError("the ridge penalty is defined only when noise_sd is one number for all rows")
        if prior.dense is not None and prior.normal is not None:
            return sd**2 * prior.normal.precision
        with np.errstate(divide="ignore"):
            penalty = (sd / prior.sd) ** 2
        return float(penalty[0]) if (penalty == penalty[0]).all() else penalty

    @property
    def effective_parameters(self) -> float:
        """The trace of the hat matrix ΦA⁻¹Φᵀ/σ²: how many weights the data, not the prior, determine."""
        return self._solution.effective_parameters

    def predict_f(self, X_new: Any) -> Predictive:
        """The joint distribution of f* = Φ*w at new inputs: N(Φ*w̄, Φ*A⁻¹Φ*ᵀ) (GPML 2.9 and 2.11)."""
        return Predictive(project(self._solution, self._design(X_new)), self.model.noise.constant_sd)

    def predict_y(self, X_new: Any, noise_sd: ArrayLike | None = None) -> Predictive:
        """The joint distribution of new observations y* = f* + ε, whose `noise_sd` is by default the model's."""
        return with_noise(self.predict_f(X_new), self.model.noise, noise_sd)

    def refit(self, prior: Normal | Flat | None = None, noise_factor: float = 1.0) -> Posterior:
        """The posterior of the same rows under another prior, or with every noise sd multiplied by a factor."""
        factor = float(positive(noise_factor, "noise_factor"))
        part = replace(self._part, data=self._part.data.noisier(factor))
        return self.model._varied(prior, factor)._fit_part(part)

    def _project(self, rows: Array) -> Moments:
        return project(self._solution, Design.of_matrix(rows))
