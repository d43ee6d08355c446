"""The posterior N(w̄, A⁻¹) from the N × N normal equations (GPML 2.7 and 2.8), with a count of its digits."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from analytic.arrays import Array
from analytic.distributions.normal import LOG_2PI, Moments
from analytic.distributions.spread import DenseFrame, RootSpread, row_norms
from analytic.errors import InputError
from analytic.linear.summary import Summary
from analytic.models.priors import WeightPrior
from analytic.precision.digits import count_digits, relative
from analytic.precision.factor import Singular, factorise
from analytic.precision.wide import (
    Number,
    concatenate,
    plus_diagonal,
    rescaled,
    rounded,
    rounding_unit,
    widen,
    words_of,
)

_EPS = float(np.finfo(float).eps)


class Solution:
    """The posterior, solved for u in w = m + Lu, where the book's A becomes LᵀΦᵀΦL/σ² + I."""

    def __init__(self, summary: Summary, prior: WeightPrior) -> None:
        self.summary, self.words, size = summary, summary.words, summary.size
        # A flat weight may be measured in any unit; take the one in which its column has length near 1.
        self.prior = replace(prior, sd=np.where(prior.flat, 1 / summary.scale[:size], prior.sd))
        self.penalised = prior.penalised
        self._scaled = self.prior.in_units(summary.scale[:size])
        if not (self._scaled.sd < 1e140).all():
            raise InputError("prior sd × features / noise sd exceeds 1e140, so its square overflows; use Flat()")

        g = summary.gram[:size, :size]
        a = plus_diagonal(self._scaled.transposed_times(self._scaled.transposed_times(g).T).T, self.penalised)  # 2.8
        self._a_diagonal = rounded(a.diagonal()).copy()
        self.factor = factorise(a)
        self.root = self.prior.times(self.factor.inverse_root)  # A⁻¹ = root·rootᵀ
        self.sd = row_norms(rounded(self.root))

        u: Number = np.zeros(prior.rank)
        if self.words == 1:  # plain arithmetic needs a second step, from where nothing cancels any more
            u = self.factor.solve(self._slope(u)[0])
        slope, misfit, residual = self._slope(u)
        step = self.factor.solve(slope)
        self.wide_mean = self._weights(widen(step, max(self.words, 2)) + u)  # 2.8
        self.mean = rounded(self.wide_mean)
        #: The exponent of the evidence: the least value of |y − Φw|²/σ² + (w − m)ᵀΣₚ⁻¹(w − m).
        self.misfit = max(float(rounded(misfit - slope @ step)), 0.0)

        flat_volume = float(np.log(self.prior.sd[prior.flat]).sum()) + prior.flat.sum() * LOG_2PI / 2
        #: The log evidence without its misfit.
        terms = -summary.rows * LOG_2PI / 2, -summary.log_noise, -self.factor.log_det / 2, flat_volume
        self.log_constant = math.fsum(terms)
        self.log_normaliser = self.log_constant - self.misfit / 2  # 2.6
        self._count_errors(residual, u, rounded(step), sum(map(abs, terms)) + self.misfit / 2)

    def _weights(self, u: Number) -> Number:
        return self.prior.times(widen(u, max(self.words, 2))[:, None])[:, 0] + self.prior.mean

    def _slope(self, u: Array) -> tuple[Number, Number, Array]:
        """At u: the gradient of the log posterior, the misfit, and the mix of Z's columns that is the residual."""
        summary, size = self.summary, self.summary.size
        offset = widen(summary.origin - self._weights(u), self.words)
        t = concatenate([rescaled(offset, summary.scale[:size]), summary.scale[size:]])
        if not np.abs(rounded(t)).max() < 1e140:
            raise InputError("y lies more than 1e140 noise sds from the prior mean, so the misfit overflows")
        correlation = summary.gram @ t
        slope = self._scaled.transposed_times(correlation[:size, None])[:, 0] - self.penalised * u
        return slope, t @ correlation + self.penalised @ u**2, rounded(t)

    def _count_errors(self, residual: Array, u: Array, step: Array, evidence_terms: float) -> None:
        """Carry the rounding errors of the summary and of this solve through to the results, to first order."""
        summary, unit = self.summary, rounding_unit(self.words)
        e = np.sqrt(np.maximum(summary.error, unit * rounded(summary.gram.diagonal())))
        e_u = np.maximum(self._scaled.spread_of(e[:-1]), np.sqrt(unit * self._a_diagonal))
        exposed = e_u[:, None] * rounded(self.factor.inverse_root)
        given = self.prior.error_given(summary.lengths[:-1]) + summary.noise_error
        #: The relative error of A, and so of any variance, in its worst direction.
        self.arithmetic_error = float(np.linalg.norm(exposed @ exposed.T))
        self.var_error = self.arithmetic_error + given
        reach = math.sqrt(np.square(e * residual).sum() + np.square(e_u * step).sum() + unit * (self.penalised @ u**2))
        #: The error of the mean in its worst direction, in posterior sds.
        self.mean_error = math.sqrt(self.arithmetic_error) * reach + summary.target_error
        self.mean_error += given * math.sqrt(self.misfit)
        self.misfit_error = reach**2 + 2 * summary.target_error * math.sqrt(self.misfit) + given * self.misfit
        evidence_error = self.misfit_error + self.var_error + 4 * _EPS * evidence_terms
        self.digits = min(
            self._digits_of(self.mean, self.sd), count_digits(evidence_error / max(1, abs(self.log_normaliser)))
        )

    def _digits_of(
        self, mean: Array, sd: Array, mean_error: Array | float = 0.0, sd_error: Array | float = 0.0
    ) -> float:
        mean_error = mean_error + self.mean_error * sd
        return count_digits(self.var_error + relative(sd_error, sd), relative(mean_error, np.maximum(np.abs(mean), sd)))

    @property
    def effective_parameters(self) -> float:
        return float((1 - self.penalised * np.square(rounded(self.factor.inverse_root)).sum(1)).sum())

    def frame(self) -> DenseFrame:
        inner = self.prior.frame
        whitener = self.factor.root @ inner.whiten(np.eye(len(self.mean))).T
        log_det = inner.log_volume - self.factor.log_det / 2
        return DenseFrame(rounded(self.root), whitener, self.prior.rank, inner.slack, log_det)

    @cached_property
    def moments(self) -> Moments:
        return Moments(self.mean, RootSpread(rounded(self.root), self.frame), self.digits)

    def project(self, plain: Array, precise: Number = None) -> tuple[Array, Array, float]:
        """The mean of Cw, a root of its covariance, and their digits (GPML 2.9).

        `plain` is C, and `precise` a function of the words that gives it in more of them, if that differs.
        """
        rows: Number = plain
        for words in dict.fromkeys((1, self.words)):
            if words > 1:
                rows = widen(precise(words) if precise else plain, words)
            mean, root = (rounded(rows @ widen(x, words_of(rows))) for x in (self.wide_mean, self.root))
            # What cancels in the two products, against what is left of them.
            size = np.abs(plain) * rounding_unit(words)
            digits = self._digits_of(mean, row_norms(root), size @ np.abs(self.mean), size @ self.sd)
            if digits >= min(self.digits, 13) - 0.5:
                break
        return mean, root, digits


def require_identified(summary: Summary, prior: WeightPrior, names: tuple[str, ...]) -> None:
    """Refuse a flat prior on weights whose columns are dependent, for the posterior is then improper."""
    flat = np.flatnonzero(prior.flat)
    advice = "Give those weights a Normal prior, or drop a column."
    if len(flat) > summary.rows:
        raise InputError(
            f"the prior is flat on {len(flat)} weights but X has only {summary.rows} row(s): the design is "
            f"rank-deficient and the posterior is improper. {advice}"
        )
    g = widen(summary.gram[np.ix_(flat, flat)], max(summary.words, 2))
    try:
        kept = 1 / rounded(factorise(g).inverse_root.diagonal()) ** 2  # of each column, beside the earlier ones
        # Doubles that were meant to be dependent still differ by their rounding, about 1e-16 of their length.
        lost = kept <= np.maximum(summary.error[flat], 1e-28 * rounded(g.diagonal()) * summary.rounded_features)
        if lost.any():
            raise Singular(int(lost.argmax()))
    except Singular as singular:
        raise InputError(
            f"the prior is flat but the design is rank-deficient: the column of {names[flat[singular.column]]!r} is, "
            "to within rounding, zero or a combination of the columns before it, so the posterior is improper. "
            + advice
        ) from None
