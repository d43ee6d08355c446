"""Exact answers for Bayesian regression, after Rasmussen and Williams (GPML), section 2.1."""

from analytic.distributions.normal import Normal
from analytic.distributions.scales import (
    Exponential,
    Gamma,
    HalfCauchy,
    HalfFlat,
    HalfNormal,
    HalfStudentT,
    InverseGamma,
    Jeffreys,
    LogNormal,
    Uniform,
)
from analytic.errors import AccuracyWarning, InputError

__all__ = ["AccuracyWarning", "InputError", "Normal"]
