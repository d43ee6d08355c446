"""Conditioning a Gaussian on n noisy observations through their n × n covariance, with a count of the digits."""

import math
from functools import cached_property

import numpy as np

from analytic.arrays import Array
from analytic.errors import InputError
from analytic.precision.digits import LADDER, count_digits, relative
from analytic.precision.factor import factorise
from analytic.precision.wide import Number, rounded, rounding_unit, words_of

_EPS = float(np.finfo(float).eps)
_MEASURED_UP_TO = 2500  # rows; beyond, error bounds come from the noise alone, which costs no second solve


def precision_plan(rows: int) -> tuple[tuple[int, ...], float]:
    """The arithmetics to try and the digits to ask for. Wide arithmetic costs about a hundred times as much."""
    if rows <= 600:
        return LADDER, 12.5 if rows <= 100 else 10.0
    return (LADDER[:2], 7.0) if rows <= _MEASURED_UP_TO else (LADDER[:1], 0.0)


class Conditioning:
    """The factor of C = K + σ²I, the coefficients α = C⁻¹(y − m), and the log density of y.

    `noise_floor` holds variances v such that C − K − diag(v) is positive semidefinite, and `given_error` the
    relative error of the covariances that K and the noise stand for. A plain C is overwritten.
    """

    def __init__(self, c: Number, residual: Number, noise_floor: Array, given_error: float = 0.0) -> None:
        self.words, self._given_error, rows = words_of(c), given_error, len(c)
        self._diagonal = rounded(c.diagonal()).copy()
        if not ((self._diagonal > 1e-240) & (self._diagonal < 1e240)).all():
            raise InputError("the kernel form needs the variances of y between 1e-240 and 1e240; change the units")
        self._unit = rounding_unit(self.words)
        self._loudest = float((self._diagonal / noise_floor).max(initial=0.0))
        self.factor = factorise(c)
        self.alpha = self.factor.solve(residual)
        self.misfit = float(rounded(residual @ self.alpha))
        terms = self.misfit, self.factor.log_det, rows * math.log(2 * math.pi)
        self.log_density = -math.fsum(terms) / 2  # GPML 2.30

        self._measured = rows <= _MEASURED_UP_TO
        #: The relative error of C in its worst direction.
        self.error = self._unit * float(
            (self._diagonal * self.precision_diagonal).sum() if self._measured else self._loudest * rows**0.5
        )
        self.alpha_size = float(np.hypot.reduce(np.sqrt(self._diagonal) * rounded(self.alpha), initial=0.0))
        error = self.error + self._unit * self.alpha_size**2 + given_error * (self.misfit + rows)
        error += 4 * _EPS * sum(map(abs, terms))
        # The bounds are first-order, and mean nothing once C's thinnest direction is itself in doubt.
        self._sound = self.error < 0.1
        self.digits = count_digits(error / max(1, abs(self.log_density))) * self._sound

    @cached_property
    def precision_diagonal(self) -> Array:
        """The diagonal of C⁻¹."""
        root = rounded(self.factor.inverse_root)
        return np.einsum("ij,ij->i", root, root)

    def marginals(self, cross: Number, prior_mean: Number, prior_var: Number) -> tuple[Array, Array, float, float]:
        """Posterior means and variances of quantities whose covariances with y are the columns of `cross` (GPML 2.12).

        Also returns the variances' relative error, and the digits of both.
        """
        mean = rounded(prior_mean + self.alpha @ cross)
        if self.words == 1:
            var = prior_var - self.factor.quadratic(cross, diagonal=True)
            gain = self.factor.solve(cross) if self._measured else None
        else:
            gain = self.factor.solve(cross)
            var = rounded(prior_var - (cross * gain).sum(0))
        sd = np.sqrt(np.abs(var))
        # The size of C⁻¹k*, which the noise bounds since the variance is at least the noise that it lets through.
        spread = sd * self._loudest**0.5 if gain is None else np.sqrt(self._diagonal @ np.square(rounded(gain)))
        reach = np.sqrt(rounded(prior_var)) + spread
        var_error = float(relative(self._unit * reach**2, np.maximum(var, 0)).max(initial=0.0)) + self._given_error
        mean_error = self._unit * (reach * self.alpha_size + np.abs(rounded(prior_mean)))
        mean_error += self._given_error * math.sqrt(abs(self.misfit)) * sd
        digits = count_digits(var_error, relative(mean_error, np.maximum(np.abs(mean), sd))) * self._sound
        return mean, var, var_error, digits

    def covariance(self, cross: Number, prior_cov: Number) -> Array:
        """The joint posterior covariance of the same quantities (GPML 2.12)."""
        cov = rounded(prior_cov - self.factor.quadratic(cross, diagonal=False))
        return cov / 2 + cov.T / 2
