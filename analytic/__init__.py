"""Exact answers for Bayesian regression, after Rasmussen and Williams (GPML), section 2.1.

X is n × D, a row per observation: the transpose of the book's. This package imports NumPy and SciPy only.
"""

from analytic.comparison import compare
from analytic.distributions.correlations import LKJ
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
from analytic.models.features import Concatenate, FeatureMap, Fourier, GaussianBumps, Identity, Polynomial
from analytic.models.groups import Group
from analytic.models.kernels import (
    Constant,
    Linear,
    Matern12,
    Matern32,
    Matern52,
    Periodic,
    PolynomialKernel,
    RationalQuadratic,
    SquaredExponential,
)
from analytic.models.linear import LinearModel
from analytic.models.priors import Flat, GPrior, NormalInverseGamma, ReferencePrior
from analytic.models.process import GaussianProcess

__all__ = [
    "LKJ", "AccuracyWarning", "Concatenate", "Constant", "Exponential", "FeatureMap", "Flat", "Fourier", "GPrior",
    "Gamma", "GaussianBumps", "GaussianProcess", "Group", "HalfCauchy", "HalfFlat", "HalfNormal", "HalfStudentT",
    "Identity", "InputError", "InverseGamma", "Jeffreys", "Linear", "LinearModel", "LogNormal", "Matern12", "Matern32",
    "Matern52", "Normal", "NormalInverseGamma", "Periodic", "Polynomial", "PolynomialKernel", "RationalQuadratic",
    "ReferencePrior", "SquaredExponential", "Uniform", "compare",
]  # fmt: skip
