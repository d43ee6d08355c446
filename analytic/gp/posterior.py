"""The posterior of a Gaussian process whose scales are known."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from types import MappingProxyType
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from analytic.arrays import Array
from analytic.comparison import LeaveOneOut
from analytic.distributions.conditioned import Conditioned
from analytic.distributions.normal import Moments, Normal
from analytic.distributions.predictive import Predictive, with_noise
from analytic.errors import InputError
from analytic.gp.process import GaussianProcess
from analytic.models.inputs import Inputs, read_targets, target_sums
from analytic.models.kernels import Pairs
from analytic.models.noise import Noise
from analytic.precision.conditioning import Conditioning
from analytic.precision.digits import count_digits, relative
from analytic.precision.wide import Number, concatenate, rounded, rounding_unit, widen


class Observed(Conditioned):
    """A process and its observations. The quantities that it is asked about are function values at `Inputs`."""

    advice = "Raise noise_sd, merge rows with equal inputs, or fit the model in weight space."

    def __init__(self, model: GaussianProcess, inputs: Inputs, y: Array, noise: Noise) -> None:
        self.model, self.inputs, self.y, self.noise = model, inputs, y, noise
        self._kernel_error = model.kernel._error(inputs, noise.least_variance())
        super().__init__(len(y))

    def _kernel(self, a: Inputs, b: Inputs, words: int) -> Number:
        kernel = self.model.kernel
        step = max(2**16 // max(len(b), 1), 1)
        if len(a) <= step or not kernel._elementwise:
            return widen(kernel._evaluate(Pairs(a, b, words)), words)
        # Blocks of rows keep a kernel's temporaries in cache, and the peak memory at one matrix.
        blocks = (kernel._evaluate(Pairs(a[i : i + step], b, words)) for i in range(0, len(a), step))
        if words > 1:
            return concatenate(list(blocks))
        k = np.empty((len(a), len(b)))
        for i, block in enumerate(blocks):
            k[i * step : (i + 1) * step] = block
        return k

    def _condition(self, words: int) -> Conditioning:
        c = self.noise.added_to(self._kernel(self.inputs, self.inputs, words), words)  # K + σ²I
        residual = widen(widen(self.y, max(words, 2)) - self.model._mean_at(self.inputs, words), words)
        return Conditioning(c, residual, self.noise.least_variance(), self._kernel_error)

    def _prior(self, quantities: Inputs, words: int) -> tuple[Number, Number, Number]:
        variances = self.model.kernel._evaluate(Pairs(quantities, None, words))[:, 0]
        return self._kernel(quantities, self.inputs, words).T, self.model._mean_at(quantities, words), variances

    def _prior_cov(self, quantities: Inputs, words: int) -> Number:
        return self._kernel(quantities, quantities, words)

    def leave_one_out(self) -> LeaveOneOut:
        def compute(words: int) -> LeaveOneOut:
            fitted = self.at(words)
            var = 1 / fitted.precision_diagonal
            residual, sd = rounded(fitted.alpha) * var, np.sqrt(var)  # GPML 5.12
            error = fitted.error + self._kernel_error + rounding_unit(1)
            mean_error = error * (np.abs(residual) + sd * abs(fitted.misfit) ** 0.5)
            digits = count_digits(error, relative(mean_error, np.maximum(np.abs(self.y - residual), sd)))
            return LeaveOneOut.of(self.y, residual, var, digits)

        return self.climb(compute, "The leave-one-out predictive")


class GPPosterior(Normal):
    """A Gaussian process given data. As a `Normal`, it is the distribution of ``"f"`` at the training inputs.

    Attributes
    ----------
    model : GaussianProcess
    rows : int
    log_evidence : float
        log p(y | X) (GPML 2.30).
    """

    model: GaussianProcess
    rows: int
    log_evidence: float
    log_normaliser: float
    hyper: Mapping[str, Any] = MappingProxyType({})  # no scale is unknown

    def __init__(self, model: GaussianProcess, inputs: Inputs, y: Array, noise: Noise) -> None:
        self._observed = Observed(model, inputs, y, noise)
        self._size, self._unknown_sd, self._given_cov = len(y), {}, None
        self._label(None, {"f": (len(y),)})
        self._y_sums = target_sums(y)
        evidence = self._observed.fitted.log_density
        self._set(model=model, rows=len(y), log_evidence=evidence, log_normaliser=evidence)

    @cached_property
    def _moments(self) -> Moments:
        moments = self._observed.moments_of(self._observed.inputs)
        return moments._replace(digits=min(moments.digits, self._observed.fitted.digits))

    @property
    def effective_parameters(self) -> float:
        """The trace of K(K + σ²I)⁻¹, the smoother's degrees of freedom (GPML section 2.6)."""
        fitted, noise = self._observed.fitted, self._observed.noise
        if noise.cov is None:
            return float((1 - np.square(np.asarray(noise.sd)) * fitted.precision_diagonal).sum())
        return self.rows - float(np.trace(rounded(fitted.factor.solve(widen(noise.cov, fitted.words)))))

    def predict_f(self, X_new: Any) -> Predictive:
        """The joint distribution of f* at new inputs (GPML 2.12, 2.22 to 2.24). Its ``sample`` draws functions."""
        inputs = self.model._inputs(X_new, "X_new", self._observed.inputs.layout)
        return Predictive(self._observed.moments_of(inputs.copy()), self.model.noise.constant_sd)

    def predict_y(self, X_new: Any, noise_sd: ArrayLike | None = None) -> Predictive:
        """The joint distribution of new observations y* = f* + ε, whose `noise_sd` is by default the model's."""
        return with_noise(self.predict_f(X_new), self.model.noise, noise_sd)

    def update(self, X: Any, y: ArrayLike, *, noise_sd: ArrayLike | None = None) -> GPPosterior:
        """The posterior after these rows too, by a fit on all of them. `noise_sd` is that of the new rows."""
        old = self._observed
        inputs, targets = more_rows(self.model, old.inputs, old.y, X, y)
        added = len(targets) - self.rows
        noise = self.model.noise.at_new_rows(noise_sd, added, "X")
        if old.noise.cov is not None:
            raise InputError("noise_cov does not say how new rows' noise relates to the old; fit all rows together")
        if noise is not old.noise:
            sds = np.broadcast_to(np.asarray(old.noise.sd), self.rows), np.broadcast_to(np.asarray(noise.sd), added)
            noise = Noise.read(np.concatenate(sds))
        return GPPosterior(self.model, inputs, targets, noise)


def more_rows(model: GaussianProcess, inputs: Inputs, targets: Array, X: Any, y: Any) -> tuple[Inputs, Array]:
    new = model._inputs(X, "X", inputs.layout)
    return inputs.followed_by(new), np.concatenate([targets, read_targets(y, new)])
