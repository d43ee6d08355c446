"""Pictures, as functions that take and return Matplotlib axes and leave Matplotlib's settings alone.

Exact answers are blue and draws orange, in Okabe and Ito's palette; line style or shape always differs as well.
"""

from pp_bayeslin.plots.accuracy import convergence, errors
from pp_bayeslin.plots.functions import function_draws, predictive_bands
from pp_bayeslin.plots.joint import pairs
from pp_bayeslin.plots.marginal import ecdf_differences, marginals, sampled_bands
from pp_bayeslin.plots.weights import weight_space

__all__ = [
    "convergence",
    "ecdf_differences",
    "errors",
    "function_draws",
    "marginals",
    "pairs",
    "predictive_bands",
    "sampled_bands",
    "weight_space",
]
