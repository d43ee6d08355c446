"""Roots of the covariances that users give, accurate in their thin directions too."""

import numpy as np

from analytic.arrays import Array
from analytic.precision.factor import PlainFactor, Singular, WideFactor
from analytic.precision.wide import Number, rounded, rounding_unit, widen

_ALWAYS_WIDE, _NEVER_WIDE = 150, 2000  # matrix sizes


def inverse_root(cov: Array) -> tuple[Number, float]:
    """The triangular W with Σ⁻¹ = WWᵀ, and a bound on the relative error of the Σ that it stands for.

    Raises `Singular` if Σ is not positive definite.
    """
    if len(cov) > _ALWAYS_WIDE:
        try:
            w = PlainFactor(cov.copy()).inverse_root
            error = rounding_unit(1) * float((cov.diagonal() * np.square(w).sum(1)).max())
            if error < 1e-12 or len(cov) > _NEVER_WIDE:
                return w, error
        except Singular:
            if len(cov) > _NEVER_WIDE:
                raise
    return WideFactor(widen(cov, 3)).inverse_root, rounding_unit(1)


def log_det_of_triangle(w: Number) -> float:
    return float(np.log(rounded(w.diagonal())).sum())
