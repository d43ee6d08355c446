"""Posteriors with exact answers, in the forms that samplers take: a NumPy density, a PyMC model, a Stan program."""

from pp_bayeslin.targets.catalogue import TARGETS, get_target
from pp_bayeslin.targets.target import Target

__all__ = ["TARGETS", "Target", "get_target"]
