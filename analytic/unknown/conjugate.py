"""Unknown noise in closed form. Under w | σ² ~ N(m, σ²V), one Gaussian fit at σ = 1 gives everything."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array
from analytic.distributions.normal import Moments, Normal, contrast_rows
from analytic.distributions.predictive import Predictive
from analytic.distributions.scales import InverseGamma
from analytic.distributions.student import StudentT
from analytic.errors import InputError
from analytic.linear.fitting import ADVICE, as_summary, project, solve_summary_or_refuse
from analytic.linear.posterior import FromRows
from analytic.linear.streams import Part
from analytic.models.features import Design
from analytic.models.priors import WeightPrior
from analytic.precision.digits import count_digits, require_digits
from analytic.unknown.joint import WithScales
from analytic.unknown.scales import ConjugateScales

if TYPE_CHECKING:
    from analytic.linear.model import LinearModel


class ConjugatePosterior(WithScales, StudentT, FromRows):
    """σ² | y ~ InverseGamma(a + n/2, b + misfit/2), and Student-t weights and predictives with twice that shape as df.

    Each flat weight takes one from n.
    """

    _scales: ConjugateScales

    def __init__(self, model: LinearModel, prior: WeightPrior, part: Part) -> None:
        summary, variance = as_summary(part.data), model.noise.prior
        unit = solve_summary_or_refuse(summary, prior, part.names)
        a, b = (variance.shape, variance.scale) if isinstance(variance, InverseGamma) else (0.0, 0.0)
        self._free_rows, self._misfit = summary.rows - int(prior.flat.sum()), unit.misfit
        shape, scale = a + self._free_rows / 2, b + unit.misfit / 2
        if shape <= 0 or scale <= unit.misfit_error:
            cause = "there are no more rows than flat weights" if shape <= 0 else "the model fits y exactly"
            raise InputError(f"the posterior is improper under p(σ²) ∝ 1/σ²: {cause}. Use NormalInverseGamma.")
        self._scales, self._part, self._vector, self._length = ConjugateScales(shape, scale), part, "w", summary.size
        self._scale_digits = count_digits(unit.misfit_error / scale)
        require_digits(self._scale_digits, "The noise's posterior", ADVICE)

        # The Gaussian at σ² = scale/shape has the Student-t's location and scale matrix.
        self._sd = math.sqrt(scale / shape)
        self._solution = solve_summary_or_refuse(summary.noisier(self._sd), prior.wider(self._sd), part.names)
        super().__init__(Normal._of(self._counted(self._solution.moments), part.names), 2 * shape)

        from_prior = a * math.log(b) - math.lgamma(a) if a else 0.0
        total = unit.log_constant + from_prior + math.lgamma(shape) - shape * math.log(scale)
        self._set(model=model, log_normaliser=total, log_evidence=total if a and prior.proper else None)
        self._set(integration_error=0.0)

    def _counted(self, moments: Moments) -> Moments:
        return moments._replace(digits=min(moments.digits, self._scale_digits))

    def _predict(self, X_new: Any, *, noisy: bool) -> StudentT:
        f = self._counted(project(self._solution, self._design(X_new)))
        return StudentT(Predictive(f, self._sd, noisy=noisy), self.df)

    def predict_f(self, X_new: Any) -> StudentT:
        """The joint distribution of f* at new inputs."""
        return self._predict(X_new, noisy=False)

    def predict_y(self, X_new: Any, noise_sd: ArrayLike | None = None) -> StudentT:
        """The joint distribution of new observations y*. The noise is unknown, so `noise_sd` cannot be given."""
        self.model.noise.at_new_rows(noise_sd, 0, "X_new")
        return self._predict(X_new, noisy=True)

    def contrast(self, matrix: ArrayLike) -> StudentT:
        """The distribution of Cw, for a matrix C with a row per linear combination."""
        moments = self._counted(project(self._solution, Design.of_matrix(contrast_rows(matrix, self._length))))
        return StudentT(Normal._of(moments, variables={"contrast": moments.mean.shape}), self.df)

    def empirical_bayes(self) -> dict[str, float]:
        return {"noise_var": self._misfit / self._free_rows if self._free_rows else math.nan}

    def _ratio(self, theta: Array) -> Array:
        return np.sqrt(theta) / self._sd

    def _whiten_given(self, theta: Array, x: Array) -> Array:
        return self._gaussian.whiten(x) / self._ratio(theta)

    def _logpdf_given(self, theta: Array, x: Array) -> Array:
        frame, ratio = self._gaussian._moments.spread.frame, self._ratio(theta)
        squares = np.square(frame.whiten(x - self._gaussian.mean) / ratio).sum(1)
        return -squares / 2 - frame.rank * np.log(math.sqrt(2 * math.pi) * ratio[:, 0]) - frame.log_volume

    def _draw_given(self, theta: Array, rng: np.random.Generator) -> Array:
        return self._gaussian.mean + self._ratio(theta) * self._gaussian._moments.spread.draw((len(theta),), rng)

    def _offsets_given(self, theta: Array) -> Array:
        return np.zeros((len(theta), self._length))
