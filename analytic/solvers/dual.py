"""The posterior of many more weights than rows, by the matrix inversion lemma (GPML A.9). No N × N matrix is formed."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import scipy

from analytic import book
from analytic.arrays import Array, require_memory
from analytic.distributions.normal import Moments
from analytic.distributions.spread import Frame, Spread, row_norms
from analytic.models.features import Design
from analytic.models.noise import Noise
from analytic.precision.diagonal import Diagonal
from analytic.precision.digits import count_digits
from analytic.precision.wide import Number, concatenate, gram, rounded, widen
from analytic.solvers.kernel_form import Conditioned, Conditioning
from analytic.solvers.prior import WeightPrior
from analytic.solvers.summary import Summary, require_room, summarise_block

#: With no more weights than this, the N × N equations are quick whatever the number of rows.
_FEW_WEIGHTS = 200


def suits_dual(rows: int, prior: WeightPrior) -> bool:
    known = not prior.unknown and not prior.correlated
    return prior.proper and known and prior.rank > max(rows, _FEW_WEIGHTS) and rows > 0


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows Z = [Φ, y] themselves, which here are smaller than their summary. Their noise is independent `sd`."""

    z: Number
    sd: float
    log_noise: float
    noise_error: float = 0.0

    @staticmethod
    def of(design: Design, y: Array, noise: Noise) -> Rows:
        z = concatenate([design.block(words=3), y[:, None]], axis=1)
        z = z if noise.constant_sd else noise.whiten(z, 3)
        return Rows(z, noise.constant_sd or 1.0, noise.log_scale(len(y)), noise.error)

    @property
    def rows(self) -> int:
        return len(self.z)

    def noisier(self, factor: float) -> Rows:
        return replace(self, sd=self.sd * factor, log_noise=self.log_noise + self.rows * np.log(factor))

    def merge(self, other: Rows) -> Rows:
        z = other.z if other.sd == self.sd else widen(other.z, 3) * self.sd / other.sd
        error = max(self.noise_error, other.noise_error)
        return Rows(concatenate([self.z, z]), self.sd, self.log_noise + other.log_noise, error)

    def summary(self) -> Summary:
        require_room(self.z.shape[1], 3)
        summary = summarise_block(self.z, 3).noisier(self.sd)
        return replace(summary, log_noise=self.log_noise, noise_error=self.noise_error)


@dataclass(frozen=True)
class _Weights:
    """Some of the weights themselves, standing for those rows of the identity matrix."""

    which: range

    def __len__(self) -> int:
        return len(self.which)

    def __getitem__(self, part: slice) -> _Weights:
        return _Weights(self.which[part])


class DualSolution(Conditioned[Number]):
    """With B = ΦL/σ, the posterior covariance of u is I − Bᵀ(BBᵀ + I)⁻¹B."""

    advice = "Use a narrower prior or more noise."

    def __init__(self, data: Rows, prior: WeightPrior) -> None:
        self.summary, self.prior, self._b = data, prior, dict[int, Number]()
        super().__init__(data.rows)
        weights = self.moments_of(_Weights(range(len(prior.mean))))
        self.mean, self.sd, self.misfit = weights.mean, weights.spread.sd, self.fitted.misfit
        self.log_normaliser = self.fitted.log_density - data.log_noise
        self.log_constant = book.log_evidence(0.0, self.fitted.factor.log_det, data.log_noise, data.rows)
        self.misfit_error = 10**-self.fitted.digits * max(1, abs(self.fitted.log_density))
        self.digits = min(weights.digits, count_digits(self.misfit_error / max(1, abs(self.log_normaliser))))
        self.moments = Moments(self.mean, Spread(self.sd, weights.spread._cov, self.frame), self.digits)

    def _in_u(self, rows: Number, words: int) -> Number:
        """(CL)ᵀ. A dense L can cancel, so that product is always wide."""
        inner = words if self.prior.dense is None else 3
        return widen(book.psi(widen(rows, inner), self.prior.L(inner)).T, words)

    def _mean_of(self, rows: Number, words: int) -> Number:
        return widen(rows, max(words, 2)) @ self.prior.m if self.prior.mean.any() else np.zeros(len(rows))

    def _b_transposed(self, words: int) -> Number:
        if words not in self._b:
            self._b[words] = self._in_u(self.summary.z[:, :-1], words) / self.summary.sd
        return self._b[words]

    def _condition(self, words: int) -> Conditioning:
        z = self.summary.z
        residual = widen(z[:, -1] - self._mean_of(z[:, :-1], words), words) / self.summary.sd
        c = book.observed_covariance(gram(self._b_transposed(words)), Diagonal(1.0))
        error = self.prior.error_given(row_norms(rounded(z).T)[:-1] / self.summary.sd)
        return Conditioning(c, residual, np.ones(1), error + self.summary.noise_error)

    def _rows_of(self, weights: _Weights) -> Array:
        return np.eye(len(weights), len(self.prior.mean), weights.which.start)

    def _prior(self, quantities: Number, words: int) -> tuple[Number, Number, Number]:
        b = self._b_transposed(words)
        if isinstance(quantities, _Weights):
            if self.prior.dense is None:
                part = slice(quantities.which.start, quantities.which.stop)
                sd, place = self.prior.sd[part], np.maximum(np.cumsum(self.prior.sd > 0) - 1, 0)[part]
                return (b[place] * sd[:, None]).T, self.prior.mean[part], np.square(widen(sd, words))
            quantities = self._rows_of(quantities)
        in_u = self._in_u(quantities, words)
        return b.T @ in_u, self._mean_of(quantities, words), np.square(in_u).sum(0)

    def _prior_cov(self, quantities: Number, words: int) -> Number:
        return gram(self._in_u(self._rows_of(quantities) if isinstance(quantities, _Weights) else quantities, words))

    def predict(self, design: Design) -> Moments:
        require_memory((len(design), design.size), 3, "This prediction", "Predict fewer rows at a time.")
        return self.moments_of(design.block(words=3) * 1.0)  # a copy, as it is kept

    @property
    def effective_parameters(self) -> float:
        return float((1 - self.fitted.precision_diagonal).sum())

    def frame(self) -> Frame:
        return _ShrunkFrame(self.prior.frame, self._b_transposed(self.fitted.words), self.fitted.factor.log_det)


class _ShrunkFrame(Frame):
    """The prior's frame, shrunk by 1/√(1 + s²) along each singular direction of B."""

    def __init__(self, prior: Frame, b_transposed: Number, log_det: float) -> None:
        self._prior, self._b_transposed, self._log_det = prior, b_transposed, log_det
        self.rank = self.trusted = prior.rank

    @cached_property
    def _directions(self) -> tuple[Array, Array]:
        directions, s, _ = scipy.linalg.svd(rounded(self._b_transposed), full_matrices=False)
        return directions, np.hypot(1, s)

    @property
    def log_volume(self) -> float:
        return self._prior.log_volume - self._log_det / 2

    def _stretch(self, u: Array, power: int) -> Array:
        directions, factors = self._directions
        return u + (u @ directions * (factors**power - 1)) @ directions.T

    def colour(self, z: Array) -> Array:
        return self._prior.colour(self._stretch(z, -1))

    def whiten(self, x: Array) -> Array:
        return self._stretch(self._prior.whiten(x), 1)
