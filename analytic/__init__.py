"""Exact answers for Bayesian regression, after Rasmussen and Williams (GPML), section 2.1."""

from analytic.errors import AccuracyWarning, InputError

__all__ = ["AccuracyWarning", "InputError"]
