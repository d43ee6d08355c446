"""Samplers by name, behind one entry point. Importing this package imports none of them."""

from pp_bayeslin.samplers.job import Job
from pp_bayeslin.samplers.registry import SAMPLERS, require_sampler, run_sampler

__all__ = ["SAMPLERS", "Job", "require_sampler", "run_sampler"]
